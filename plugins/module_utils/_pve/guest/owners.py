"""Choosing among VMs of one name by whose they are. Each owner's names are its own."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from ..._core.errors import Failure
from .mark import owner_of
from .model import Vm


def known_owner(vm: Vm) -> str | None:
    """None also for a mark of a later release, which may be anyone's."""
    with suppress(Failure):
        return owner_of(vm)
    return None


def is_anothers(vm: Vm, owner: str | None) -> bool:
    return owner is not None and known_owner(vm) not in (None, owner)


def is_settled(vm: Vm, owner: str | None) -> bool:
    """Whether no other VM of its name could have a better claim."""
    return owner is None or known_owner(vm) == owner


def meant_by(owner: str | None, vms: Sequence[Vm], *, adopts: bool = False) -> list[Vm]:
    """The owner's own, or else those without a mark. Another owner's count last, and only for one who `adopts`."""
    own = [vm for vm in vms if is_settled(vm, owner)]
    return own or [vm for vm in vms if not is_anothers(vm, owner)] or (list(vms) if adopts else [])
