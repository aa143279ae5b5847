"""Which nodes one VM can be on, and why not on the others."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TypeAlias

from .._core.errors import Failure
from .._core.options import Params
from .._pve.api import path
from .._pve.capacity import device_mappings
from .._pve.cluster import Cluster
from .._pve.guest.model import Vm
from .._pve.guest.sight import HIGHEST_ID
from .._pve.guest.volumes import named_after
from .._pve.refusals import Refused, is_node_down
from .availability.found import seats_taken
from .creation import plan_clone, with_defaults
from .footprint import as_declared, borrowed_volumes, mapped_devices, tie_of
from .seed.model import asks_for_seed, local_snippets

# Whether the caller has VM.Migrate on a VM of this id, or a new one, in this pool.
MayMigrate: TypeAlias = "Callable[[int | None, str | None], bool]"
_NOT_LISTED = "is not in provision_nodes"


@dataclass(frozen=True)
class Prospects:
    final: Vm  # its hardware as declared
    nodes: tuple[str, ...]
    unfit: Mapping[str, str]  # for each other node, the rest of a sentence that starts with its name
    awkward: frozenset[str] = frozenset()  # nodes that it may well fail to get to
    detours: frozenset[str] = frozenset()  # nodes that its clone gets to only by a migration
    held: tuple[str, ...] = ()  # of the unfit, those that would fit but for another member of its spread
    fixes: tuple[str, ...] = ()

    def without(self, unfit: Mapping[str, str], *fixes: str) -> Prospects:
        nodes = tuple(node for node in self.nodes if node not in unfit)
        return replace(self, nodes=nodes, unfit={**self.unfit, **unfit}, fixes=(*self.fixes, *fixes))


def source_for(sources: Sequence[Vm], node: str) -> Vm:
    """Of templates that have one name, the node's own, or else the one with the lowest id."""
    return min(sources, key=lambda each: (each.node != node, each.vmid or 0))


