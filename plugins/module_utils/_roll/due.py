"""Whether a VM's boot disk still comes from what its `clone` names. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from .._pve.cluster import same_name
from .._pve.guest.mark import is_marked_adopted
from .._pve.guest.model import Vm
from .._pve.guest.records import SOURCE
from .._pve.guest.source import identity_of
from .._pve.guest.volumes import base_of
from .slots import bootable


def knows_its_source(vm: Vm) -> bool:
    return bool(SOURCE.of(vm) or _base(vm))


def why_due(vm: Vm, clone: str, candidates: Sequence[Vm]) -> str | None:
    """`candidates` are the VMs that `clone` may mean. A template that is merely gone is no reason."""
    record, clone = SOURCE.of(vm), clone.strip()
    if not record:
        base = _base(vm)
        differs = base and candidates and base not in (each.vmid for each in candidates)
        return f"it is a clone of VM {base}, not of {clone}" if differs else None
    if any(identity_of(each) == record.get("identity") for each in candidates):
        return None
    if same_name(record.get("name"), clone) or record.get("id") == clone:
        return f"{clone} was built anew" if candidates else None
    return f"it is a clone of {record.get('name') or record.get('id')}, not of {clone}"


def _base(vm: Vm) -> int | None:
    slots = [] if is_marked_adopted(vm) else bootable(vm)
    return base_of(vm.drives[slots[0]].volume) if slots else None
