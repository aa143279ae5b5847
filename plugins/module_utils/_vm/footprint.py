"""What a VM will need of any node that it is on, and what ties it to the one that it has. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress

from .._core.errors import Failure
from .._core.options import Params
from .._core.properties import MIB, format_size
from .._pve.cluster import Storage
from .._pve.guest.model import Vm
from .._pve.guest.values import value_of
from .._pve.guest.volumes import named_after
from .configure import gather_edits
from .disks import plan_disks
from .edits import outstanding
from .moving.storages import MIGRATE
from .obstacles import local_hardware, mapped_slots
from .settings import mebibytes
from .steps import GrowDisk, MoveDisk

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
    slots = (slot for slot in mapped_slots(vm) if "mapping" in vm.fields(slot))
    return [("usb" if slot.startswith("usb") else "pci", vm.fields(slot)["mapping"]) for slot in slots]


def borrowed_volumes(before: Vm, final: Vm) -> Iterator[str]:
    """The ISOs, images and disks that a node must have already, since no step brings them there."""
    had = {drive.volume for drive in before.drives.values()}
    for slot, drive in final.drives.items():
        if drive.storage and drive.volume not in had and (":iso/" in drive.volume or named_after(drive.volume)):
            yield drive.volume
        if not (source := final.fields(slot).get("import-from", "/")).startswith("/"):
            yield source


def tie_of(vm: Vm, final: Vm, storages: Mapping[str, Storage]) -> str | None:
    """Why Proxmox would not migrate it. A medium that `final` lacks is taken out first."""
    staying = {drive.volume for drive in final.drives.values()}
    ejects = {slot: None for slot, drive in vm.drives.items() if drive.cdrom and drive.volume not in staying}
    for obstacle in local_hardware(vm.with_config(ejects), storages):
        return obstacle.cause
    for home in (storages.get(drive.storage) for drive in vm.drives.values() if drive.holds_data):
        if home and not home.shared and home.type not in MIGRATE:
            return f"Proxmox VE sends no disk from {home.name}, which is of the type {home.type}"
    return None
