"""One host's part of the playbook ssh_config: the way that the ssh connection would take to it, if ssh can follow."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ....module_utils._core.errors import Failure
from ....module_utils._ssh.broker.known_hosts import entries_for
from ....module_utils._ssh.shared.hops import Hop, Resolver, Stage
from ....module_utils._ssh.shared.route import Route
from ..host import may_be_a_guest
from .blocks import Entries, Files, entries_of

_OURS = "drawbridge.proxmox.ssh"
_OF_A_GUEST = re.compile(r"(ansible\.(builtin|legacy)\.)?(ssh|paramiko(_ssh)?)|drawbridge\.proxmox\.agent")
_NO_PATTERN = re.compile(r"\w[\w.:-]*")
_HINTS_AT_A_SECRET = re.compile(r"sshpass|passw|secret|token|auth[\s=]|://[^/\s]*:[^/\s]*@", re.IGNORECASE)


@dataclass(frozen=True)
class HostEntry:
    entries: Entries = field(default_factory=Entries)
    remark: str | None = None
    keeps_earlier: bool = False  # it has no entries now, and those that the file has for it stay


def is_reached_over_ssh(variables: Mapping[str, Any]) -> bool:
    connection = str(variables.get("ansible_connection") or "ssh")
    return connection == _OURS or (may_be_a_guest(variables) and bool(_OF_A_GUEST.fullmatch(connection)))


def entry_of(name: str, route: Callable[[], Route], files: Files) -> HostEntry:
    if not _NO_PATTERN.fullmatch(name):
        return HostEntry(remark="left out, since ssh takes no such name")
    try:
        stages = Resolver().stages(route())
    except Failure as failure:
        if failure.code == "vm_not_running":
            return HostEntry(remark="not running", keeps_earlier=True)
        if failure.code == "vm_not_found":
            return HostEntry(remark="left out, since there is no such VM")
        raise
    if reason := _obstacle(stages):
        return HostEntry(remark=f"left out, since {reason}")
    has_text = any(hop.credentials.private_key for hop in _hops(stages))
    remark = "a key that is given as text is not written. Add it to your SSH agent" if has_text else None
    return HostEntry(entries_of(name, stages, files), remark)


def _hops(stages: Sequence[Stage]) -> list[Hop]:
    return [hop for stage in stages for chain in stage for hop in chain]


def _obstacle(stages: Sequence[Stage]) -> str | None:
    hops = _hops(stages)
    secrets = {each for hop in hops for each in (hop.credentials.password, hop.credentials.passphrase) if each}
    for hop in hops:
        if hop.socks_proxy and hop.socks_proxy.user:
            return "the SOCKS proxy's login is a secret"
        command = hop.proxy_command or ""
        if _HINTS_AT_A_SECRET.search(command) or any(secret in command for secret in secrets):
            return "the ProxyCommand may hold a secret. Move that command into a script"
    if not _has_a_key(hops[-1]):
        return "no host key is known, as for a Windows guest. Pin one in proxmox_host_keys"
    return None


def _has_a_key(hop: Hop) -> bool:
    trust = hop.trust
    return bool(trust.pins or trust.policy == "accept-new" or entries_for(hop.known_as, trust.files))
