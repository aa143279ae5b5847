"""Deals the options of many VMs out to layers, so that what they share is written once. Pure.

Laid over each other, a host's layers give exactly its options. A later layer can replace or drop a value, but cannot
take a tag, a key or a device away. So those are lifted only if every member of the group has them.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from .._pve.guest.values import DRIVE, NIC
from .._vm.origins import Place
from .leaves import ADDING_UP, Leaves

# What a new host of the group must not inherit. A later layer replaces the lists pci and usb whole.
_OF_ONE_VM = ("name", "vmid", "node", "description", "pci", "usb")
_OF_ONE_DEVICE = ("mac", "ip", "ip6", "volume", "serial", "wwn")
_BY_SLOT = ("disks", "nics")
_FEWEST_SHARING = 2
# A host that has to undo a shared value is harder to read than one that repeats it.
_COST_OF_UNDOING = 4


@dataclass(frozen=True)
class Lifted:
    groups: dict[str, Leaves]  # in the order in which they are laid; without those that share nothing
    hosts: dict[str, Leaves]


@dataclass(frozen=True)
class _Member:
    own: Leaves
    places: set[Place]  # those of its leaves, and all that lead to them
    inherited: Leaves


def lift(hosts: Mapping[str, Leaves], groups: Mapping[str, Sequence[str]]) -> Lifted:
    """`groups` has the members of each, widest first."""
    fleet = {
        host: _Member(own, {place[:end] for place in own for end in range(1, len(place) + 1)}, {})
        for host, own in hosts.items()
    }
    layers = {}
    narrower = [set(members) for members in groups.values()]
    for group, members in groups.items():
        del narrower[0]
        if layer := dict(_shared({host: fleet[host] for host in members}, narrower)):
            layers[group] = layer
            for host in members:
                fleet[host].inherited.update(layer)
    return Lifted(layers, {host: _rest(member) for host, member in fleet.items()})


def _shared(members: Mapping[str, _Member], narrower: Sequence[set[str]]) -> Iterator[tuple[Place, object]]:
    """A value that some would have to undo is left to a narrower group, if one has just those that want it."""
    counts = Counter((place, json.dumps(value)) for each in members.values() for place, value in each.own.items())
    for (place, text), count in counts.items():
        value = json.loads(text)
        if count * 2 <= len(members) or not _may_share(place, value, members.values()):
            continue
        affected = {host: each for host, each in members.items() if each.inherited.get(place) != value}
        saved = {host for host, each in affected.items() if each.own.get(place) == value}
        undoing = {host for host, each in affected.items() if each.own.get(place) == each.inherited.get(place)}
        fits_later = undoing and any(saved <= group and not undoing & group for group in narrower)
        if not fits_later and len(saved) >= _FEWEST_SHARING + _COST_OF_UNDOING * len(undoing):
            yield place, value


def _may_share(place: Place, value: object, members: Collection[_Member]) -> bool:
    if place[0] in _OF_ONE_VM or (place == ("state",) and value != "started"):
        return False
    if place[0] in _BY_SLOT:
        is_unique = place[-1] in _OF_ONE_DEVICE and value not in ("dhcp", "auto")
        return not is_unique and all(place[:2] in each.places for each in members)
    if place[0] == "config" and "." in place[1]:
        return _may_share_field(place[1], members)
    return place[:-1] not in ADDING_UP or all(place in each.own for each in members)


def _may_share_field(name: str, members: Collection[_Member]) -> bool:
    """A field of a device is refused for a VM that lacks the device."""
    key, _dot, field = name.partition(".")
    if field in _OF_ONE_DEVICE or key.startswith(("hostpci", "usb")):
        return False
    is_device = DRIVE.fullmatch(key) or NIC.fullmatch(key)
    return not is_device or all(any((option, key) in each.places for option in _BY_SLOT) for each in members)


def _rest(host: _Member) -> Leaves:
    """With a null at the outermost place that the host inherits and does not have."""
    rest = {place: value for place, value in host.own.items() if host.inherited.get(place) != value}
    for place in host.inherited.keys() - host.places:
        rest[next(place[:end] for end in range(1, len(place) + 1) if place[:end] not in host.places)] = None
    return rest
