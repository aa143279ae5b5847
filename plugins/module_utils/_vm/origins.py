"""Which variable gave a value of a VM's options, where several were laid over each other."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from .._core.errors import Failure
from .._core.options import Params

Place: TypeAlias = tuple[str, ...]  # such as disks, scsi0, size
Origins: TypeAlias = Mapping[str, str]  # by place, with dots between its parts


def values_in(value: object, place: Place = ()) -> Iterator[tuple[Place, object]]:
    """A device goes by its slot, and a tag or a key by its text. Cloud-init data may be secret, and is one value."""
    if isinstance(value, Mapping) and (not place or (value and not place[-1].endswith("_data"))):
        for key, inner in value.items():
            yield from values_in(inner, (*place, str(key)))
    elif isinstance(value, list) and value and place[-1] in ("disks", "nics", "pci", "usb", "tags", "ssh_keys"):
        for item in value:
            yield from values_in(item, (*place, key_of(item)))
    else:
        yield place, value


def key_of(item: object) -> str:
    """An item of a list, as a part of a place."""
    return str(item.get("slot") if isinstance(item, Mapping) else item)


def with_origin(failure: Failure, options: Params, origins: Origins) -> Failure:
    """The failure, with the layers that gave what it is about."""
    places = (place for place, value in values_in(options) if {*place, str(value)}.issuperset(failure.about))
    layers = dict.fromkeys(filter(None, (origins.get(".".join(place)) for place in places)))
    if not failure.about or not layers:
        return failure
    return Failure(failure.code, f"{failure.cause} It is set in {' and '.join(layers)}.", fix=failure.fix)
