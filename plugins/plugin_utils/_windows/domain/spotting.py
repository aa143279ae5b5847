"""Whether a guest is a domain controller, whatever the inventory says. It takes no login."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ....module_utils._core.errors import Failure
from ....module_utils._pve.session import Session
from ..powershell import ScriptFailed
from ..winrm import ldap_ping
from .machine import ManagedMachine

# Most firewalls leave a closed port unanswered.
_SECONDS = 3


def is_controller(session: Session, machine: Mapping[str, Any]) -> bool:
    """`machine` is as provision_machine. Windows is asked. Samba, or a guest without an agent, shows by LDAP."""
    if machine["os"] == "windows":
        with suppress(Failure, ScriptFailed):
            if shell := ManagedMachine({"provision_machine": machine}, lambda: session).agent():
                return bool(shell.script("role"))
    return any(_answers_as_one(session, address) for address in machine["addresses"][:1])


def _answers_as_one(session: Session, address: str) -> bool:
    try:
        stream = ldap_ping.connect((address, ldap_ping.PORT), session.gateway.proxy_url(address), _SECONDS)
    except (OSError, Failure):
        return False
    with stream, suppress(OSError):
        return ldap_ping.ping(stream, None) is not None
    return False
