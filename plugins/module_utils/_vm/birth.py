"""The description that a VM is born with. It is the only thing that a clone request can set."""

from __future__ import annotations

from .._pve.guest.mark import described
from .steps import NewVm


def first_description(step: NewVm, vmid: int | None) -> str:
    return described(step.notes, step.owner, vmid, None)
