"""Handing a disk to another VM, which renames its volume and copies nothing."""

from dataclasses import replace

from . import disks
from .devices import Drive
from .errors import ApiError, bad_parameters
from .request import Request
from .schema.formats import split_list
from .schema.validation import parse
from .vm import Vm
from .workers import Worker, spawn

_CAN_RENAME = ("btrfs", "cifs", "dir", "lvm", "lvmthin", "nfs", "rbd", "zfspool")


def reassign(request: Request) -> str:
    state, vmid, slot = request.state, request.vmid, request.params["disk"]
    target_id, target_slot = int(request.params["target-vmid"]), request.params.get("target-disk", slot)
    if "storage" in request.params:
        raise bad_parameters(
            dict.fromkeys(("storage", "target-vmid"), "either set 'storage' or 'target-vmid', but not both")
        )
    request.require(f"/vms/{target_id}", "VM.Config.Disk")
    if target_id == vmid:
        raise bad_parameters({"target-vmid": "must be different than source VMID to reassign disk"})

    def work(worker: Worker) -> None:
        with state.file_lock(request.node, vmid), state.file_lock(request.node, target_id):
            source, target, drive = _checked(request, target_id, target_slot)
            worker.labour()
            volid = _rename(request, drive, target_id)
            if slot in (order := split_list(parse("boot", source.config.get("boot", "")).get("order", ""))):
                rest = ";".join(each for each in order if each != slot)
                source.config["boot"] = f"order={rest}" if rest else " "
            del source.config[slot]
            target.config[target_slot] = volid if target_slot.startswith("unused") else str(replace(drive, file=volid))

    request.require(f"/storage/{_checked(request, target_id, target_slot)[2].storage}", "Datastore.AllocateSpace")
    return spawn(request, "qmmove", work, f"{vmid}-{slot}>{target_id}-{target_slot}")


def _checked(request: Request, target_id: int, target_slot: str) -> tuple[Vm, Vm, Drive]:
    state, slot = request.state, request.params["disk"]
    for vmid, what in ((request.vmid, "VM"), (target_id, "target VM")):
        if vmid not in state.vms:
            raise ApiError(f"could not find {what} {vmid}")
    source, target = state.vms[request.vmid], state.vms[target_id]
    if source.node != target.node:
        raise ApiError(f"Both VMs need to be on the same node ({source.node} != {target.node})")
    for vm, digest in ((request.vm(), "digest"), (target, "target-digest")):
        vm.check_lock()
        if vm.is_template:
            raise ApiError("Can't move disks from or to template VMs")
        if request.params.get(digest, vm.digest) != vm.digest:
            raise ApiError(f"VM {vm.vmid}: detected modified configuration - file changed by other user? Try again.")
    if slot not in source.config:
        raise ApiError(f"Disk '{slot}' for VM '{source.vmid}' does not exist")
    if target_slot in target.config:
        raise ApiError(f"Target disk key '{target_slot}' is already in use for VM '{target_id}'")
    drive = Drive.parse(slot, source.config[slot])
    if drive.is_removable:
        raise ApiError("CD drive contents can't be moved to another VM")
    if disks.is_in_snapshot(source, drive):
        raise ApiError("Can't move disk used by a snapshot to another VM")
    if drive.storage is None or state.storages[drive.storage].type not in _CAN_RENAME:
        raise ApiError("Storage does not support moving of this disk to another VM")
    if source.running and not slot.startswith("unused"):
        raise ApiError("Cannot move disk to another VM while the source VM is running - detach first")
    return source, target, drive


def _rename(request: Request, drive: Drive, vmid: int) -> str:
    """A linked clone's name keeps its base."""
    storages, storage = request.state.storages, str(drive.storage)
    base = "/".join(drive.file.split("/")[: -2 if storages[storage].path else -1])
    volume = storages.volumes(request.node, storage).pop(drive.file)
    return storages.allocate(request.node, storage, vmid, volume, base=base if "base-" in base else None)
