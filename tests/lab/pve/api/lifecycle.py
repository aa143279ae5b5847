"""Creating a VM, making it a template and destroying it."""

import time
import uuid
from collections.abc import Mapping

from .. import disks, ha_rules, rights, settings
from ..devices import QEMU, Drive, boot_order, check_machine, nics, normal_tags, pinned_machine
from ..errors import ApiError, forbidden, not_simulated
from ..request import Request
from ..routes import VM, on_vm, route
from ..schema.fields import FLAG, POOL, STORAGE, VMID, choice, each, integer, only, required, text
from ..schema.vm_keys import BOOT_DRIVES, CONFIG, DRIVES
from ..state import State
from ..vm import Vm, as_stored, is_windows
from ..workers import Worker, spawn
from . import power

_CREATE = {
    **CONFIG,
    **each("force unique", FLAG | {"requires": "archive"}),
    **each("live-restore start", FLAG),
    **each("import-working-storage storage", STORAGE),
    "archive": text(maxLength=255),
    "bwlimit": integer(0),
    "ha-managed": only(9, FLAG),
    "pool": POOL,
    "vmid": required(VMID),
}


@route("POST", "/nodes/{node}/qemu", fields=_CREATE)
def create(request: Request) -> str:
    """The id is claimed before the answer goes out."""
    state, vmid = request.state, request.vmid
    _check_create(request)
    values = settings.requested(request)
    settings.check_access(request, values)
    for key, value in values.items():
        rights.check_device(request, key, value, "set")
    if vmid in state.vms:
        raise ApiError(f"unable to create VM {vmid} - VM {vmid} already exists on node '{state.vms[vmid].node}'")
    state.vms[vmid] = Vm(vmid, request.node, {"lock": "create"})

    def work(worker: Worker) -> None:
        vm = Vm(vmid, request.node, {key: value for key, value in values.items() if key not in DRIVES})
        try:
            with state.file_lock(request.node, vmid, wait="clone_lock"):
                worker.labour()
                _furnish(request, worker, vm, values)
        except ApiError as error:
            _free_disks(state, vm, spare={Drive.parse(slot, values[slot]).file for slot in values.keys() & DRIVES})
            del state.vms[vmid]
            raise ApiError(f"unable to create VM {vmid} - {error.message}") from error
        state.vms[vmid] = vm
        if "pool" in request.params:
            state.access.pool(request.params["pool"]).vmids.add(vmid)
        if request.flag("start"):
            worker.say("Execute autostart")
            power.start(request)

    return spawn(request, "qmcreate", work)


def _check_create(request: Request) -> None:
    if "archive" in request.params or request.flag("ha-managed"):
        raise not_simulated("restoring a backup, or HA,")
    request.state.check_quorum()
    if pool := request.params.get("pool"):
        request.state.access.pool(pool)
    if request.flag("start") and request.state.version == 9:
        request.require_on_vm("VM.PowerMgmt")
    check_allocate(request, request.params["vmid"])


def check_allocate(request: Request, vmid: str) -> None:
    pool = request.params.get("pool")
    if not (request.may(f"/vms/{vmid}", "VM.Allocate") or (pool and request.may(f"/pool/{pool}", "VM.Allocate"))):
        raise forbidden()


def _furnish(request: Request, worker: Worker, vm: Vm, values: Mapping[str, str]) -> None:
    config = vm.config
    for slot in sorted(values.keys() & DRIVES):
        config[slot] = str(disks.provide(request.state, vm, Drive.parse(slot, values[slot])))
        if Drive.parse(slot, config[slot]).file != Drive.parse(slot, values[slot]).file:
            worker.say(f"{slot}: successfully created disk '{config[slot]}'")
    config["meta"] = f"creation-qemu={QEMU}.0,ctime={int(time.time())}"
    config["boot"] = config.get("boot") or _default_boot_order(vm)
    config.setdefault("smbios1", f"uuid={uuid.uuid4()}")
    config.setdefault("vmgenid", str(uuid.uuid4()))
    if machine := pinned_machine(config.get("machine", ""), windows=is_windows(config)):
        check_machine(machine)
        config["machine"] = machine
    if "tags" in config and request.state.version == 9:
        # The VM has not joined its pool yet, so rights on the pool do not count.
        request.require(f"/vms/{vm.vmid}", "VM.Config.Options")
        config["tags"] = normal_tags(config["tags"])
    vm.config = {key: as_stored(key, value) for key, value in config.items()}
    vm.tidy()


