"""Snapshots. They hold a VM's config and its guest's files. Saved RAM boots anew."""

import time
import uuid
from dataclasses import replace
from typing import Any

from ...machine import Snapshotting
from .. import ha, qemu
from ..devices import drives
from ..errors import ApiError
from ..request import Request
from ..routes import VM, on_vm, route
from ..schema.fields import FLAG, SNAPSHOT, choice, required, text
from ..schema.vm_keys import family
from ..state import State
from ..storage import Volume
from ..vm import Vm, as_shown, as_stored, memory_mib
from ..workers import Worker, spawn
from . import power
from .listings import shuffled

Section = dict[str, str]

_ONE = f"{VM}/snapshot/{{snapname}}"
_NAME = {"snapname": required(SNAPSHOT)}
_FEATURE = {"feature": required(choice("snapshot clone copy")), "snapname": SNAPSHOT}
_NOT_COPIED = ("snapstate", "snaptime", "vmstate", "lock", "description", "unused[n]")


def _section(vm: Vm, name: str) -> Section:
    if name not in vm.snapshots:
        raise ApiError(f"snapshot '{name}' does not exist")
    return vm.snapshots[name]


def _copied(config: Section) -> Section:
    return {key: value for key, value in config.items() if family(key) not in _NOT_COPIED}


def _can_snapshot(state: State, config: Section) -> bool:
    """Thin LVM can. Of files, only qcow2 can."""
    disks = [drive for drive in drives(config).values() if not drive.is_cdrom]
    return all(
        disk.storage and (state.storages[disk.storage].path is None or disk.file.endswith(".qcow2")) for disk in disks
    )


def _on_each_disk(state: State, vm: Vm, name: str, action: str) -> None:
    """`action` is a method of Snapshotting."""
    if isinstance(state.hypervisor, Snapshotting):
        for drive in drives(vm.snapshots[name]).values():
            if not drive.is_cdrom and (volume := state.storages.find(vm.node, drive.file)):
                getattr(state.hypervisor, action)(volume.disk_id, name)


def _can_link(state: State, config: Section) -> bool:
    disks = [drive for drive in drives(config).values() if not drive.is_cdrom]
    return all(disk.storage and state.storages.parse(disk.file).can_be_linked_to for disk in disks)


@route("GET", f"{VM}/feature", on_vm("VM.Audit"), _FEATURE)
def feature(request: Request) -> dict[str, Any]:
    vm, state, params = request.vm(), request.state, request.params
    config = _section(vm, params["snapname"]) if "snapname" in params else vm.config
    storages = [state.storages[drive.storage] for drive in drives(config).values() if drive.storage]
    has = {"snapshot": _can_snapshot(state, config), "clone": _can_link(state, config), "copy": True}[params["feature"]]
    return {"hasFeature": int(has), "nodes": shuffled(state.nodes if all(s.shared for s in storages) else [vm.node])}


@route("GET", f"{VM}/snapshot", on_vm("VM.Audit"))
def listing(request: Request) -> list[dict[str, Any]]:
    vm = request.vm()
    entries = [
        {"name": name, "snaptime": int(section["snaptime"]), "vmstate": int("vmstate" in section)}
        | {"description": section.get("description", "")}
        | {key: section[key] for key in ("parent", "snapstate") if key in section}
        for name, section in vm.snapshots.items()
    ]
    current = {"name": "current", "digest": vm.digest, "running": int(vm.running), "description": "You are here!"}
    return [*shuffled(entries), current | ({"parent": vm.config["parent"]} if "parent" in vm.config else {})]


@route("GET", f"{_ONE}/config", on_vm("VM.Snapshot", "VM.Snapshot.Rollback", "VM.Audit"), _NAME)
def read(request: Request) -> dict[str, Any]:
    """Unlike the VM's own config, this does not mask the cloud-init password."""
    section = _section(request.vm(), request.params["snapname"])
    return {key: value if key == "cipassword" else as_shown(key, value) for key, value in section.items()}


@route("PUT", f"{_ONE}/config", on_vm("VM.Snapshot"), {**_NAME, "description": text()})
def describe(request: Request) -> None:
    if "description" in request.params:
        with request.state.file_lock(request.node, request.vmid):
            section = _section(request.unlocked_vm(), request.params["snapname"])
            section["description"] = as_stored("description", request.params["description"])


@route("POST", f"{VM}/snapshot", on_vm("VM.Snapshot"), {**_NAME, "description": text(), "vmstate": FLAG})
def take(request: Request) -> str:
    name = request.params["snapname"]
    if name == "current" or name.lower() == "pending":
        raise ApiError(f"unable to use snapshot name '{name.lower()}' (reserved name)")
    request.vm()

    def work(worker: Worker) -> None:
        with request.state.file_lock(request.node, request.vmid):
            vm = _prepare(request, name)
        try:
            worker.labour()
        except ApiError:
            worker.say("snapshot create failed: starting cleanup")
            _forget(request.state, vm, name)
            raise
        _on_each_disk(request.state, vm, name, "save")
        del vm.snapshots[name]["snapstate"], vm.config["lock"]
        vm.config["parent"] = name

    return spawn(request, "qmsnapshot", work)


