"""What a VM will need of any node that it is on, and what ties it to the one that it has. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from .._core.errors import Failure
from .._core.options import Params
from .._core.properties import MIB, format_size
from .._pve.cluster import Storage
from .._pve.guest.model import Vm
from .._pve.guest.seed_names import is_seed
from .._pve.guest.values import value_of
from .._pve.guest.volumes import named_after
from .configure import gather_edits
from .disks import plan_disks
from .edits import outstanding
from .settings import mebibytes
from .steps import GrowDisk, MoveDisk

_DEVICE = re.compile(r"(hostpci|usb)\d+")
_PORT = re.compile(r"(serial|parallel)\d+")
_LINKED = re.compile(r"base-\d+-[^/]+/")
_DEFAULT_MEMORY = 512


def as_declared(params: Params, vm: Vm) -> Vm:
    """Its hardware after the task. Options that do not fit the VM are left to the plan, which says why."""
    with suppress(Failure):
        final = vm.with_config(outstanding(gather_edits({**params, "cloud_init": None}, vm), vm))
        for step in plan_disks(params, vm):
            if isinstance(step, (MoveDisk, GrowDisk)):
                edit = (
                    {"file": f"{step.storage}:new"} if isinstance(step, MoveDisk) else {"size": format_size(step.size)}
                )
                final = final.with_config({step.slot: value_of(step.slot, {**final.fields(step.slot), **edit})})
        return final
    return vm


def memory_of(params: Params, vm: Vm) -> int:
    """In bytes."""
    return mebibytes("memory", params["memory"] or vm.fields("memory").get("current", _DEFAULT_MEMORY)) * MIB


def mapped_devices(vm: Vm) -> list[tuple[str, str]]:
    """The kind and the name of each one's mapping."""
    named = ((slot, vm.fields(slot).get("mapping")) for slot in sorted(filter(_DEVICE.fullmatch, vm.config)))
    return [("usb" if slot.startswith("usb") else "pci", name) for slot, name in named if name]


def borrowed_volumes(before: Vm, final: Vm) -> Iterator[str]:
    """The ISOs, images and disks that a node must have already, since no step brings them there."""
    had = {drive.volume for drive in before.drives.values()}
    for slot, drive in final.drives.items():
        if drive.storage and drive.volume not in had and (":iso/" in drive.volume or named_after(drive.volume)):
            yield drive.volume
        if not (source := final.fields(slot).get("import-from", "/")).startswith("/"):
            yield source


def ties(vm: Vm, final: Vm, storages: Mapping[str, Storage]) -> Iterator[str]:
    """What Proxmox migrates no VM with. An ISO that `final` lacks is taken out first."""
    staying = {drive.volume for drive in final.drives.values()}
    for slot, drive in vm.drives.items():
        is_local = drive.storage in storages and not storages[drive.storage].shared
        if drive.volume.startswith("/") and vm.fields(slot).get("shared") != "1":
            yield f"the node's device {drive.volume}"
        elif is_local and ":iso/" in drive.volume and drive.volume in staying and not is_seed(drive.volume):
            yield f"the local ISO {drive.volume}"
        elif is_local and _LINKED.search(drive.volume):
            yield f"a linked disk on {drive.storage}"
    for slot, value in sorted(vm.config.items()):
        is_device = _DEVICE.fullmatch(slot) and vm.fields(slot).get("host", "spice").lower() != "spice"
        if is_device or (_PORT.fullmatch(slot) and value != "socket"):
            yield f"the node's device in {slot}"