class Fitness:
    """It asks the cluster only about what some VM needs, and each thing once."""

    def __init__(self, cluster: Cluster, may_migrate: MayMigrate | None = None) -> None:
        self._cluster = cluster
        self._may_migrate = may_migrate or cache(partial(_has_vm_migrate, cluster))
        self._bridges = cache(partial(_bridges_on, cluster))
        self._volumes = cache(partial(_volumes_on, cluster))
        self.mappings = cache(partial(device_mappings, cluster))

    def of_new(self, params: Params, sources: Sequence[Vm]) -> Prospects:
        """Without `sources`, the VM is made from nothing or its source is not known."""
        return self._shunning_rivals(params, None, self._of_new(params, sources))

    def _of_new(self, params: Params, sources: Sequence[Vm]) -> Prospects:
        if not sources:
            blank = Vm(None, "", {})
            final = as_declared(params if params["clone"] else with_defaults(params), blank)
            return self._prospects(final, {**self._lacks(params, blank, final), **self._closed(params)})
        nodes = self._cluster.nodes
        by_source = {each.node: self._of_clone(params, each) for each in sources}
        own = {node: by_source[source_for(sources, node).node] for node in nodes}
        unfit = {node: own[node].unfit[node] for node in nodes if node in own[node].unfit}
        return self._prospects(
            by_source[source_for(sources, params["node"] or "").node].final,
            unfit,
            awkward=[node for node in nodes if node in own[node].awkward],
            detours=[node for node in nodes if node in own[node].detours],
        )

    def of_existing(self, params: Params, vm: Vm) -> Prospects:
        """Its own node fits unless provision_nodes lacks it. Whether it can leave is for a migration's check to say."""
        final = as_declared(params, vm)
        unfit = {**self._lacks(params, vm, final, exists=True), **self._closed(params)}
        if unfit.get(vm.node) != _NOT_LISTED:
            unfit.pop(vm.node, None)
        is_doubtful = "lock" in vm.config or not self._may_migrate(vm.vmid, vm.pool)
        found = self._prospects(final, unfit, awkward=self._cluster.nodes if is_doubtful else ())
        return self._shunning_rivals(params, vm.vmid, found)

    def _shunning_rivals(self, params: Params, vmid: int | None, prospects: Prospects) -> Prospects:
        """HA would move one of two members that meet, also one that has left the inventory."""
        taken = {node for member, node in seats_taken(self._cluster, params).items() if member != vmid}
        return replace(prospects, awkward=prospects.awkward | taken)

    def _of_clone(self, params: Params, source: Vm) -> Prospects:
        storages = self._cluster.storages
        step, born = plan_clone(params, source, "", storages)
        final = as_declared(params, born)
        others = [node for node in self._cluster.nodes if node != source.node]
        detours = others if step.node else []
        tie = detours and self._tie_of_clone(params, source, born, final)
        held = dict.fromkeys(detours, f"is out of reach for a clone on {source.node}, since {tie}") if tie else {}
        unfit = {**self._lacks(params, born, final), **held, **self._closed(params)}
        # Its snippets would have to be copied over SSH, which the task may have no other need of.
        return self._prospects(final, unfit, others if local_snippets(source, storages) else (), detours)

    def _tie_of_clone(self, params: Params, source: Vm, born: Vm, final: Vm) -> str | None:
        storages, identity = self._cluster.storages, self._cluster.api.login.identity
        homes = sorted({drive.storage for drive in born.drives.values() if drive.holds_data} - {""})
        if hidden := [name for name in homes if name not in storages]:
            return f"{identity} cannot see the storage {hidden[0]}"
        if params["full_clone"] is False and has_local_disks(self._cluster, source):
            return "full_clone is false and its source's disks are local"
        if tie := tie_of(born, final, storages):
            return tie
        return None if self._may_migrate(params["vmid"], params["pool"]) else f"{identity} lacks VM.Migrate"

    def _closed(self, params: Params) -> dict[str, str]:
        cluster, listed = self._cluster, params.get("nodes")
        return {
            **dict.fromkeys(cluster.in_maintenance, "is in maintenance"),
            **{node: "is offline" for node in cluster.nodes if not cluster.is_online(node)},
            **{node: _NOT_LISTED for node in cluster.nodes if listed and node not in listed},
        }

    def _lacks(self, params: Params, before: Vm, final: Vm, *, exists: bool = False) -> dict[str, str]:
        """What no node has rules none out. It is misspelt or hidden, and the plan's checks say which."""
        cluster = self._cluster
        online = cluster.online_nodes
        lacks: dict[str, str] = {}
        for thing, has in self._needs(params, before, final, exists):
            missing = [node for node in online if not has(node)]
            lacks = {**dict.fromkeys(missing, f"lacks {thing}"), **lacks} if missing != online else lacks
        for kind, name in mapped_devices(final):
            if mapping := self.mappings(kind).get(name):
                missing = [node for node in online if node not in mapping.devices]
                lacks = {**dict.fromkeys(missing, f"has no device in the {kind.upper()} mapping {name}"), **lacks}
        return lacks

    def _needs(
        self, params: Params, before: Vm, final: Vm, exists: bool
    ) -> Iterator[tuple[str, Callable[[str], bool]]]:
        cluster, seed = self._cluster, params["cloud_init"] or {}
        named = {seed.get("storage"), seed.get("drive_storage"), *(disk["storage"] for disk in params["disks"] or ())}
        for name in sorted(cluster.storages.keys() & (named if exists else {*named, params["storage"]})):
            yield f"the storage {name}", cluster.storages[name].serves
        # A migration makes a cloud-init drive anew, and takes a disk to `storage` if the node lacks its own.
        homes = {drive.storage for drive in final.drives.values() if not drive.cloud_init}
        for name in sorted(cluster.storages.keys() & homes):
            yield f"the storage {name}", partial(self._has_any_storage, (name, params["storage"]))
        if asks_for_seed(params) and not seed.get("storage"):
            content = "iso" if seed.get("delivery") == "iso" else "snippets"
            yield f"a storage for {content}", lambda node: bool(cluster.storages_for(content, node))
        for bridge in sorted({nic["bridge"] for nic in final.nics.values() if "bridge" in nic}):
            yield f"the bridge {bridge}", partial(self._has_bridge, bridge)
        for volume in borrowed_volumes(before, final):
            yield volume, partial(self._has_volume, volume)
        for slot in final.drives:
            source = final.fields(slot).get("import-from", "")
            if owner := named_after(source):
                homes = {guest.node for guest in cluster.guests() if guest.vmid == owner}
                yield f"VM {owner}, from which {source} is imported", homes.__contains__

    def _has_any_storage(self, names: Sequence[str], node: str) -> bool:
        return any(name in self._cluster.storages and self._cluster.storages[name].serves(node) for name in names)

    def _has_bridge(self, bridge: str, node: str) -> bool:
        return bridge in self._bridges(node)

    def _has_volume(self, volume: str, node: str) -> bool:
        storage = self._cluster.storages.get(volume.partition(":")[0])
        return bool(
            storage and storage.serves(node) and (storage.shared or volume in self._volumes(storage.name, node))
        )

    def _prospects(
        self, final: Vm, unfit: Mapping[str, str], awkward: Collection[str] = (), detours: Collection[str] = ()
    ) -> Prospects:
        nodes = tuple(node for node in self._cluster.nodes if node not in unfit)
        return Prospects(final, nodes, unfit, frozenset(awkward), frozenset(detours))


def has_local_disks(cluster: Cluster, vm: Vm) -> bool:
    homes = (cluster.storages.get(drive.storage) for drive in vm.drives.values() if drive.holds_data)
    return not all(home and home.shared for home in homes)


def no_node_fits(prospects: Prospects) -> Failure:
    why = "; ".join(f"{node} {reason}" for node, reason in sorted(prospects.unfit.items()))
    usual = "Give one of these nodes what it lacks, end its maintenance, or widen provision_nodes."
    return Failure(
        "no_node_fits", f"No node fits the VM: {why}.", fix=" ".join(dict.fromkeys(prospects.fixes)) or usual
    )


def _bridges_on(cluster: Cluster, node: str) -> list[str]:
    """A node that has just gone down is still listed as online, and must not stop the others from being picked."""
    try:
        return cluster.bridges(node)
    except Refused as refused:
        if not is_node_down(refused):
            raise
        return []


def _volumes_on(cluster: Cluster, storage: str, node: str) -> set[str]:
    """A storage that does not answer has nothing to offer."""
    with suppress(Failure):
        return {entry["volid"] for entry in cluster.api.get(path("nodes", node, "storage", storage, "content"))}
    return set()


def _has_vm_migrate(cluster: Cluster, vmid: int | None, pool: str | None) -> bool:
    api = cluster.api

    def holds(where: str) -> bool:
        held = api.sharing.answer(f"rights {where}", lambda: api.get("access/permissions", path=where))
        return "VM.Migrate" in held.get(where, ())

    return holds(f"/vms/{vmid or HIGHEST_ID}") or bool(pool and holds(f"/pool/{pool}"))
