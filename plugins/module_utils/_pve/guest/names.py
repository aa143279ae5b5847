"""Choosing among VM names that are alike."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from .model import Vm


def spelled_best(name: str, vms: Sequence[Vm]) -> list[Vm]:
    """Proxmox lets names differ in case only. Of such VMs, those with this very spelling are meant."""
    return [vm for vm in vms if vm.name == name] or list(vms)


def near_names(name: str, names: Iterable[str | None]) -> list[str]:
    known = {each.lower(): each for each in names if each}
    return [known[each] for each in get_close_matches(name.lower(), known)]
