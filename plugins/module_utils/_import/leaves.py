"""A VM's options as single values, which can be compared between VMs and dealt out to layers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from .._core.options import Option
from .._vm.options import OPTIONS
from .._vm.origins import Place

# A device's place has its slot, as in (disks, scsi0, size). Each tag and each SSH key has a place of its own.
Leaves: TypeAlias = dict[Place, Any]

ADDING_UP = (("tags",), ("cloud_init", "ssh_keys"))


def nested(leaves: Leaves, rows: Sequence[Option] = OPTIONS) -> dict[str, Any]:
    """Options of the vm module, in the order of its documentation."""
    inner = _by_first(leaves)
    return {row.name: _value(row, inner[row.name]) for row in rows if row.name in inner}


def _value(row: Option, leaves: Leaves) -> Any:
    if set(leaves) == {()}:
        return leaves[()]
    if row.options and row.type == "list":
        devices = _by_first(leaves)
        return [{"slot": slot, **nested(devices[slot], row.options)} for slot in sorted(devices, key=_by_index)]
    if row.options:
        return nested(leaves, row.options)
    items = sorted((place[0], value) for place, value in leaves.items())
    return dict(items) if row.type == "dict" else [value for _name, value in items]


def _by_first(leaves: Leaves) -> Mapping[str, Leaves]:
    grouped: dict[str, Leaves] = {}
    for place in filter(None, leaves):
        grouped.setdefault(place[0], {})[place[1:]] = leaves[place]
    return grouped


def _by_index(slot: str) -> tuple[str, int, str]:
    return slot.rstrip("0123456789"), len(slot), slot
