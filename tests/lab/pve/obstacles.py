"""What keeps a VM on its node: its devices, and the volumes on that node's own storages."""

import re
from dataclasses import dataclass, field

from . import disks
from .devices import Drive, drives
from .errors import ApiError
from .schema.validation import parse
from .state import State
from .vm import Vm

_DEVICE = re.compile(r"(usb|hostpci|serial|parallel)\d+|ivshmem")


@dataclass
class LocalVolume:
    drive: Drive
    is_attached: bool = False
    snapshots: list[str] = field(default_factory=list)


def mapped_devices(vm: Vm) -> dict[str, str]:
    """Return the name of each slot's mapping."""
    fields = {key: parse(key, value) for key, value in vm.config.items() if key.startswith(("usb", "hostpci"))}
    return {key: device["mapping"] for key, device in sorted(fields.items()) if "mapping" in device}


def local_devices(vm: Vm) -> list[str]:
    """A mapped USB device is always among them, and a mapped PCI device while the VM runs."""
    at_rest = [] if vm.running else [key for key in mapped_devices(vm) if key.startswith("hostpci")]
    keys = (key for key in sorted(vm.config) if _DEVICE.fullmatch(key) and key not in at_rest)
    return [key for key in keys if not re.match(r"socket$|(host=)?spice", vm.config[key])]


def missing_mappings(state: State, vm: Vm, node: str) -> list[str]:
    return [key for key, name in mapped_devices(vm).items() if node not in state.mapped_on.get(name, state.nodes)]


def local_volumes(state: State, vm: Vm) -> dict[str, LocalVolume]:
    """Return those of the config, of what is pending and of the snapshots, by volume id."""
    found = {drive.file: LocalVolume(drive) for drive in disks.all_drives(vm)}
    for drive in vm.drives().values():
        found[drive.file].is_attached = True
    for name, section in vm.snapshots.items():
        for drive in drives(section).values():
            found.setdefault(drive.file, LocalVolume(drive)).snapshots.append(name)
    return {volid: each for volid, each in found.items() if _is_local(state, each.drive)}


def _is_local(state: State, drive: Drive) -> bool:
    if drive.storage:
        return not state.storages[drive.storage].shared
    return drive.file != "none" and drive.options.get("shared") != "1"


def refusal(state: State, vm: Vm, volume: LocalVolume, *, replicated: bool) -> str | None:
    drive = volume.drive
    if not drive.storage:
        return "can't migrate local cdrom drive" if drive.file == "cdrom" else "local file/device"
    if drive.is_cdrom:
        return "local cdrom image" if drive.is_removable else None
    name = state.storages.parse(drive.file)
    if name.owner != vm.vmid:
        return f"owned by other VM (owner = VM {name.owner})"
    if volume.snapshots and vm.running and not (replicated and name.storage.type == "zfspool"):
        return "online storage migration not possible if non-replicated snapshot exists"
    if volume.snapshots and name.storage.type not in ("zfspool", "btrfs") and not drive.file.endswith(".qcow2"):
        return "non-migratable snapshot exists"
    return "referenced by linked clone(s)" if state.storages.has_linked_clones(vm.node, drive.file) else None


def check_kind(state: State, drive: Drive) -> None:
    kind = state.storages.parse(drive.file).storage.type
    if kind not in ("dir", "btrfs", "zfspool", "lvmthin", "lvm"):
        raise ApiError(f"can't migrate '{drive.file}' - storage type '{kind}' not supported")
    if base := re.search(r"(base-\d+-[^/]+)/", drive.file):
        raise ApiError(f"can't migrate '{drive.file}' as it's a clone of '{base[1]}'")


def check_stream(state: State, vm: Vm, drive: Drive, storage: str) -> None:
    """What QEMU does not mirror goes as a stream, in a format that both storages must know."""
    source, target = state.storages[str(drive.storage)], state.storages[storage]
    format = state.storages.volume(vm.node, drive.file).format
    if format != "raw" and target.path is None:
        reason = f"unsupported format '{format}' for storage type {target.type}"
    elif (source.type == "zfspool") != (target.type == "zfspool"):
        reason = f"cannot migrate from storage type '{source.type}' to '{target.type}'"
    else:
        return
    raise ApiError(f"storage migration for '{drive.file}' to storage '{storage}' failed - {reason}")
