"""The steps of a roll, beside those of the module vm. One without a summary only keeps the record."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .._pve.guest.cloud_record import cloud_record
from .._pve.guest.model import Vm
from .._pve.guest.records import BOOT, CLOUD, ROLL, SOURCE
from .._vm.edits import Edit, Put, SetRecords
from .._vm.steps import Configure, VmStep
from .record import HARDWARE, Roll, Side


@dataclass(frozen=True)
class Keep(Configure):
    words: str = ""

    @property
    def summary(self) -> str:
        return self.words


@dataclass(frozen=True)
class Exchange(Keep):
    """One write puts a side in place. Proxmox keeps what it displaces as unused disks, and the boot order as it is."""

    expected: Mapping[str, tuple[str | None, ...]] = field(default_factory=dict)  # the volumes that a slot may hold


@dataclass(frozen=True)
class MakeDisks(VmStep):
    kind = "make_disks"
    slots: tuple[str, ...]
    template: str

    @property
    def summary(self) -> str:
        return f"make a new {', '.join(self.slots)} from {self.template}"


@dataclass(frozen=True)
class DropVolume(VmStep):
    """Only while it is detached."""

    kind = "destroy_disk"
    volume: str
    is_new: bool = False  # then it was never anyone's data, and may stay

    @property
    def summary(self) -> str:
        return f"destroy {self.volume}"


@dataclass(frozen=True)
class DropSpare(VmStep):
    kind = "destroy"
    vm: Vm

    @property
    def summary(self) -> str:
        return "destroy the spare VM of an unfinished rebuild"


def keep(roll: Roll | None, words: str = "") -> Keep:
    return Keep((SetRecords({ROLL: roll.as_fields() if roll else {}}),), {}, words)


def commit(roll: Roll, vm: Vm, words: str) -> Keep:
    """From here on the guest is the one on the new disk, which has set itself up from the drive as it is."""
    return Keep(
        (SetRecords({ROLL: roll.as_fields(), CLOUD: cloud_record(vm).on_a_new_disk(vm).as_fields()}),), {}, words
    )


def exchange(roll: Roll, side: Side, words: str) -> Exchange:
    slots = list(roll.new.drives)
    records = SetRecords({ROLL: roll.as_fields(), SOURCE: side.source, BOOT: side.boot})
    hardware = [Put(key, side.hardware.get(key)) for key in HARDWARE] if side is roll.old else []
    edits: tuple[Edit, ...] = (*(Put(slot, side.drives.get(slot)) for slot in slots), *hardware, records)
    expected = {slot: (roll.old.volumes.get(slot), roll.new.volumes[slot]) for slot in slots}
    return Exchange(edits, {}, words, expected)
