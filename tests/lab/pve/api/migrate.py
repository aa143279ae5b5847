"""Moving a VM to another node. Snippets and bridges are not checked, and snippets are not copied."""

from dataclasses import replace
from typing import Any

from .. import disks, figures, obstacles
from ..devices import Drive, drives, nics
from ..errors import ApiError, bad_parameters
from ..ha import through_ha
from ..ha_rules import related
from ..obstacles import LocalVolume
from ..request import Request
from ..routes import VM, on_vm, route
from ..schema.fields import FLAG, NODE, VMID, each, integer, required
from ..schema.formats import split_list
from ..vm import Vm, memory_mib
from ..workers import Worker, spawn
from .power import MIGRATION

Entry = dict[str, Any]

_FIELDS = {**MIGRATION, **each("force online with-local-disks", FLAG), "bwlimit": integer(0), "target": required(NODE)}


@route("GET", f"{VM}/migrate", on_vm("VM.Migrate"), {"target": NODE})
def preconditions(request: Request) -> Entry:
    """It lists the local volumes, and does not say which of them would be refused."""
    state = request.state
    state.check_quorum()
    vm = request.unlocked_vm()
    refusals = {node: _refusals_of(request, vm, node) for node in state.nodes if node != vm.node}
    mapped = obstacles.mapped_devices(vm)
    partners = {"dependent-ha-resources": sorted(other.sid for other in related(state, vm, "positive"))}
    return {
        "running": int(vm.running),
        "allowed_nodes": [node for node, reasons in refusals.items() if not reasons],
        "not_allowed_nodes": refusals,
        "local_disks": [_described(volume) for volume in obstacles.local_volumes(state, vm).values()],
        "local_resources": obstacles.local_devices(vm),
        "mapped-resources": list(mapped),
        "mapped-resource-info": {key: {"name": name} for key, name in mapped.items()},
        **(partners if state.version == 9 and vm.ha_managed else {}),
    }


def _refusals_of(request: Request, vm: Vm, node: str) -> Entry:
    state = request.state
    storages = {drive.storage for drive in vm.drives().values() if drive.storage}
    rivals = related(state, vm, "negative") if vm.ha_managed else []
    reasons = {
        "unavailable_storages": sorted(name for name in storages if not state.storages[name].serves(node)),
        "unavailable-resources": obstacles.missing_mappings(state, vm, node),
        "blocking-ha-resources": [
            {"sid": each.sid, "cause": "resource-affinity"} for each in rivals if each.node == node
        ],
    }
    return {key: value for key, value in reasons.items() if value}


def _described(volume: LocalVolume) -> Entry:
    drive = volume.drive
    is_unused = drive.slot.startswith("unused")
    return {
        "volid": drive.file,
        "cdrom": int(drive.is_cdrom),
        "is_attached": int(volume.is_attached),
        "is_unused": int(is_unused),
        "is_tpmstate": int(drive.slot == "tpmstate0"),
        "is_vmstate": 0,
        **({} if is_unused else {"drivename": drive.slot}),
        **({"referenced_in_snapshot": dict.fromkeys(volume.snapshots, 1)} if volume.snapshots else {}),
    }


@route("GET", "/nodes/{node}/replication", fields={"guest": VMID})
def replication_jobs(request: Request) -> list[Entry]:
    state = request.state
    here = (vm for vm in state.vms.values() if vm.node == request.node and request.may(f"/vms/{vm.vmid}", "VM.Audit"))
    return [
        {"id": f"{vm.vmid}-{number}", "guest": vm.vmid, "jobnum": number, "type": "local", "target": target}
        for vm in here
        for number, target in enumerate(vm.replicated_to)
        if request.params.get("guest") in (None, str(vm.vmid))
    ]


@route("POST", f"{VM}/migrate", on_vm("VM.Migrate"), _FIELDS)
def migrate(request: Request) -> str:
    state, target = request.state, request.params["target"]
    if target == request.node:
        raise bad_parameters({"target": "target is local node."})
    state.check_quorum()
    state.check_node(target)
    request.only_root("force", "migration_type", "migration_network")
    vm, mapping = request.unlocked_vm(), _storage_map(request)
    if vm.running and not request.flag("online"):
        raise ApiError("can't migrate running VM without --online")
    if vm.running and vm.replicated_to and target not in vm.replicated_to and not request.flag("force"):
        raise ApiError(f"Cannot live-migrate replicated VM to node '{target}' - not a replication target.")
    if mapping:
        request.require_on_vm("VM.Config.Disk")
    for storage in mapping.values():
        state.storages.check_serves(storage, target)
        request.require(f"/storage/{storage}", "Datastore.AllocateSpace")
        if "images" not in state.storages[storage].content:
            raise ApiError(f"storage '{storage}' does not support vm images")
    for drive in () if mapping else vm.drives().values():
        if drive.storage:
            state.storages.check_serves(drive.storage, target)
    return through_ha(request, "hamigrate", _migrate)


