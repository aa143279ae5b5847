"""What ties a VM to its node. A migration and a failover stumble over much the same things. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from .._pve.cluster import Storage
from .._pve.guest.model import Vm

DEVICE = re.compile(r"(usb|hostpci|serial|parallel)\d+|ivshmem")
SHUT_DOWN = "Shut it down for the move, with state: restarted once."


@dataclass(frozen=True)
class Obstacle:
    cause: str  # a clause, without its full stop
    fix: str


def worded(obstacles: Iterable[Obstacle]) -> tuple[str, str]:
    """All the causes in one sentence, and each fix once."""
    found = list(dict.fromkeys(obstacles))
    return "; ".join(each.cause for each in found), " ".join(dict.fromkeys(each.fix for each in found))


def is_local(volume: str, storages: Mapping[str, Storage]) -> bool:
    """A storage that the token cannot see may be shared."""
    storage = storages.get(volume.partition(":")[0])
    return storage is not None and not storage.shared


def mapped_slots(vm: Vm) -> list[str]:
    slots = (key for key in sorted(vm.config) if key.startswith(("usb", "hostpci")) and "mapping" in vm.fields(key))
    return [*slots, *(key for key in sorted(vm.config) if key.startswith("virtiofs"))]


def local_hardware(vm: Vm, storages: Mapping[str, Storage]) -> Iterator[Obstacle]:
    """Devices, paths and media that only the VM's node has."""
    mapped = mapped_slots(vm)
    for key in filter(DEVICE.fullmatch, sorted(vm.config)):
        is_virtual = vm.config[key] == "socket" or (
            key.startswith("usb") and vm.fields(key).get("host", "").lower() == "spice"
        )
        if key not in mapped and not is_virtual:
            fix = f"List {key} in unset, or replace it by a resource mapping that the other nodes have too."
            yield Obstacle(f"{key} is a device of its node", fix)
    for slot, drive in vm.drives.items():
        if drive.volume.startswith("/") and vm.fields(slot).get("shared") != "1":
            fix = f"Detach {slot}, or add shared=1 to it if every node has that path."
            yield Obstacle(f"{slot} is the path {drive.volume}", fix)
        elif drive.cdrom and not drive.seeds_guest and (drive.volume == "cdrom" or is_local(drive.volume, storages)):
            fix = f"Eject it with {{slot: {slot}, iso: none}} in disks, or use an ISO on a shared storage."
            yield Obstacle(f"{slot} holds the local medium {drive.volume}", fix)
