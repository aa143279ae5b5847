"""Reads the VMs that an import is about, and accounts for each one that it leaves out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

from .._core.errors import Failure
from .._pve.client import CONNECTIONS
from .._pve.cluster import Cluster, Listed
from .._pve.guest.building import is_template_or_becoming_one
from .._pve.guest.lookup import Lookup, config_at
from .._pve.guest.mark import owner_of
from .._pve.guest.model import Vm
from .._pve.guest.sight import sees_every_vm
from .._pve.guest.tags import case_matters
from .._pve.guest.values import split_tags
from .._vm.edits import Describe
from .._vm_info.listing import list_vms
from .._vm_info.model import VmEntry, some
from .choosing import Filters, choose_owner

_HALF_MADE = ("clone", "create", "destroyed")
_LOCK_SECONDS = 10


@dataclass(frozen=True)
class Omission:
    guest: str
    reason: str


@dataclass(frozen=True)
class Census:
    owner: str
    vms: list[Vm]  # by id
    left_out: list[Omission]
    warnings: list[str]


def take_census(cluster: Cluster, given: Mapping[str, Sequence[str]], owner: str | None) -> Census:
    """`given` has the filters."""
    listing = list_vms(cluster, None)
    resources = cluster.api.get("cluster/resources", type="vm")
    filters = Filters(given, case_matters(cluster.api, *given.get("tag", ()), *_tags(listing.entries)))
    filters.refuse_idle(listing.entries)
    chosen = list(filter(filters.admit, listing.entries))
    _refuse_offline([entry for entry in chosen if entry.status == "unknown" and not entry.template])
    reasons = {entry.vmid: reason for entry in chosen if (reason := _unfit(entry))}
    ha_states = {int(each["vmid"]): each.get("hastate") for each in resources}
    vms = _read(cluster, [entry for entry in chosen if entry.vmid not in reasons], ha_states)
    marks = _marks(vms)
    unfinished = {int(vm.vmid or 0) for vm in vms if vm.vmid in marks and is_template_or_becoming_one(vm)}
    reasons |= dict.fromkeys(unfinished, "it is a half-built template")
    vms = [vm for vm in vms if vm.vmid not in unfinished]
    marks = _marks(vms)
    owner = owner or (choose_owner(vms, list(marks.values())) if marks else "")
    reasons |= {int(vm.vmid or 0): reason for vm in vms if (reason := _not_ours(vm, marks, owner))}
    kept = [vm for vm in vms if vm.vmid not in reasons]
    taken = {vm.vmid for vm in kept}
    left_out = [
        Omission(str(each), reasons.get(each.vmid, "it has just gone")) for each in chosen if each.vmid not in taken
    ]
    containers = sorted((_container(each) for each in resources if each["type"] == "lxc"), key=lambda each: each.vmid)
    left_out += [Omission(f"CT {each.vmid}", "it is a container") for each in containers if filters.admit(each)]
    if not kept:
        raise _nothing_to_import(left_out)
    others = [entry for entry in listing.entries if not entry.template and not filters.admit(entry)]
    warnings = [f"The node {node} is offline. None of its VMs is imported." for node in sorted(listing.offline)]
    return Census(owner, kept, left_out, [*warnings, *_beyond_the_filters(cluster, others, owner), *_unseen(cluster)])


def _tags(entries: Sequence[VmEntry]) -> list[str]:
    return [tag for entry in entries for tag in entry.tags]


def _container(resource: Mapping[str, object]) -> VmEntry:
    name, pool = (str(resource[key]) if resource.get(key) else None for key in ("name", "pool"))
    tags = tuple(split_tags(str(resource.get("tags", "")), keep_case=True))
    return VmEntry(int(str(resource["vmid"])), str(resource["node"]), name, "", False, tags, pool, None, 0)


def _refuse_offline(stranded: Sequence[VmEntry]) -> None:
    """An inventory that lacks some of its owner's VMs would have them pruned."""
    if stranded:
        nodes = ", ".join(sorted({entry.node for entry in stranded}))
        raise Failure(
            "node_offline",
            f"{some(stranded)} cannot be read, since {nodes} is offline. Nothing was written.",
            fix="Bring the node back. To import without its VMs, name the other nodes in import_node.",
        )


def _unfit(entry: VmEntry) -> str | None:
    if entry.template:
        return "it is a template"
    return f"it is being made or removed, and locked ({entry.lock})" if entry.lock in _HALF_MADE else None


def _read(cluster: Cluster, entries: Sequence[VmEntry], ha_states: Mapping[int, str | None]) -> list[Vm]:
    """Fails for a VM that stays between two nodes or two snapshots. Only the listing shows one that HA ignores."""
    with ThreadPoolExecutor(CONNECTIONS) as threads:
        vms = filter(None, threads.map(Lookup(cluster, _LOCK_SECONDS).read, map(_listed, entries)))
        return [replace(vm, ha_state=vm.ha_state or ha_states.get(int(vm.vmid or 0))) for vm in vms]


def _listed(entry: VmEntry) -> Listed:
    return Listed(entry.vmid, entry.node, entry.name, entry.lock, pool=entry.pool)


def _marks(vms: Sequence[Vm]) -> dict[int | None, str | None]:
    """The owner by id, without the VMs whose mark is of a later release."""
    marks = {}
    for vm in vms:
        with suppress(Failure):
            marks[vm.vmid] = owner_of(vm)
    return marks


def _not_ours(vm: Vm, marks: Mapping[int | None, str | None], owner: str) -> str | None:
    if vm.vmid not in marks:
        return "a later release of this collection has marked it"
    if marks[vm.vmid] not in (None, owner):
        return f"it belongs to {marks[vm.vmid]}"
    try:
        Describe(None, owner).render(vm)
    except Failure as failure:
        return f"it cannot be marked: {failure.cause} {failure.fix}".rstrip(".")
    return None


def _nothing_to_import(left_out: Sequence[Omission]) -> Failure:
    if not left_out:
        fix = "If the cluster has some, grant VM.Audit on /vms to the user, and to its token too."
        return Failure("vm_not_found", "No VM is visible.", fix=fix)
    return Failure(
        "vm_not_found",
        f"There is no VM to import. Left out: {some([f'{each.guest}, as {each.reason}' for each in left_out])}.",
        fix="Widen the filters. For another owner's VMs, give that owner as provision_owner.",
    )


def _beyond_the_filters(cluster: Cluster, others: Sequence[VmEntry], owner: str) -> list[str]:
    configs = cluster.read_each(config_at, list(map(_listed, others)), certain=False, live=True)
    marks = _marks(list(configs.values()))
    ours = [entry for entry in others if marks.get(entry.vmid) == owner]
    warning = f"The filters leave out VMs of {owner}, which are orphans to this inventory, and which prune removes"
    return [f"{warning}: {some(ours)}."] if ours else []


def _unseen(cluster: Cluster) -> list[str]:
    warning = f"{cluster.api.login.identity} cannot see every VM, and only those that it sees are imported."
    return [] if sees_every_vm(cluster) else [warning]
