"""Which slots suit the cloud-init drive, or the seed ISO in its place.

On q35 the IDE slots are AHCI, which many cloud kernels lack. Under UEFI, guests are known to miss an IDE drive too.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._core.options import Params
from .._pve.guest.model import Vm
from .edits import Edit, Put

# ide0 and ide2 are the two that a q35 machine has had for longest.
_ATA_SLOTS = ("ide2", "ide0", "sata5", "sata4", "sata3")
# From the top, since disks are numbered from the bottom.
_SCSI_SLOTS = tuple(f"scsi{index}" for index in range(30, 25, -1))
# Proxmox starts no VM of such a machine version that has a later slot.
_BEFORE_4_2 = re.compile(r"-([0-3]\.\d+|4\.[01])\b")
_SCSI_SLOTS_BEFORE_4_2 = tuple(f"scsi{index}" for index in range(13, 8, -1))
_IN_CLOUD_KERNELS = ("virtio-scsi-single", "virtio-scsi-pci", "pvscsi")


def suitable_slots(params: Params, vm: Vm) -> tuple[str, ...]:
    """Best first."""
    if not belongs_on_scsi(vm):
        return _ATA_SLOTS
    # Proxmox refuses a boot order with a slot that holds nothing.
    awaited = [slot for slot in asked_boot_order(params) if slot in _ATA_SLOTS and slot not in vm.config]
    is_old = _BEFORE_4_2.search(vm.fields("machine").get("type", ""))
    return (*awaited, *(_SCSI_SLOTS_BEFORE_4_2 if is_old else _SCSI_SLOTS))


def belongs_on_scsi(vm: Vm) -> bool:
    return _misses_ata(vm) and _sees_scsi(vm)


def controller_edits(params: Params, vm: Vm) -> Iterator[Edit]:
    """For a new VM. Proxmox's default is LSI, which cloud kernels lack too. It gives way only if nothing is on it."""
    is_open = "scsihw" not in vm.config and "scsihw" not in (params["unset"] or ())
    if _misses_ata(vm) and is_open and not any(slot.startswith("scsi") for slot in vm.drives):
        yield Put("scsihw", "virtio-scsi-single")


def named_slots(params: Params) -> set[str]:
    return {*(disk["slot"] for disk in params["disks"] or ()), *(params["unset"] or ()), *(params["config"] or ())}


def asked_boot_order(params: Params) -> list[str]:
    raw = Vm(None, "", {"boot": str((params["config"] or {}).get("boot", ""))})
    return params["boot_order"] or raw.fields("boot").get("order", "").split(";")


def _misses_ata(vm: Vm) -> bool:
    # Windows has no VirtIO driver of its own.
    return not vm.windows and (vm.config.get("bios") == "ovmf" or "q35" in vm.fields("machine").get("type", ""))


def _sees_scsi(vm: Vm) -> bool:
    controller = vm.config.get("scsihw", "lsi")
    disks = [slot for slot, drive in vm.drives.items() if drive.holds_data and slot not in ("efidisk0", "tpmstate0")]
    boots_from_it = bool(disks) and all(slot.startswith("scsi") for slot in disks)
    return controller in _IN_CLOUD_KERNELS or (controller.startswith("lsi") and boots_from_it)
