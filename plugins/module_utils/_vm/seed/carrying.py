"""Takes cloud-init data from Ansible to the seed. It travels as JSON, which has no bytes."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..._pve.guest.seed_names import PARTS
from .limits import check_value

DATA_OPTIONS = tuple(f"{part}_data" for part in PARTS)
# Text, so that a later layer replaces it whole. YAML has no NUL but by an escape.
_BYTES = "\0drawbridge.proxmox bytes:"
# As far down as a VM's options lie in a task's: preflight has a list of them.
_LEVELS = 3


def check_data_in(value: object) -> None:
    """For a variable or a task's options, before Ansible or JSON goes through all of it."""
    for option, data in data_in(value):
        check_value(option, data)


def data_in(value: object) -> Iterator[tuple[str, object]]:
    return ((name, each[name]) for each in _sections(value, _LEVELS) for name in DATA_OPTIONS if name in each)


def packed(value: Any, levels: int = _LEVELS) -> Any:
    """A variable or a task's options, with the bytes in its cloud-init data as text."""
    check_data_in(value)
    if not any(_sections(value, levels)):
        return value
    if isinstance(value, list):
        return [packed(item, levels - 1) for item in value]
    return {key: _packed(each) if key == "cloud_init" else packed(each, levels - 1) for key, each in value.items()}


def unpacked(data: object) -> Any:
    return _with_leaves(data, _as_bytes)


def _sections(value: object, levels: int) -> Iterator[Mapping[str, Any]]:
    if levels and isinstance(value, (Mapping, list)):
        if isinstance(value, Mapping) and isinstance(value.get("cloud_init"), Mapping):
            yield value["cloud_init"]
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _sections(inner, levels - 1)


def _packed(section: Any) -> Any:
    if not isinstance(section, Mapping):
        return section
    return {name: _with_leaves(each, _as_text) if name in DATA_OPTIONS else each for name, each in section.items()}


def _as_text(leaf: object) -> object:
    return _BYTES + base64.b64encode(leaf).decode() if isinstance(leaf, bytes) else leaf


def _as_bytes(leaf: object) -> object:
    return base64.b64decode(leaf.removeprefix(_BYTES)) if isinstance(leaf, str) and leaf.startswith(_BYTES) else leaf


def _with_leaves(value: object, change: Callable[[object], object]) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_leaves(each, change) for key, each in value.items()}
    return [_with_leaves(item, change) for item in value] if isinstance(value, (list, tuple)) else change(value)