def _migrate(request: Request) -> str:
    state = request.state

    def work(worker: Worker) -> None:
        with state.file_lock(request.node, request.vmid):
            vm = request.unlocked_vm()
            vm.config["lock"] = "migrate"
        try:
            _check_devices(request, vm)
            _transfer(request, worker, vm)
        except ApiError as error:
            worker.say(f"ERROR: migration aborted (duration 00:00:00): {error.message}")
            raise ApiError("migration aborted") from error
        finally:
            del vm.config["lock"]

    return spawn(request, "qmigrate", work)


def _storage_map(request: Request) -> dict[str, str]:
    """Map source to target storages. The empty name stands for all the others."""
    pairs = (pair.rpartition(":") for pair in split_list(request.params.get("targetstorage", "")) if pair != "1")
    return {source: target for source, _unused, target in pairs}


def _target_storage(request: Request, drive: Drive) -> str:
    """The map does not apply to shared storage."""
    mapping, name = _storage_map(request), str(drive.storage)
    return name if request.state.storages[name].shared else mapping.get(name, mapping.get("", name))


def _check_devices(request: Request, vm: Vm) -> None:
    target, mapped = request.params["target"], obstacles.mapped_devices(vm)
    local = [key for key in obstacles.local_devices(vm) if key not in mapped]
    if local and (vm.running or not request.flag("force")):
        raise ApiError(f"can't migrate VM which uses local devices: {', '.join(local)}")
    if missing := obstacles.missing_mappings(request.state, vm, target):
        raise ApiError(f"can't migrate to '{target}': missing mapped devices {', '.join(missing)}")
    if mapped and vm.running:
        names = ", ".join(f"{key}:{name}" for key, name in mapped.items())
        raise ApiError(f"can't live migrate running VM which uses following mapped devices: {names}")


def _transfer(request: Request, worker: Worker, vm: Vm) -> None:
    state, target = request.state, request.params["target"]
    for drive in (drive for drive in disks.all_drives(vm) if drive.storage):
        state.storages.check_serves(_target_storage(request, drive), target)
    if target in state.offline:
        raise ApiError("Can't connect to destination address using public key")
    worker.say(f"starting migration of VM {vm.vmid} to node '{target}' ({state.nodes[target].address})")
    local = obstacles.local_volumes(state, vm)
    _scan(request, worker, vm, local)
    for volume in (volume for volume in local.values() if not _is_mirrored(vm, volume)):
        obstacles.check_stream(state, vm, volume.drive, _target_storage(request, volume.drive))
    for nic in nics(vm.config).values() if vm.running else ():
        if "bridge" in nic and nic["bridge"] not in state.bridges_of(target):
            worker.say(f"[{target}] bridge '{nic['bridge']}' does not exist")
            raise ApiError("online migrate failure - remote command failed with exit code 255")
    worker.labour(figures.of_memory(memory_mib(vm.config.get("memory")) << 20) if vm.running else ())
    moved = {volid: _move_volume(request, vm, volume.drive) for volid, volume in local.items()}
    for section in (vm.config, vm.pending, *vm.snapshots.values()):
        section |= {slot: str(replace(d, file=moved[d.file])) for slot, d in drives(section).items() if d.file in moved}
        section |= {key: moved[value] for key, value in section.items() if key.startswith("unused") and value in moved}
    vm.replicated_to = [vm.node if node == target else node for node in vm.replicated_to]
    vm.node = target
    worker.say("migration finished successfully (duration 00:00:00)")


def _is_mirrored(vm: Vm, volume: LocalVolume) -> bool:
    return vm.running and volume.is_attached and not volume.drive.is_cdrom and volume.drive.slot != "tpmstate0"


def _scan(request: Request, worker: Worker, vm: Vm, local: dict[str, LocalVolume]) -> None:
    replicated, reasons = request.params["target"] in vm.replicated_to, {}
    for volid, volume in local.items():
        if reason := obstacles.refusal(request.state, vm, volume, replicated=replicated):
            reasons[volid] = reason
        elif _is_mirrored(vm, volume) and not request.flag("with-local-disks"):
            reasons[volid] = "can't live migrate attached local disks without with-local-disks option"
    for volid, reason in reasons.items():
        worker.say(f"can't migrate local disk '{volid}': {reason}")
    try:
        if reasons:
            raise ApiError("can't migrate VM - check log")
        for volume in local.values():
            obstacles.check_kind(request.state, volume.drive)
    except ApiError as error:
        raise ApiError(f"Problem found while scanning volumes - {error.message}") from error


def _move_volume(request: Request, vm: Vm, drive: Drive) -> str:
    storages, target, storage = request.state.storages, request.params["target"], _target_storage(request, drive)
    name, volume = storages.parse(drive.file).name, storages.volume(vm.node, drive.file)
    name = name.removesuffix(f".{volume.format}")
    is_taken = any(name in volid for volid in storages.volumes(target, storage)) and not drive.is_cloud_init
    copy = replace(volume, format=disks.format_on(request.state, storage, volume.format))
    volid = storages.allocate(target, storage, vm.vmid, copy, name=None if is_taken else name)
    storages.free(vm.node, drive.file)
    return volid
