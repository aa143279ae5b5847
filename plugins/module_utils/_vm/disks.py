"""Disks and CD drives. A volume that holds data leaves its slot only when the user says so."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from .._core.errors import Failure, invalid_option
from .._core.options import Params
from .._core.properties import GIB, MIB, field_value, format_size, parse_size
from .._pve.guest.model import Drive, Vm, parse_drive
from .._pve.guest.values import DRIVE, fields_of
from .._pve.guest.volumes import belongs_to
from .device_options import DISK
from .edits import Edit, Merge, Put
from .field_checks import check_fields
from .serials import declared_serial
from .settings import by_slot, table_fields
from .steps import ROUNDING, DestroyDisk, GrowDisk, MoveDisk, VmStep

_SLOTS = {"scsi": 31, "virtio": 16, "sata": 6, "ide": 4, "unused": 256}
_ALLOCATION = re.compile(r"[^:/]+:(\d+(\.\d+)?|cloudinit)")
# What Proxmox records about a volume, as opposed to what the user chooses.
_VOLUME_FIELDS = ("file", "size", "format", "ms-cert", "efitype", "pre-enrolled-keys", "version")
_FIXED_WHEN_MADE = {"efitype": "2m", "pre-enrolled-keys": "0", "version": "v1.2"}  # with Proxmox's defaults


def disk_edits(params: Params, vm: Vm) -> Iterator[Edit]:
    for slot, disk in _wanted(params).items():
        if disk["state"] == "detached":
            yield Put(slot, None)
        elif disk["state"] == "present":
            yield _cd_drive(slot, disk, vm) if disk["iso"] else _disk(slot, disk, params, vm)
    efi, tpm = params["efi_disk"], params["tpm"]
    if efi is not None and "efidisk0" not in vm.config:
        fields = {"efitype": "4m", "pre-enrolled-keys": str(int(efi["pre_enrolled_keys"])), **_chosen_format(efi)}
        yield Merge("efidisk0", {}, if_new={"file": f"{storage_for('efi_disk', efi, params, vm)}:1", **fields})
    if tpm is not None and "tpmstate0" not in vm.config:
        fields = {"file": f"{storage_for('tpm', tpm, params, vm)}:1", "version": tpm["version"], **_chosen_format(tpm)}
        yield Merge("tpmstate0", {}, if_new=fields)
    for key, value in (params["config"] or {}).items():
        if DRIVE.fullmatch(key):
            yield _raw_drive(key, str(value), vm)


def plan_disks(params: Params, vm: Vm) -> Iterator[VmStep]:
    """What an edit cannot do. `vm` is the VM before its edits."""
    drives = _drives(vm)
    for slot, disk in _wanted(params).items():
        if disk["state"] == "destroyed":
            yield from _destroy(slot, disk, vm)
        elif disk["state"] == "present" and slot in drives and not disk["iso"]:
            # Move first: the old storage may have no room for the larger disk.
            yield from _move(slot, disk, drives[slot])
            yield from _grow(slot, disk, drives[slot])
        elif disk["state"] == "present" and (disk["import_from"] or disk["volume"]) and disk["size"] is not None:
            yield GrowDisk(slot, None, _size(disk))
    for slot, option in (("efidisk0", "efi_disk"), ("tpmstate0", "tpm")):
        if params[option] is not None and slot in drives:
            yield from _move(slot, params[option], drives[slot])
    for slot, storage in drive_storages(params, vm).items():
        yield from _move(slot, {"storage": storage}, drives[slot])
    for slot, value in (params["config"] or {}).items():
        if slot in drives and (raw := _as_disk(slot, str(value), drives[slot])):
            yield from _move(slot, raw, drives[slot])
            yield from _grow(slot, raw, drives[slot])


def drive_storages(params: Params, vm: Vm) -> dict[str, str]:
    """The declared storage of the cloud-init drive, by its slot. A seed ISO takes the place of that drive."""
    wanted = params["cloud_init"] or {}
    if not wanted.get("drive_storage") or wanted["delivery"] == "iso":
        return {}
    slots = [slot for slot, drive in vm.drives.items() if drive.cloud_init]
    for slot in (slot for slot in slots if slot in (params["config"] or ())):
        raise invalid_option(
            f"Both config.{slot} and drive_storage place the cloud-init drive.", fix="Keep one of them."
        )
    return dict.fromkeys(slots, field_value("drive_storage", wanted["drive_storage"]))


def refuse_doomed_disks(params: Params, vm: Vm, changes: Mapping[str, str | None]) -> None:
    """Proxmox uses the name of a destroyed volume again, so an entry that has done its work can meet a later disk.

    That can be told only while the disk is attached, and anyone may detach it before the next run.
    """
    for each in (vm, vm.with_config(changes)):
        for slot, entry, volume in doomed_when_detached(params, each):
            raise Failure(
                "disk_would_be_destroyed",
                f"{volume} is the disk in {slot} of {vm}, and disks has an entry that would destroy it as {entry} "
                "once it is detached. That entry may have been meant for an earlier disk of that name.",
                fix=f"To keep the data, take the entry for {entry} out. To delete it, give {slot} state: destroyed.",
            )


def doomed_when_detached(params: Params, vm: Vm) -> Iterator[tuple[str, str, str]]:
    """The slot of each attached volume that an entry for an unused slot names, then that slot, then the volume."""
    disks = _wanted(params)
    for entry, disk in disks.items():
        for slot, drive in _drives(vm).items() if entry.startswith("unused") else ():
            if drive.volume == disk["volume"] and disks.get(slot, {}).get("state") != "destroyed":
                yield slot, entry, drive.volume


def check_disks(params: Params) -> None:
    """As far as that needs no VM."""
    for disk in _wanted(params).values():
        if disk["state"] == "present" and disk["size"] is not None:
            _size(disk)
        declared_serial(disk)


def storage_for(what: str, disk: Params, params: Params, vm: Vm) -> str:
    """The disk's own storage, or else the task's, or else that of the VM's other disks."""
    named = [disk.get("storage"), params["storage"], *(each["storage"] for each in params["disks"] or ())]
    in_use = [drive.storage for drive in vm.drives.values() if drive.holds_data]
    storage = next(filter(None, (*named[:2], *in_use, *named[2:])), None)
    if storage is None:
        raise invalid_option(f"No storage is known for {what}.", fix="Give storage, such as local-lvm.")
    return field_value("storage", storage)


