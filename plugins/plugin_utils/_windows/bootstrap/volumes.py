"""Steps for the guest's volumes. A data disk is found by its serial, never by its number. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ....module_utils._core.errors import Failure
from ....module_utils._core.properties import GIB, MIB
from .actual import SetupStep
from .data_disks import DataDisk
from .storage import LOCKED, MBR_LIMIT, GuestDisk, GuestStorage, Partition
from .wanted import Wanted

DISK_ACTIONS = ("move_cd", "online", "format", "letter", "label", "extend")
# Windows leaves a little of every disk unused, and refuses to extend by less than 1 MiB.
_WORTH_EXTENDING = 16 * MIB
_CAN_GROW = ("NTFS", "ReFS")
_LETTERS_FOR_CDS = "ZYXWVUTSRQPONMLKJIHGFED"


@dataclass(frozen=True)
class _Match:
    wanted: DataDisk
    disk: GuestDisk
    partition: Partition | None  # None on a blank disk

    @property
    def arguments(self) -> dict[str, object]:
        return {"serial": self.disk.serial, "offset": self.partition.offset if self.partition else 0}


def plan_volumes(wanted: Wanted, storage: GuestStorage, serials: Mapping[str, str]) -> list[SetupStep]:
    matches = _matches(wanted, storage, serials)
    steps = list(_free_letters(wanted, storage, matches))
    # All come online before any gets its letter, since each takes the first that is free.
    steps += [_online(match) for match in matches if not match.disk.usable]
    for match in matches:
        steps += _data_volume(match, [each.disk.serial for each in matches])
    for name, disk, partition in _extensible(wanted, storage, matches):
        if partition.file_system in _CAN_GROW and disk.room_behind(partition) >= _WORTH_EXTENDING:
            arguments = {"serial": "" if partition.boot else disk.serial, "offset": partition.offset}
            change = (f"size of {name}", _gib(partition.size) if partition.size else "", "as its disk allows")
            steps.append(SetupStep(f"extend {name} into the free space of its disk", "extend", arguments, change))
    return steps


def volume_notices(wanted: Wanted, storage: GuestStorage, serials: Mapping[str, str]) -> Iterator[str]:
    if storage.fault:
        yield f"C: of {wanted.name} is not extended, since the disks could not be read: {storage.fault}."
    for each in (each for each in wanted.disks if each.slot not in serials):
        yield (
            f"{each.letter}: of {wanted.name} is left alone for now, since Windows sees {each.slot} with its serial "
            "only after a restart. Run drawbridge.proxmox.restart, then up."
        )
    for name, disk, partition in _extensible(wanted, storage, _matches(wanted, storage, serials)):
        if reason := _hindrance(disk, partition):
            yield f"{name} of {wanted.name} cannot use all of its disk: {reason}. See docs/how-to/windows-disks.md."


def _hindrance(disk: GuestDisk, partition: Partition) -> str | None:
    if disk.size - disk.partitions[-1].end < _WORTH_EXTENDING:
        return None
    for behind in (each for each in disk.partitions if each.offset > partition.offset):
        what = "the recovery partition" if behind.kind == "recovery" else "another partition"
        return f"{what} (number {behind.number}, {_gib(behind.size)}) lies behind it, and is left alone"
    if partition.file_system not in _CAN_GROW:
        return "it is locked" if partition.file_system == LOCKED else f"{partition.file_system} cannot be extended"
    return "MBR ends at 2 TiB" if disk.style == "MBR" and disk.size > MBR_LIMIT else None


def _matches(wanted: Wanted, storage: GuestStorage, serials: Mapping[str, str]) -> list[_Match]:
    disks = [(each, _disk(each, storage, serials)) for each in wanted.disks if each.slot in serials]
    return [_Match(each, disk, _partition(each, disk) if disk.blank is False else None) for each, disk in disks]


def _disk(wanted: DataDisk, storage: GuestStorage, serials: Mapping[str, str]) -> GuestDisk:
    slot, serial = wanted.slot, serials[wanted.slot]
    if not (found := storage.with_serial(serial)):
        seen = ", ".join(sorted(disk.serial or "one without" for disk in storage.disks))
        raise Failure(
            "windows_disk_missing",
            f"Windows has no disk with the serial of {slot}, {serial}. It has: {seen}.",
            fix="If the serial was set by hand while the VM ran, stop and start the VM in Proxmox VE. Otherwise "
            "install the VirtIO driver vioscsi or viostor in the template. A dynamic or pooled disk is not listed.",
        )
    if len(found) > 1 or [each.lower() for each in serials.values()].count(serial.lower()) > 1:
        cause = f"More than one disk has the serial of {slot}, {serial}."
        raise Failure("windows_disk_unclear", cause, fix="Give each its own serial, and restart the VM.")
    if found[0].system:
        raise Failure(
            "windows_disk_unclear",
            f"windows_bootstrap_disks names {slot}, which Windows runs or boots from.",
            fix="List only data disks. C: follows its disk without an entry.",
        )
    return found[0]


def _partition(wanted: DataDisk, disk: GuestDisk) -> Partition:
    """The one that the entry is about: the only one, or else the one with its label.

    A letter would not tell: a new system hands those out as it finds the volumes.
    """
    volumes = [each for each in disk.partitions if each.kind == "data" and each.file_system]
    if not volumes:
        raise Failure(
            "windows_disk_not_blank",
            f"{wanted.slot} holds data, but no file system that Windows knows, so it is not formatted.",
            fix="Check that it is the right disk. If nothing on it is needed, format it in the guest and run again.",
        )
    labelled = [each for each in volumes if wanted.label and each.label == wanted.label]
    found = next((each[0] for each in (volumes, labelled) if len(each) == 1), None)
    if found is None and not disk.usable:
        return Partition(0, 0, 0)  # Labels show once it is online.
    if found is None:
        raise Failure(
            "windows_disk_unclear",
            f"{wanted.slot} has {len(volumes)} volumes, and no label says which is {wanted.letter}:.",
            fix="Give that one a label of its own in the guest, and declare it.",
        )
    if wanted.file_system and found.file_system not in (wanted.file_system, LOCKED):
        raise Failure(
            "windows_disk_not_blank",
            f"{wanted.slot} holds {found.file_system}, so it is not formatted as {wanted.file_system}.",
            fix="Leave file_system out to use it as it is. If nothing on it is needed, format it in the guest.",
        )
    return found


def _free_letters(wanted: Wanted, storage: GuestStorage, matches: Sequence[_Match]) -> Iterator[SetupStep]:
    """Only a CD drive makes way, or a declared volume that is to have another letter."""
    ours = {each.letter for match in matches for each in _movable(match)}
    taken = storage.letters | {each.letter for each in wanted.disks}
    free = (letter for letter in _LETTERS_FOR_CDS if letter not in taken)
    for each in (match.wanted for match in matches if match.wanted.letter in storage.letters - ours):
        if each.letter not in storage.cd_letters or not (to := next(free, None)):
            raise Failure(
                "windows_letter_taken",
                f"{each.slot} is to be {each.letter}:, which another volume has.",
                fix="Declare another letter, or list that volume's disk too, with a letter of its own.",
            )
        change = (f"CD drive {each.letter}:", f"{each.letter}:", f"{to}:")
        arguments = {"from": each.letter, "to": to}
        yield SetupStep(f"move the CD drive from {each.letter}: to {to}:", "move_cd", arguments, change)


def _movable(match: _Match) -> Sequence[Partition]:
    return [match.partition] if match.partition else match.disk.partitions


def _online(match: _Match) -> SetupStep:
    slot = match.wanted.slot
    change = (f"disk {slot}", "offline or read-only", "online")
    return SetupStep(f"bring {slot} online", "online", {"serial": match.disk.serial}, change)


def _data_volume(match: _Match, declared: Sequence[str]) -> Iterator[SetupStep]:
    wanted, partition = match.wanted, match.partition
    slot, name = wanted.slot, f"{wanted.letter}:"
    if partition is None:
        file_system = wanted.file_system or "NTFS"
        summary = f"format {slot} as {file_system}{', if it is blank' * (match.disk.blank is None)}"
        arguments = {**match.arguments, "file_system": file_system, "label": wanted.label or ""}
        after = f"{file_system}, labelled {wanted.label}" if wanted.label else file_system
        yield SetupStep(summary, "format", arguments, (f"content of {slot}", "blank", after))
    elif not partition.file_system:
        return
    letter = next((each.letter for each in _movable(match) if each.letter), "")
    if letter != wanted.letter:
        arguments = {**match.arguments, "letter": wanted.letter, "declared": declared}
        change = (f"letter of {slot}", letter and f"{letter}:", name)
        yield SetupStep(f"give {slot} the letter {name}", "letter", arguments, change)
    if partition and partition.file_system != LOCKED and wanted.label not in (None, partition.label):
        summary = f"label {name} {wanted.label}" if wanted.label else f"remove the label of {name}"
        change = (f"label of {name}", partition.label or "", wanted.label or "none")
        yield SetupStep(summary, "label", {**match.arguments, "label": wanted.label}, change)


def _extensible(
    wanted: Wanted, storage: GuestStorage, matches: Sequence[_Match]
) -> Iterator[tuple[str, GuestDisk, Partition]]:
    if not wanted.extend:
        return
    for disk in storage.disks:
        yield from ((f"{each.letter}:", disk, each) for each in disk.partitions if each.boot)
    for match in matches:
        if match.partition and match.partition.file_system:
            yield f"{match.wanted.letter}:", match.disk, match.partition


def _gib(size: int) -> str:
    return f"{size / GIB:.1f}".removesuffix(".0") + " GiB"