def _default_boot_order(vm: Vm) -> str:
    drives = [drive for slot, drive in vm.drives().items() if slot in BOOT_DRIVES]
    hard_disks = [drive.slot for drive in drives if not drive.is_cdrom]
    cd_drives = [drive.slot for drive in drives if drive.is_cdrom]
    return boot_order([*hard_disks[:1], *cd_drives[:1], *list(nics(vm.config))[:1]])


def _free_disks(state: State, vm: Vm, spare: set[str]) -> None:
    for drive in disks.all_drives(vm):
        if drive.file not in spare and disks.owns(state, vm, drive):
            state.free_volume(vm.node, drive.file)


@route("POST", f"{VM}/template", on_vm("VM.Allocate"), {"disk": choice(" ".join(DRIVES))})
def template(request: Request) -> str:
    state, only_slot = request.state, request.params.get("disk")

    def checked_vm() -> Vm:
        vm = request.unlocked_vm()
        if vm.snapshots:
            raise ApiError("unable to create template, because VM contains snapshots")
        if vm.is_template and not only_slot:
            raise ApiError("you can't convert a template to a template")
        if vm.running:
            raise ApiError("you can't convert a VM to template if VM is running")
        return vm

    def work(worker: Worker) -> None:
        with state.file_lock(request.node, request.vmid):
            vm = checked_vm()
            # The flag is there before the disks are ready for linked clones.
            vm.config["template"] = "1"
            worker.labour()
            for slot, drive in vm.drives().items():
                if not drive.is_cdrom and only_slot in (None, slot):
                    vm.config[slot] = str(Drive(slot, state.storages.make_base(vm.node, drive.file), drive.options))

    checked_vm()
    return spawn(request, "qmtemplate", work)


@route("DELETE", VM, on_vm("VM.Allocate"), each("destroy-unreferenced-disks purge skiplock", FLAG))
def destroy(request: Request) -> str:
    state, vmid = request.state, request.vmid
    request.only_root("skiplock")

    def check() -> None:
        request.vm().check_protection(f"can't remove VM {vmid}")
        if request.vm().ha is not None and not request.flag("purge"):
            raise ApiError(f"unable to remove VM {vmid} - used in HA resources and purge parameter not set.")
        if request.vm().running:
            raise ApiError(f"VM {vmid} is running - destroy failed")

    def work(worker: Worker) -> None:
        with state.file_lock(request.node, vmid):
            check()
            vm = request.vm() if request.vm().config.get("lock") == "suspended" else request.unlocked_vm()
            state.check_quorum()
            _check_no_linked_clones(state, vm)
            worker.labour()
            _free_or_log(worker, vm)
            if request.flag("destroy-unreferenced-disks"):
                _free_unreferenced(state, vm)
            state.access.forget_vm(vmid)
            ha_rules.purge(state, vm)
            del state.vms[vmid]

    check()
    return spawn(request, "qmdestroy", work)


def _free_or_log(worker: Worker, vm: Vm) -> None:
    """A volume that stays is a warning, which 8 does not even count."""
    state = worker.state
    owned = [drive.file for drive in disks.all_drives(vm) if disks.owns(state, vm, drive)]
    memory = [section["vmstate"] for section in (vm.config, *vm.snapshots.values()) if "vmstate" in section]
    for volid in dict.fromkeys([*owned, *memory]):
        try:
            state.free_volume(vm.node, volid)
        except ApiError as error:
            log = worker.warn if state.version == 9 else worker.say
            log(f"Could not remove disk '{volid}', check manually: {error.message}")


def _check_no_linked_clones(state: State, vm: Vm) -> None:
    for drive in vm.drives().values():
        if drive.storage and state.storages.has_linked_clones(vm.node, drive.file):
            raise ApiError(f"base volume '{drive.file}' is still in use by linked cloned")


def _free_unreferenced(state: State, vm: Vm) -> None:
    for storage in state.storages.all:
        for volid in list(state.storages.volumes(vm.node, storage)):
            if state.storages.parse(volid).owner == vm.vmid:
                state.free_volume(vm.node, volid)
