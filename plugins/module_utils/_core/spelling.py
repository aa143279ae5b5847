"""Which names another one is a slip of the fingers away from."""

from __future__ import annotations

import re
from collections.abc import Iterable

# The lengths from which a name is still recognised with one slip, and with two.
_ROOM_FOR_SLIPS = (3, 8)


def squeezed(name: str) -> str:
    """The same for onBoot, on-boot and on_boot."""
    return re.sub(r"[\s._-]", "", name.lower())


def slips(one: str, other: str, most: int) -> int:
    """How many letters are missing, extra, wrong or swapped with their neighbour. It counts up to `most` + 1."""
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    if not (one and other and most) or abs(len(one) - len(other)) > most:
        return min(max(len(one), len(other)), most + 1)
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[1::-1]:
        rests.append((one[2:], other[2:]))
    return 1 + min(slips(*rest, most - 1) for rest in rests)


def nearest(name: str, known: Iterable[str]) -> list[str]:
    """Those with the fewest slips. None if that takes too many, since a wrong hint is worse than none."""
    found: dict[int, list[str]] = {}
    # Another first letter makes another word, as with mode and node.
    for each in (each for each in known if set(each[:2]) & set(name[:1].lower()) or each[:1] in name[:2].lower()):
        most = sum(len(squeezed(each)) >= length for length in _ROOM_FOR_SLIPS)
        if (count := slips(squeezed(name), squeezed(each), most)) <= most:
            found.setdefault(count, []).append(each)
    return found[min(found)] if found else []