def _prepare(request: Request, name: str) -> Vm:
    vm, state = request.vm(), request.state
    if vm.is_template:
        raise ApiError("you can't take a snapshot if it's a template")
    vm.check_lock()
    if name in vm.snapshots:
        raise ApiError(f"snapshot name '{name}' already used")
    if not _can_snapshot(state, vm.config):
        raise ApiError("snapshot feature is not available")
    section = _copied(vm.config) | {"snapstate": "prepare", "snaptime": str(int(time.time()))}
    if description := as_stored("description", request.params.get("description", "")):
        section["description"] = description
    if request.flag("vmstate") and vm.running:
        storage = next((disk.storage for disk in vm.drives().values() if disk.storage and not disk.is_cdrom), None)
        volume = Volume((2 * memory_mib(vm.config.get("memory")) + 500) << 20, "raw")
        file = f"vm-{vm.vmid}-state-{name}"
        section["vmstate"] = state.storages.allocate(vm.node, storage or "local-lvm", vm.vmid, volume, name=file)
    vm.snapshots[name] = section
    vm.config["lock"] = "snapshot"
    return vm


def _forget(state: State, vm: Vm, name: str) -> None:
    _on_each_disk(state, vm, name, "forget")
    section = vm.snapshots.pop(name)
    if "vmstate" in section:
        state.storages.free(vm.node, section["vmstate"])
    for child in (vm.config, *vm.snapshots.values()):
        if child.get("parent") == name:
            del child["parent"]
            child.update({"parent": section["parent"]} if "parent" in section else {})
    del vm.config["lock"]


@route("DELETE", _ONE, on_vm("VM.Snapshot"), {**_NAME, "force": FLAG})
def delete(request: Request) -> str:
    """A failure leaves the lock and the half-deleted snapshot behind."""
    name = request.params["snapname"]

    def work(worker: Worker) -> None:
        with request.state.file_lock(request.node, request.vmid):
            vm = request.vm()
            section = _section(vm, name)
            vm.check_lock()
            vm.config["lock"], section["snapstate"] = "snapshot-delete", "delete"
        worker.labour()
        _forget(request.state, vm, name)

    return spawn(request, "qmdelsnapshot", work)


@route("POST", f"{_ONE}/rollback", on_vm("VM.Snapshot", "VM.Snapshot.Rollback"), {**_NAME, "start": FLAG})
def roll_back(request: Request) -> str:
    """A failure leaves the VM stopped and locked. `start` is a task of its own, which the caller is not told about."""
    state, name = request.state, request.params["snapname"]
    if request.flag("start") and state.version == 9:
        request.require_on_vm("VM.PowerMgmt")

    def work(worker: Worker) -> None:
        with state.file_lock(request.node, request.vmid):
            vm = _halt(request, name)
        worker.labour()
        with state.file_lock(request.node, request.vmid):
            _on_each_disk(state, vm, name, "restore")
            _restore(vm, name)
            if "vmstate" in _section(vm, name):
                qemu.start(worker, vm)
        if request.flag("start") and not vm.running:
            power.start(replace(request, params={"node": request.node, "vmid": str(vm.vmid)}))

    return spawn(request, "qmrollback", work)


def _halt(request: Request, name: str) -> Vm:
    vm = request.vm()
    if vm.is_template:
        raise ApiError("you can't rollback if vm is a template")
    _refuse_behind_a_newer(request.state, vm, name)
    if unfinished := _section(vm, name).get("snapstate"):
        raise ApiError(f"unable to rollback to incomplete snapshot (snapstate = {unfinished})")
    vm.check_lock()
    qemu.power_off(request.state, vm)
    vm.config["lock"] = "rollback"
    # HA is not told, and tries to start a VM that is to run.
    ha.wake(request.state)
    return vm


def _refuse_behind_a_newer(state: State, vm: Vm, name: str) -> None:
    disks = [drive for drive in drives(_section(vm, name)).values() if drive.storage and not drive.is_cdrom]
    for disk in (each for each in disks if state.storages[str(each.storage)].type == "zfspool"):
        holding = [
            each for each, saved in vm.snapshots.items() if disk.file in (d.file for d in drives(saved).values())
        ]
        if holding[-1] != name:
            raise ApiError(f"can't rollback, '{name}' is not most recent snapshot on '{disk.file}'")


def _restore(vm: Vm, name: str) -> None:
    """Disks that were added since become unused. The description stays as it is now."""
    section = _section(vm, name)
    kept = {drive.file for drive in drives(section).values()}
    for drive in vm.drives().values():
        if not drive.is_cdrom and drive.file not in kept:
            vm.add_unused(drive.file)
    own = {key: value for key, value in vm.config.items() if family(key) in ("description", "unused[n]")}
    vm.config = own | _copied(section) | {"parent": name}
    vm.pending, vm.pending_deletes, vm.stale_cloud_init = {}, {}, {}
    if "vmgenid" in vm.config:
        vm.config["vmgenid"] = str(uuid.uuid4())
    vm.tidy()
