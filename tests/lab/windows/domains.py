"""The lab's own domain, and those of guests that have been promoted."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from .controller import DomainController
from .forest_cache import restore_or_make
from .ldif import password_line

DOMAIN = "corp.example.com"
NETBIOS_DOMAIN = "CORP"
BASE = "DC=corp,DC=example,DC=com"
OU = f"OU=Servers,{BASE}"
LOCKOUT_THRESHOLD = 5

_COMPUTER_CLASS = "bf967a86-0de6-11d0-a285-00aa003049e2"


class Domains:
    def __init__(self, directory: Path, address: str) -> None:
        self.own = DomainController(directory, address, DOMAIN, NETBIOS_DOMAIN, "dc1")
        self.promoted: dict[Path, DomainController] = {}  # by the guest's disk directory
        self.passwords = {user: f"Lab-{secrets.token_hex(10)}-7" for user in ("joiner", "operator", "alice")}
        self.run_directory = self.own.run_directory  # what guests see as /run

    def start(self) -> None:
        self.own.lay_out(self.own.address)
        restore_or_make(self.run_directory / "dc", self.own.address, self._create)
        self.own.modify(*(_enabling_record(user, password) for user, password in self.passwords.items()))
        self.own.start()

    def find(self, domain: str, dns_servers: Sequence[str]) -> DomainController | None:
        """Every controller is a DNS server, and knows only its own domain. The first that answers decides."""
        running = {each.address: each for each in (*self.promoted.values(), self.own) if each.is_running}
        asked = next((running[server] for server in dns_servers if server in running), None)
        return asked if asked and asked.domain == domain.lower() else None

    def _create(self) -> None:
        self.own.provision()
        self.own.modify(
            lockout_record(BASE),
            f"dn: {OU}\nchangetype: add\nobjectClass: organizationalUnit\n",
            *map(_user_record, self.passwords),
            f"dn: CN=Domain Admins,CN=Users,{BASE}\nchangetype: modify\nadd: member\n"
            f"member: CN=operator,CN=Users,{BASE}\n",
        )
        sid = self.own.search("(sAMAccountName=joiner)", "objectSid")[0]["objectSid"]
        # The join account may add and manage computers in two places, and has no other right.
        rights = f"(OA;CI;CCDC;{_COMPUTER_CLASS};;{sid})(OA;CIIO;RPWPCRLCLORCSW;;{_COMPUTER_CLASS};{sid})"
        for container in (OU, f"CN=Computers,{BASE}"):
            self.own.grant(container, rights)


def lockout_record(base: str) -> str:
    return f"dn: {base}\nchangetype: modify\nreplace: lockoutThreshold\nlockoutThreshold: {LOCKOUT_THRESHOLD}\n"


def _user_record(user: str) -> str:
    return (
        f"dn: CN={user},CN=Users,{BASE}\nchangetype: add\nobjectClass: user\nsAMAccountName: {user}\n"
        f"userPrincipalName: {user}@{DOMAIN}\nuserAccountControl: 514\n"
    )


def _enabling_record(user: str, password: str) -> str:
    return (
        f"dn: CN={user},CN=Users,{BASE}\nchangetype: modify\nreplace: unicodePwd\n{password_line(password)}-\n"
        "replace: userAccountControl\nuserAccountControl: 512\n"
    )
