"""The description that a VM is born with. It is the only thing that a clone request can set."""

from __future__ import annotations

from .._pve.guest.mark import described
from .._pve.guest.records import SOURCE, with_records
from .._pve.guest.source import source_record
from .steps import Clone, NewVm


def first_description(step: NewVm, vmid: int | None) -> str:
    records = {SOURCE: source_record(step.source)} if isinstance(step, Clone) and step.owner else {}
    return with_records(described(step.notes, step.owner, vmid, None), records, vmid, None)
