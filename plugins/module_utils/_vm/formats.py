"""The format of a new disk. Among files Proxmox makes it raw, and only qcow2 can be snapshotted there. Pure."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress

from .._core.errors import Failure
from .._core.options import Params
from .._pve.cluster import Storage
from .._pve.guest.model import Vm
from .disks import storage_for
from .moving.storages import HOLD_FILES

_FIRMWARE = {"efi_disk": "efidisk0", "tpm": "tpmstate0"}


def holds_files(name: str, storages: Mapping[str, Storage]) -> bool:
    return name in storages and storages[name].type in HOLD_FILES


def new_slots(params: Params, vm: Vm) -> list[str]:
    """Those that get a new volume whose format is not declared."""
    disks = (disk for disk in params["disks"] or () if disk["state"] == "present")
    slots = [disk["slot"] for disk in disks if not (disk["iso"] or disk["volume"] or disk["format"])]
    slots += [slot for option, slot in _FIRMWARE.items() if params[option] is not None]
    return [slot for slot in slots if slot not in vm.config and not vm.leaving(slot)]


def with_formats(params: Params, vm: Vm, storages: Mapping[str, Storage], *, for_tpm: bool) -> Params:
    """`for_tpm` says that the cluster can keep a TPM's state in qcow2."""
    new = new_slots(params, vm)

    def is_a_new_file(slot: str, disk: Params) -> bool:
        # The disk's own planner says what is wrong with its storage.
        with suppress(Failure):
            return slot in new and holds_files(storage_for(slot, disk, params, vm), storages)
        return False

    return _as_qcow2(params, is_a_new_file, for_tpm)


def with_formats_of_moves(params: Params, clone: Vm, storages: Mapping[str, Storage], *, for_tpm: bool) -> Params:
    """A new clone's disk that moves on to its own storage is a new disk there."""

    def becomes_a_file(slot: str, disk: Params) -> bool:
        drive = clone.drives.get(slot)
        moves = drive and drive.holds_data and drive.format == "raw" and disk["storage"] not in (None, drive.storage)
        return bool(moves) and not disk.get("format") and holds_files(disk["storage"], storages)

    return _as_qcow2(params, becomes_a_file, for_tpm)


def _as_qcow2(params: Params, wanted: Callable[[str, Params], bool], for_tpm: bool) -> Params:
    def filled(slot: str, disk: Params | None) -> Params | None:
        is_wanted = disk is not None and (for_tpm or slot != "tpmstate0") and wanted(slot, disk)
        return {**disk, "format": "qcow2"} if disk is not None and is_wanted else disk

    disks = params["disks"] and [filled(disk["slot"], disk) for disk in params["disks"]]
    return {**params, "disks": disks, **{option: filled(slot, params[option]) for option, slot in _FIRMWARE.items()}}


def format_of_copies(params: Params, source: Vm, storage: str | None, storages: Mapping[str, Storage]) -> str | None:
    """For a full clone, which takes one format for all its disks, or else keeps that of each."""
    if any(disk["format"] not in (None, "qcow2") for disk in params["disks"] or () if disk["slot"] in source.config):
        return None
    raw = (
        drive
        for slot, drive in source.drives.items()
        if drive.holds_data and drive.format == "raw" and slot != "tpmstate0"
    )
    return "qcow2" if any(holds_files(storage or drive.storage, storages) for drive in raw) else None