def _wanted(params: Params) -> dict[str, Params]:
    disks = by_slot("disks", params["disks"], _SLOTS)
    for slot, disk in disks.items():
        # Proxmox puts whatever is detached next in the lowest free unused slot, so the slot alone names no disk.
        if slot.startswith("unused") and not (disk["state"] == "destroyed" and disk["volume"]):
            raise invalid_option(
                f"{slot} can only be destroyed, and only with its volume named.",
                fix="Give volume, as qm config shows it. To attach that volume, give it for another slot.",
            )
    return disks


def _drives(vm: Vm) -> dict[str, Drive]:
    """With those whose removal is still pending."""
    return {**vm.as_running().drives, **vm.drives}


def _size(disk: Params) -> int:
    """In whole MiB."""
    return -(-_exact_size(disk) // MIB) * MIB


def _exact_size(disk: Params) -> int:
    return parse_size(f"size of {disk['slot']}", disk["size"], GIB)


def _disk(slot: str, disk: Params, params: Params, vm: Vm) -> Edit:
    fields = table_fields(DISK, disk)
    check_fields(slot, fields, vm)
    if disk["discard"] is not None:
        fields["discard"] = "on" if disk["discard"] else "ignore"
    if drive := _drives(vm).get(slot):
        if not drive.holds_data or disk["volume"] not in (None, drive.volume):
            raise _occupied(slot, vm)
        return Merge(slot, fields, if_new=vm.leaving(slot))
    if disk["volume"]:
        if disk["format"] not in (None, Drive(disk["volume"], None, cdrom=False).format):
            fix = "Attach it without format first."
            raise invalid_option(f"{disk['volume']} is not in the format {disk['format']}.", fix=fix)
        return Merge(slot, fields, if_new={"file": field_value("volume", disk["volume"])})
    storage = storage_for(slot, disk, params, vm)
    chosen = _chosen_format(disk)
    if disk["import_from"]:
        source = field_value("import_from", disk["import_from"])
        return Merge(slot, fields, if_new={"file": f"{storage}:0", "import-from": source, **chosen})
    if disk["size"] is None:
        raise invalid_option(
            f"{vm.name} has no disk {slot}, and a new one needs a size.", fix="Give size or import_from.", about=(slot,)
        )
    gib = f"{_size(disk) / GIB:.10f}".rstrip("0").rstrip(".")
    return Merge(slot, fields, if_new={"file": f"{storage}:{gib}", **chosen})


def _chosen_format(disk: Params) -> dict[str, str]:
    return {"format": disk["format"]} if disk.get("format") else {}


def _cd_drive(slot: str, disk: Params, vm: Vm) -> Edit:
    if disk["size"] is not None or disk["import_from"] or disk["storage"] or disk["format"]:
        raise invalid_option(
            f"{slot} has an iso, so it takes no size, storage, format or import_from.", fix="Remove them."
        )
    drive = _drives(vm).get(slot)
    if drive and (drive.holds_data or drive.seeds_guest):
        raise _occupied(slot, vm)
    iso = disk["iso"].strip()
    if re.search(r"[,=\n]", iso):
        raise invalid_option(f"iso cannot be {iso!r}.", fix="Give one volume, such as local:iso/debian.iso.")
    old_size = {} if drive and drive.volume == iso else {"size": None}
    return Merge(slot, {"file": iso, "media": "cdrom", **old_size})


def _raw_drive(slot: str, value: str, vm: Vm) -> Edit:
    fields = fields_of(slot, value)
    wanted, actual = parse_drive(slot, value), _drives(vm).get(slot)
    if actual is None:
        return Merge(slot, {}, if_new=fields)
    # Sent again, `local-lvm:32` would put a new, empty disk in the slot.
    allocates = _ALLOCATION.fullmatch(wanted.volume) and wanted.cloud_init == actual.cloud_init
    if (allocates and (actual.holds_data or actual.cloud_init)) or wanted.volume == actual.volume:
        _refuse_other_kind(slot, fields, vm)
        chosen = {name: text for name, text in fields.items() if name not in (*_VOLUME_FIELDS, "import-from")}
        return Merge(slot, chosen, if_new=vm.leaving(slot), keep=(*_VOLUME_FIELDS, "media"))
    if actual.holds_data:
        raise _occupied(slot, vm)
    return Put(slot, value)


def _refuse_other_kind(slot: str, wanted: Mapping[str, str], vm: Vm) -> None:
    actual = {**_FIXED_WHEN_MADE, **vm.fields(slot)}
    for name in (name for name in _FIXED_WHEN_MADE if wanted.get(name, actual[name]) != actual[name]):
        raise invalid_option(
            f"{slot} of {vm.name} was made with {name}={actual[name]}, which cannot be changed to {wanted[name]}.",
            fix=f"Give {name}={actual[name]}, or remove {slot} and its data, so that it is made anew.",
        )


def _occupied(slot: str, vm: Vm) -> Failure:
    drive = _drives(vm)[slot]
    what = "the cloud-init drive" if drive.seeds_guest else "a CD drive" if drive.cdrom else f"the disk {drive.volume}"
    return Failure(
        "disk_slot_occupied",
        f"{slot} of {vm.name} holds {what}.",
        fix="Use another slot, or detach it first.",
        about=(slot,),
    )


def _as_disk(slot: str, value: str, actual: Drive) -> Params | None:
    """The storage, size and format in a raw value, as an entry of `disks` would give them."""
    wanted = parse_drive(slot, value)
    allocation = _ALLOCATION.fullmatch(wanted.volume)
    if not (actual.holds_data or actual.cloud_init) or not (allocation or wanted.volume == actual.volume):
        return None
    # The number means nothing for an imported disk, and for those of UEFI and the TPM.
    sized = actual.holds_data and not slot.startswith(("efidisk", "tpmstate"))
    gib = float(allocation[1]) if allocation and not wanted.cloud_init else (wanted.size or 0) / GIB
    size = f"{gib:.10f}" if sized and gib else None
    kind = fields_of(slot, value).get("format") if actual.holds_data else None
    return {"slot": slot, "storage": wanted.storage, "size": size, "format": kind}


def _destroy(slot: str, disk: Params, vm: Vm) -> Iterator[VmStep]:
    # A stopped VM has a pending removal only where Proxmox failed at it.
    volume = vm.fields(slot)["file"] if slot in vm.config else None if vm.running else vm.volumes.get(slot)
    if volume is None or disk["volume"] not in (None, volume):
        return
    if slot in vm.volumes and not belongs_to(volume, vm.vmid):
        how = f"qm set {vm.vmid} --delete {slot}" if slot.startswith("unused") else "state: detached"
        raise Failure(
            "disk_not_owned",
            f"{volume} in {slot} does not belong to {vm}, so Proxmox VE would only take it out, and keep its data.",
            fix=f"Take it out with {how}. Then destroy it through the VM whose id is in its name, or with pvesm free.",
        )
    yield DestroyDisk(slot, volume)


def _move(slot: str, disk: Params, actual: Drive) -> Iterator[VmStep]:
    storage, wanted = disk["storage"] or actual.storage, disk.get("format") or actual.format
    if (storage, wanted) != (actual.storage, actual.format):
        yield MoveDisk(slot, actual.volume, storage, (actual.format, wanted) if disk.get("format") else None)


def _grow(slot: str, disk: Params, actual: Drive) -> Iterator[VmStep]:
    if disk["size"] is None:
        return
    size = _size(disk)
    if actual.size is None or _exact_size(disk) > actual.size:
        yield GrowDisk(slot, actual.size, size)
    elif actual.size - size >= ROUNDING:
        raise would_shrink(slot, actual.size, size)


def would_shrink(slot: str, actual: int, wanted: int) -> Failure:
    return Failure(
        "disk_would_shrink",
        f"Disk {slot} holds {format_size(actual)}, and Proxmox VE cannot shrink it to {format_size(wanted)}.",
        fix=f"Set its size to {format_size(actual)} or more, or start from a smaller template or image.",
        about=(slot, "size"),
    )
