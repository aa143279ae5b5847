"""Finds a host's VM in one request of its own, where the run's shared listing allows that."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from .._core.errors import Failure
from .._pve.cluster import Cluster, Listed
from .._pve.guest.lookup import Lookup
from .._pve.guest.model import Vm
from .._pve.guest.owners import is_settled
from .._pve.refusals import Refused
from .locating import find_vm, has_its_name, refuse_other
from .target import Target

# The listing lacks the names of VMs that are seconds old. Up to this many, their configs cost less than the nodes'
# lists do, since their own hosts are about to ask for them.
_FEW = 8
_MAY_BE_SECRET = ("cipassword", "args")


def search(cluster: Cluster, target: Target, patience: float) -> Vm:
    """Whether it runs is not known."""
    lookup = Lookup(cluster, patience)
    with suppress(Refused):
        found = {vm.vmid: vm for vm in _hinted(cluster, lookup, target) if _is_meant(vm, target)}
        if len(found) == 1:
            return found.popitem()[1]
    return find_vm(lookup, target)


def _is_meant(vm: Vm, target: Target) -> bool:
    try:
        refuse_other(vm, target)
    except Failure:
        return False
    is_whole = vm.config.get("lock") in (None, "backup", "snapshot", "snapshot-delete")
    return is_whole and (target.vmid is not None or is_settled(vm, target.owner))


def _hinted(cluster: Cluster, lookup: Lookup, target: Target) -> Iterator[Vm]:
    if target.vmid and target.node and target.uuid:
        yield lookup.read_config(Listed(target.vmid, target.node, None, None))
        return
    guests = [guest for guest in cluster.hints() if not guest.container]
    if target.vmid:
        yield from (lookup.read_config(guest) for guest in guests if guest.vmid == target.vmid)
        return
    found = [lookup.read_config(guest) for guest in guests if has_its_name(guest.name, target)]
    yield from found
    # An owner has no two VMs of one name. Without an owner, a new VM may be a namesake.
    if not (target.owner and any(_is_meant(vm, target) for vm in found)):
        yield from _among_the_new(cluster, lookup, target, [guest for guest in guests if guest.name is None])


def _among_the_new(cluster: Cluster, lookup: Lookup, target: Target, unnamed: list[Listed]) -> Iterator[Vm]:
    share = cluster.api.sharing.answer
    if len(unnamed) > _FEW:
        for node in sorted({guest.node for guest in unnamed}):
            live = share(f"names on {node}", lambda node=node: [asdict(each) for each in cluster.vms_on(node)])  # type: ignore[misc]
            yield from (lookup.read_config(Listed(**each)) for each in live if has_its_name(each["name"], target))
        return
    for guest in sorted(unnamed, key=lambda guest: guest.node != target.node):
        vm = Vm(**share(f"config of {guest.vmid}", lambda guest=guest: _storable(lookup.read_config(guest))))  # type: ignore[misc]
        yield vm
        if target.owner and _is_meant(vm, target):
            return


def _storable(vm: Vm) -> dict[str, Any]:
    ours = (line for line in vm.config.get("description", "").splitlines() if line.startswith("drawbridge.proxmox"))
    config = vm.with_config({**dict.fromkeys(_MAY_BE_SECRET), "description": "\n".join(ours)}).config
    in_force = {key: value for key, value in vm.in_force.items() if key not in _MAY_BE_SECRET}
    return {"vmid": vm.vmid, "node": vm.node, "config": config, "pending": vm.pending, "in_force": in_force}
