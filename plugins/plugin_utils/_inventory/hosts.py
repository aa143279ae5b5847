"""From the facts of VMs to host names, groups and variables."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any, TypeAlias

from ...module_utils._pve.guest.addresses import matches

Facts: TypeAlias = Mapping[str, Any]


# These are set on the groups, where any group_vars file outranks them.
_SSH = {"ansible_connection": "drawbridge.proxmox.ssh"}
CONNECTIONS: Mapping[str, Mapping[str, Any]] = {
    "linux": _SSH,
    "other": _SSH,
    "windows": {"ansible_connection": "drawbridge.proxmox.winrm"},
}

_UNFINISHED = ("clone", "create", "destroyed")


def name_hosts(
    vms: Sequence[Facts], wanted: Mapping[int, str | None], is_taken: Callable[[str, Facts], bool]
) -> dict[str, Facts]:
    """No VM keeps a name that several have, so that a play never lands on the wrong one. `wanted` is by id."""
    namesakes = Counter(wanted.values())
    hosts = {}
    for vm in vms:
        if vm["status"] == "unknown" or vm["lock"] in _UNFINISHED:
            continue
        name = wanted[vm["vmid"]]
        if name is None or namesakes[name] > 1 or is_taken(name, vm):
            stem = f"{name or 'vm'}_{vm['vmid']}"
            candidates = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
            name = next(
                candidate for candidate in candidates if candidate not in namesakes and not is_taken(candidate, vm)
            )
        hosts[name] = vm
    return hosts


def is_same_vm(left: Facts, right: Facts) -> bool:
    """As far as the VMs tell. One that is restored on another cluster has its id and its UUID there too."""

    def identity(vm: Facts) -> tuple[object, object]:
        return vm.get("vmid"), vm.get("config", {}).get("smbios1", {}).get("uuid")

    return identity(left) == identity(right)


def group_name(prefix: str, kind: str, value: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", f"{prefix}{kind}_{value}")


def groups_of(vm: Facts, prefix: str, cluster: str | None) -> list[str]:
    members = [(kind, vm[kind]) for kind in ("node", "pool", "os", "status") if vm[kind]]
    members += [("cluster", cluster)] if cluster else []
    return [group_name(prefix, kind, value) for kind, value in (*members, *(("tag", tag) for tag in vm["tags"]))]


def connection_variables(vm: Facts, prefer_address: str) -> dict[str, Any]:
    address = min(vm["addresses"], key=lambda each: not matches(each, prefer_address), default=None)
    offered = {"ansible_host": address, "proxmox_host_keys": vm["host_keys"]}
    return {name: value for name, value in offered.items() if value}
