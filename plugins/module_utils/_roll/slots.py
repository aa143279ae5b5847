"""Which drives a rebuild replaces, and the VMs that it refuses. Pure."""

from __future__ import annotations

from .._core.errors import Failure
from .._core.options import Params
from .._pve.guest.model import Vm
from .._pve.guest.values import is_on, split_list
from .._pve.guest.volumes import belongs_to
from .._vm.power import refuse_hibernated

# Their keys and boot entries belong to the system on the boot disk.
FIRMWARE = ("efidisk0", "tpmstate0")


def bootable(vm: Vm) -> list[str]:
    """The disks that the VM may boot from, in its order."""
    disks = [slot for slot, drive in vm.drives.items() if drive.holds_data and slot not in FIRMWARE]
    order = split_list(vm.fields("boot").get("order") or vm.config.get("bootdisk", ""))
    return [slot for slot in order if slot in disks] if order else disks


def replaced_slots(vm: Vm, template: Vm) -> dict[str, str]:
    """For each slot of the VM, the boot disk's first, the slot of a clone that has its successor."""
    ours, theirs = bootable(vm), bootable(template)
    if not theirs:
        raise Failure("boot_disk_unclear", f"{template} has no disk to boot from.", fix="Give clone another template.")
    # Firmware passes over a disk without a system, so the first of several may well hold data.
    if not ours or (len(ours) > 1 and ours[0] != theirs[0]):
        raise Failure(
            "boot_disk_unclear",
            f"{vm} may boot from {' or '.join(ours) or 'no disk'}, so a rebuild cannot tell which disk to replace.",
            fix="Give it a boot_order that names only that disk, and run drawbridge.proxmox.up.",
        )
    return {ours[0]: theirs[0], **{slot: slot for slot in FIRMWARE if slot in vm.config or slot in template.config}}


def refuse_unfit(params: Params, vm: Vm, slots: list[str]) -> None:
    if vm.flag("protection") or params["protection"] or is_on(str((params["config"] or {}).get("protection"))):
        fix = "Declare protection: false and run drawbridge.proxmox.up, or leave the host out with --limit."
        raise Failure("vm_protected", f"{vm} is protected, so its boot disk is not replaced.", fix=fix)
    if vm.hibernated:
        raise refuse_hibernated(vm)
    for slot in (slot for slot in slots if slot in vm.volumes):
        if not belongs_to(vm.volumes[slot], vm.vmid):
            raise Failure(
                "disk_not_owned",
                f"{vm.volumes[slot]} in {slot} does not belong to {vm}, so a rebuild could not put it aside.",
                fix="Move the disk to a storage of the VM's first, or leave the host out with --limit.",
            )
        if vm.as_running().volumes.get(slot) != vm.volumes[slot] or slot not in vm.config:
            cause = f"Another disk in {slot} of {vm} waits for a restart."
            raise Failure("restart_needed", cause, fix="Run drawbridge.proxmox.restart first.")


def refuse_other_kind(params: Params, vm: Vm, template: Vm) -> None:
    """A rebuild changes no hardware that is not declared, so the new system has to boot on the old."""
    bios = template.config.get("bios", "seabios")
    if not (params["firmware"] or "bios" in (params["config"] or {})) and vm.config.get("bios", "seabios") != bios:
        cause, fix = f"{template} boots with {bios}, and {vm} does not.", f"Declare firmware: {bios}."
        raise Failure("template_unfit", cause, fix=fix)
    if template.windows != vm.windows:
        cause = f"Only one of {vm} and {template} is Windows."
        raise Failure("template_unfit", cause, fix="Check clone. For another system, remove the VM and make a new one.")
    clock = template.config.get("localtime", "1")
    if vm.windows and "localtime" not in (params["config"] or {}) and vm.config.get("localtime", "1") != clock:
        cause = f"The clock of {template} runs in {'UTC' if clock == '0' else 'local time'}, and that of {vm} does not."
        raise Failure("template_unfit", cause, fix=f"Declare config: {{localtime: {clock}}}.")
