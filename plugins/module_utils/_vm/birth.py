"""A VM that is new, and the description that it is born with. That is the only thing that a clone request can set."""

from __future__ import annotations

from .._pve.guest.mark import described, is_unsealed
from .._pve.guest.model import Vm
from .._pve.guest.records import SOURCE, with_records
from .._pve.guest.seed_names import NEW
from .._pve.guest.source import source_record
from .steps import Clone, NewVm


def is_newborn(vm: Vm) -> bool:
    return vm.uuid == NEW


def is_new(vm: Vm) -> bool:
    """Also a clone that a run left before its settings were written."""
    return is_newborn(vm) or (is_unsealed(vm) and not vm.running and not vm.hibernated)


def first_description(step: NewVm, vmid: int | None) -> str:
    records = {SOURCE: source_record(step.source)} if isinstance(step, Clone) and step.owner else {}
    return with_records(described(step.notes, step.owner, vmid, None), records, vmid, None)
