"""What a plan means for a guest's cloud-init data: the record to write, and what arrives when. Pure."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..._core.options import Params
from ..._pve.guest.cloud_record import NO_USER_DATA, REPROVISION, CloudRecord, cloud_record
from ..._pve.guest.mark import is_unsealed
from ..._pve.guest.model import Vm
from ..._pve.guest.records import CLOUD
from ..edits import Edit, SetRecords
from ..seed.model import FoundSeed, own_iso, own_snippets, stored_parts
from .drive import drive_of
from .earlier import with_stored_data
from .marks import of_part
from .plan import DriveEdit, born, edited


@dataclass(frozen=True)
class Outlook:
    record: CloudRecord = field(default_factory=CloudRecord)  # as the plan leaves it
    is_new: bool = False  # whether the record has to be written
    at_next_start: frozenset[str] = frozenset()  # be that the plan's own
    reprovisions: bool = False  # whether the guest then provisions itself again
    known: CloudRecord = field(default_factory=CloudRecord)  # before the plan

    @property
    def edits(self) -> list[Edit]:
        return [SetRecords({CLOUD: self.record.as_fields()})] if self.is_new else []

    def once_off(self) -> Outlook:
        """Whoever starts the VM next, its guest then reads the drive."""
        record = self.record.with_arrived(self.record.waits)
        record = replace(record, was_off="1" if record.outdated else "")
        return self if record == self.record else replace(self, record=record, is_new=True)


def plan_outlook(params: Params, before: Vm, after: Vm, found: FoundSeed | None, known: CloudRecord | None) -> Outlook:
    """`known` is the record with what the guest has shown of itself, or None for a VM that is yet to be made."""
    if not (after.has_cloud_init or found):
        return Outlook()
    if known is None or before.template or (is_unsealed(before) and not before.running):
        record = born(drive_of(params, before, after, found, CloudRecord()))
        return Outlook(record, is_new=not before.template and record != cloud_record(before))
    known = with_stored_data(known, params, before, after, found) if found else known
    drive = drive_of(params, before, after, found, known)
    record = edited(known, before, after, drive)
    if record.edit and drive.way == "hook" and not of_part(record.drive, "user") and not _has_user_data(before, drive):
        # The user-data is there only to carry the boothook, so a later task can write it without being given it.
        record = replace(record, drive=record.drive | {NO_USER_DATA})
    reprovisions = REPROVISION in record.waits or (drive.way == "anew" and bool(record.waits))
    return Outlook(record, record != known, record.waits, reprovisions, known)


def _has_user_data(vm: Vm, drive: DriveEdit) -> bool:
    return "user" in stored_parts(vm) and "user" not in drive.marks


def cloud_init_result(outlook: Outlook, vm: Vm) -> dict[str, object]:
    return {
        "delivery": delivery_of(vm),
        "reprovisions": outlook.reprovisions,
        "at_next_start": sorted(outlook.at_next_start),
        "after_reprovision": sorted(outlook.record.outdated),
        "waiting": outlook.record.lacking,
    }


def delivery_of(vm: Vm) -> str:
    if not vm.has_cloud_init:
        return "none"
    return "iso" if own_iso(vm) else "snippet" if own_snippets(vm) else "proxmox"
