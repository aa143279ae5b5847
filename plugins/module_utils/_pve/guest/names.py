"""Choosing among VM names that are alike."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher, get_close_matches

from .model import Vm

_SLIP_RATIO = 0.8


def spelled_best(name: str, vms: Sequence[Vm]) -> list[Vm]:
    """Proxmox lets names differ in case only. Of such VMs, those with this very spelling are meant."""
    return [vm for vm in vms if vm.name == name] or list(vms)


def near_names(name: str, names: Iterable[str | None]) -> list[str]:
    known = {each.lower(): each for each in names if each}
    return [known[each] for each in get_close_matches(name.lower(), known)]


def is_slip(name: str, other: str) -> bool:
    """Whether one could be typed for the other. It stops a run, so it is stricter than `near_names`."""
    one, two = (each.lower().partition(".")[0] for each in (name, other))
    matcher = SequenceMatcher(None, one, two)
    shared = sum(block.size for block in matcher.get_matching_blocks())
    return matcher.ratio() >= _SLIP_RATIO or max(len(one), len(two)) - shared <= 1 < shared
