"""Whether the disks of new VMs fit. Thin storage may promise more than it has, so it is refused only the impossible."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..._core.errors import Failure
from ..._core.properties import GIB
from ..._pve.api import path
from ..._pve.cluster import Cluster
from ..findings import Findings
from .needs import Room

_LEAST_FREE = GIB


def check_space(cluster: Cluster, rooms: Sequence[tuple[str, Room]], findings: Findings) -> None:
    """`rooms` has each disk with its VM's label."""
    places: dict[tuple[str, str | None], list[tuple[str, Room]]] = {}
    for label, room in rooms:
        storage = cluster.storages.get(room.storage)
        if storage and storage.serves(room.node) and cluster.is_online(room.node):
            places.setdefault((room.storage, None if storage.shared else room.node), []).append((label, room))
        else:
            findings.skipped.add("space")
    for (name, _node), disks in places.items():
        findings.ran.add("space")
        try:
            _check_place(cluster, name, disks, findings)
        except Failure as failure:
            findings.add("space", failure, *(label for label, _room in disks))


def _check_place(cluster: Cluster, name: str, disks: Sequence[tuple[str, Room]], findings: Findings) -> None:
    for node in sorted({room.node for _label, room in disks}):
        status: Mapping[str, Any] = next(
            (each for each in cluster.api.get(path("nodes", node, "storage")) if each["storage"] == name), {}
        )
        if not int(status.get("active", 1)):
            cause = f"The storage {name} is not active on {node}."
            raise Failure("storage_inactive", cause, fix=f"Find out why with pvesm status on {node}.")
    total, free = int(status.get("total", 0)), int(status.get("avail", 0))
    where = name if cluster.storages[name].shared else f"{name} on {node}"
    fix = "Free some space (pvesm status), use another storage, or ask for less. A bare disk size is GiB."
    if total and (oversized := [(label, room.size) for label, room in disks if room.size > total]):
        largest = max(size for _label, size in oversized)
        cause = f"A disk of {_gib(largest)} is larger than all of the storage {where}, which is {_gib(total)}."
        findings.add("space", Failure("storage_full", cause, fix=fix), *(label for label, _size in oversized))
    elif total and (wanted := sum(room.size for _label, room in disks)) > free:
        definition = next(entry for entry in cluster.api.get("storage") if entry["storage"] == name)
        fatal = _is_thick(definition) or free < _LEAST_FREE
        cause = (
            f"The new disks on {where} {'need' if fatal else 'can grow to'} {_gib(wanted)}, and {_gib(free)} is free."
        )
        findings.add("space", Failure("storage_full", cause, fix=fix), *(label for label, _room in disks), fatal=fatal)


def _is_thick(definition: Mapping[str, Any]) -> bool:
    if definition["type"] in ("zfs", "zfspool"):
        return not int(definition.get("sparse", 0))
    return definition["type"] == "lvm" or definition.get("preallocation") in ("falloc", "full")


def _gib(size: int) -> str:
    return f"{size / GIB:.1f}".removesuffix(".0") + " GiB"
