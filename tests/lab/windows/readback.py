"""What a test can learn from the domain controller, over LDAP and without the product."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from .ldif import entries

_ATTRIBUTES = ("cn", "sAMAccountName", "dNSHostName", "userAccountControl", "pwdLastSet", "objectSid", "description")


class _Lab(Protocol):
    @property
    def env(self) -> Mapping[str, str]: ...

    def run_inside(self, argv: Sequence[str]) -> subprocess.CompletedProcess[Any]: ...


def computer_accounts(lab: _Lab) -> list[dict[str, str]]:
    """The members, without the domain controller: dn, cn, sAMAccountName, dNSHostName and so on."""
    return entries(ldap_tool(lab, "ldbsearch", "(&(objectClass=computer)(primaryGroupID=515))", *_ATTRIBUTES))


def bad_password_count(lab: _Lab, user: str) -> int:
    return int(entries(ldap_tool(lab, "ldbsearch", f"(sAMAccountName={user})", "badPwdCount"))[0]["badPwdCount"])


def is_locked(lab: _Lab, user: str) -> bool:
    return bool(entries(ldap_tool(lab, "ldbsearch", f"(&(sAMAccountName={user})(lockoutTime>=1))", "dn")))


def ldap_tool(lab: _Lab, tool: str, *arguments: str) -> str:
    """Run one of Samba's ldb tools against the domain controller, as the domain administrator."""
    env = lab.env
    login = f"{env['LAB_DOMAIN_ADMIN_USER']}%{env['LAB_DOMAIN_ADMIN_PASSWORD']}"
    server = ["-H", f"ldap://{env['LAB_DC_ADDRESS']}", "-U", login, "--use-kerberos=off", f"--configfile={os.devnull}"]
    done = lab.run_inside([tool, *server, *arguments])
    done.check_returncode()
    return os.fsdecode(done.stdout)
