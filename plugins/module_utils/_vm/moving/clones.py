"""A clone is made on its source's node, which may lack the storage that the clone is to have. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ..._core.options import Params
from ..._pve.cluster import Storage
from ..._pve.guest.model import Vm
from ..disks import drive_storages
from ..steps import Clone, MoveDisk, VmStep
from .route import declared_storages
from .storages import streams, way_between

# A linked clone on these is known by a name of its own, and can leave its node.
_LINK_AND_LEAVE = ("lvmthin",)
_LINK_WHEN_SHARED = ("nfs", "cifs", "glusterfs", "dir", "rbd")


def as_first_made(params: Params, source: Vm, node: str, storages: Mapping[str, Storage]) -> Params:
    """The options for the clone itself. Its move then takes the disks to their storages."""
    disks = {slot: drive for slot, drive in source.drives.items() if drive.holds_data}
    named = {slot: declared_storages(params, ()).get(slot, params["storage"]) or "" for slot in disks}
    names = {*named.values(), *(drive.storage for drive in disks.values()), *filter(None, [params["storage"]])}
    if node == source.node or params["full_clone"] is False or not disks or not names <= storages.keys():
        return params
    legs = [(storages[drive.storage], storages[named[slot]], drive) for slot, drive in disks.items()]
    goals = [goal for _home, goal, _drive in legs] + ([storages[params["storage"]]] if params["storage"] else [])
    if any(goal.serves(source.node) for goal in goals) and not _lacks(params["storage"], source.node, storages):
        return params
    if source.template and all("base-" in drive.volume and _links(home) for home, _goal, drive in legs):
        # The move makes the only copy.
        return {**params, "storage": None, "full_clone": False}
    way = way_between(storages, source.node, node)
    direct = all(home.shared or streams(home, goal, drive.format) for home, goal, drive in legs)
    return {**params, "storage": way.name if way and not direct else None, "full_clone": True}


def onward(params: Params, clone: Clone, vm: Vm, planned: Sequence[VmStep]) -> Iterator[VmStep]:
    """The moves to `storage`, for a clone that could not be made there."""
    storage = params["storage"]
    if storage and storage != clone.storage and params["full_clone"] is not False:
        own = declared_storages(params, planned).keys() | {each.slot for each in planned if isinstance(each, MoveDisk)}
        slots = (slot for slot in vm.volumes if slot not in {*own, *drive_storages(params, vm)})
        yield from (MoveDisk(slot, vm.volumes[slot], storage) for slot in slots)


def linked_slots(clone: Clone, storages: Mapping[str, Storage]) -> list[str]:
    """Those that will rest on a base which only the source's node has."""
    homes = {slot: storages.get(drive.storage) for slot, drive in clone.source.drives.items() if drive.holds_data}
    local = (slot for slot, home in homes.items() if home and not home.shared and home.type not in _LINK_AND_LEAVE)
    return [] if clone.full else [slot for slot in local if slot != "tpmstate0"]


def _lacks(name: str | None, node: str, storages: Mapping[str, Storage]) -> bool:
    return name is not None and not storages[name].serves(node)


def _links(home: Storage) -> bool:
    return home.type in (_LINK_WHEN_SHARED if home.shared else _LINK_AND_LEAVE)
