"""From VMs to an inventory: host names, groups and layers. Pure."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._pve.guest.mark import owner_of
from .._pve.guest.model import Vm
from .._pve.guest.values import split_tags
from .declaring import portray
from .leaves import Leaves, nested
from .lifting import lift
from .rules import KEEP

# To Ansible these are the controller, or a group.
_RESERVED = ("localhost", "127.0.0.1", "all", "ungrouped")
_BASE = "provision_vm"
_EVERY_HOST = "all"


@dataclass(frozen=True)
class ImportedHost:
    variables: dict[str, Any]
    remarks: list[str]


@dataclass(frozen=True)
class ImportedGroup:
    variables: dict[str, Any]
    members: list[str]


@dataclass(frozen=True)
class Imported:
    variables: dict[str, Any]  # of every host
    groups: dict[str, ImportedGroup]
    hosts: dict[str, ImportedHost]


def build_inventory(
    owner: str,
    vms: Sequence[Vm],
    unready: Mapping[int | None, str | None],
    of_rules: Mapping[int | None, dict[str, Any]],
    secrets: Collection[str],
) -> Imported:
    """`unready` says, by id, why a guest is not to be waited for, and `of_rules` has the variables for its HA rules.

    `secrets` are those of the connection.
    """
    by_host = dict(sorted(_named(vms), key=lambda pair: _naturally(pair[0])))
    portraits = {host: portray(vm, secrets) for host, vm in by_host.items()}
    named = {host: vm for host, vm in by_host.items() if vm.name}
    members = {_EVERY_HOST: list(named), **_groups(named, taken=by_host)}
    lifted = lift({host: {**portraits[host].leaves, **_name(host, vm)} for host, vm in named.items()}, members)
    layers = {group: nested(leaves) for group, leaves in lifted.groups.items()}
    site = {_BASE: layers.pop(_EVERY_HOST)} if _EVERY_HOST in layers else {}
    groups = {
        group: ImportedGroup({f"{_BASE}__{number}0_{group}": layer}, members[group])
        for number, (group, layer) in enumerate(layers.items(), start=1)
    }
    hosts = {}
    for host, vm in by_host.items():
        own = {f"{_BASE}__host": nested(lifted.hosts[host])} if vm.name else _nameless(vm, portraits[host].leaves)
        remarks = [*portraits[host].remarks]
        own |= of_rules.get(vm.vmid, {})
        if KEEP in own:
            remarks.append(f"Its HA rules cannot be read back. Give its spread and nodes, then remove `{KEEP}`.")
        for remark, variables in _exceptions(vm, unready.get(vm.vmid)):
            remarks.append(remark)
            own |= variables
        hosts[host] = ImportedHost(own, remarks)
    return Imported({"provision_owner": owner, **site}, groups, hosts)


def _named(vms: Sequence[Vm]) -> Iterator[tuple[str, Vm]]:
    """Proxmox allows no underscore in a name, so a name with the id appended is no other VM's."""
    namesakes = Counter(vm.name for vm in vms)
    for vm in vms:
        is_usable = vm.name and namesakes[vm.name] == 1 and vm.name not in _RESERVED
        yield vm.name if is_usable else f"{vm.name or 'vm'}_{vm.vmid}", vm


def _naturally(host: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(10), host.lower())


def _name(host: str, vm: Vm) -> Leaves:
    return {} if host == vm.name else {("name",): vm.name}


def _nameless(vm: Vm, leaves: Leaves) -> dict[str, Any]:
    """Only in a host's first layer does null mean "no name". With no name to go by, the UUID guards the id."""
    return {_BASE: nested({**leaves, ("name",): None, **({("uuid",): vm.uuid} if vm.uuid else {})})}


def _exceptions(vm: Vm, unready: str | None) -> Iterator[tuple[str, dict[str, Any]]]:
    if not vm.name:
        yield "The VM has no name, so it takes nothing from the shared settings.", {}
    if unready:
        yield f"`up` does not wait for it, since {unready}.", {"provision_wait": False}
    if vm.hibernated and owner_of(vm) is None:
        yield (
            "It can be marked only once it is resumed. After that, remove `provision_adopt`.",
            {"provision_adopt": True},
        )


def _groups(vms: Mapping[str, Vm], *, taken: Collection[str]) -> dict[str, list[str]]:
    """Those that may share settings, widest first. None has the name of a host, or of another."""
    alike: dict[str, list[str]] = {}
    for host, vm in vms.items():
        for kind in _kinds(vm):
            alike.setdefault(kind, []).append(host)
    groups: dict[str, list[str]] = {}
    for kind in sorted(alike, key=lambda kind: (-len(alike[kind]), kind.startswith("os_"), "_" not in kind, kind)):
        name = re.sub(r"\W", "_", kind)
        while name in taken or name in groups or name in _RESERVED:
            name += "_vms"
        groups[name] = alike[kind]
    return groups


def _kinds(vm: Vm) -> Iterator[str]:
    yield from (f"tag_{tag}" for tag in split_tags(vm.config.get("tags", "")))
    if vm.pool:
        yield f"pool_{vm.pool}"
    if numbered := re.fullmatch(r"([a-z][a-z0-9-]*?)-?\d+", vm.name.lower().partition(".")[0]):
        yield numbered[1]
    if vm.windows or vm.config.get("ostype") in ("l24", "l26"):
        yield "os_windows" if vm.windows else "os_linux"
