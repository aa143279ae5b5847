"""The format of a new disk. Among files Proxmox makes it raw, and only qcow2 can be snapshotted there. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from .._core.errors import Failure
from .._core.options import Params
from .._pve.cluster import Storage
from .._pve.guest.model import Vm
from .disks import storage_for

_HOLD_FILES = ("dir", "nfs", "cifs", "glusterfs")
_FIRMWARE = {"efi_disk": "efidisk0", "tpm": "tpmstate0"}


def holds_files(name: str, storages: Mapping[str, Storage]) -> bool:
    return name in storages and storages[name].type in _HOLD_FILES


def new_slots(params: Params, vm: Vm) -> list[str]:
    """Those that get a new volume whose format is not declared."""
    disks = (disk for disk in params["disks"] or () if disk["state"] == "present")
    slots = [disk["slot"] for disk in disks if not (disk["iso"] or disk["volume"] or disk["format"])]
    slots += [slot for option, slot in _FIRMWARE.items() if params[option] is not None]
    return [slot for slot in slots if slot not in vm.config and not vm.leaving(slot)]


def with_formats(params: Params, vm: Vm, storages: Mapping[str, Storage], *, for_tpm: bool) -> Params:
    """`for_tpm` says that the cluster can keep a TPM's state in qcow2."""
    new = [slot for slot in new_slots(params, vm) if for_tpm or slot != "tpmstate0"]

    def filled(slot: str, disk: Params) -> Params:
        # The disk's own planner says what is wrong with its storage.
        with suppress(Failure):
            if slot in new and holds_files(storage_for(slot, disk, params, vm), storages):
                return {**disk, "format": "qcow2"}
        return disk

    disks = params["disks"] and [filled(disk["slot"], disk) for disk in params["disks"]]
    return {**params, "disks": disks, **{option: filled(slot, params[option]) for option, slot in _FIRMWARE.items()}}


def with_formats_of_moves(params: Params, clone: Vm, storages: Mapping[str, Storage]) -> Params:
    """A new clone's disk that moves on to its own storage is a new disk there."""

    def filled(disk: Params) -> Params:
        drive = clone.drives.get(disk["slot"])
        moves = drive and drive.holds_data and drive.format == "raw" and disk["storage"] not in (None, drive.storage)
        return (
            {**disk, "format": "qcow2"}
            if moves and not disk["format"] and holds_files(disk["storage"], storages)
            else disk
        )

    return {**params, "disks": params["disks"] and list(map(filled, params["disks"]))}


def format_of_copies(params: Params, source: Vm, storage: str | None, storages: Mapping[str, Storage]) -> str | None:
    """For a full clone, which takes one format for all its disks, or else keeps that of each."""
    if any(disk["format"] not in (None, "qcow2") for disk in params["disks"] or ()):
        return None
    raw = (
        drive
        for slot, drive in source.drives.items()
        if drive.holds_data and drive.format == "raw" and slot != "tpmstate0"
    )
    return "qcow2" if any(holds_files(storage or drive.storage, storages) for drive in raw) else None
