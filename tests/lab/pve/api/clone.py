"""Cloning. The new id is claimed only inside the worker, so two requests for one id can both get a task."""

import uuid

from .. import disks, figures, rights, settings
from ..devices import Drive, new_mac, nics
from ..errors import ApiError
from ..request import Request
from ..routes import VM, route
from ..schema.fields import FLAG, IMAGE_FORMAT, NODE, POOL, SNAPSHOT, STORAGE, VMID, integer, required, text
from ..schema.validation import parse, unparse
from ..schema.vm_keys import family
from ..storage import Volume
from ..vm import Vm, as_stored
from ..workers import Worker, spawn
from .lifecycle import check_allocate

_NOT_CLONED = ("template", "parent", "unused[n]")
_FIELDS = {
    "newid": required(VMID),
    "bwlimit": integer(0),
    "description": text(),
    "format": IMAGE_FORMAT,
    "full": FLAG,
    "name": text("dns-name"),
    "pool": POOL,
    "snapname": SNAPSHOT,
    "storage": STORAGE,
    "target": NODE,
}


def _check_rights(request: Request) -> None:
    request.require(f"/vms/{request.params['vmid']}", "VM.Clone")
    check_allocate(request, request.params.get("newid", ""))


@route("POST", f"{VM}/clone", _check_rights, _FIELDS)
def clone(request: Request) -> str:
    state, node, newid = request.state, request.node, int(request.params["newid"])
    is_running = _checked_source(request).running

    def work(worker: Worker) -> None:
        with (
            state.file_lock(node, request.vmid, wait="clone_lock", shared=not is_running),
            state.file_lock(node, newid, wait="clone_lock"),
        ):
            source = _checked_source(request)
            worker.say(f"creating a clone of VM {source.vmid} with ID {newid}")
            if newid in state.vms:
                file = f"/etc/pve/nodes/{node}/qemu-server/{newid}.conf"
                raise ApiError(f"close (rename) atomic file '{file}' failed: File exists")
            state.vms[newid] = Vm(newid, node, {"lock": "clone", "description": " qmclone temporary file"})
            _fill(request, worker, source, state.vms[newid])

    return spawn(request, "qmclone", work)


def _target(request: Request) -> str | None:
    target = request.params.get("target")
    return None if target in (request.node, "localhost") else target


def _is_full(request: Request, source: Vm) -> bool:
    return request.flag("full", default=not source.is_template)


def _checked_source(request: Request) -> Vm:
    state, params, target = request.state, request.params, _target(request)
    if "pool" in params:
        state.access.pool(params["pool"])
    if target:
        state.check_node(target)
    if storage := params.get("storage"):
        settings.check_image_storage(request, storage)
        if target and not state.storages[storage].shared:
            raise ApiError(f"can't clone to non-shared storage '{storage}'")
    state.check_quorum()
    source = request.unlocked_vm()
    if "snapname" in params:
        raise ApiError(f"snapshot '{params['snapname']}' does not exist")
    for option in ("storage", "format"):
        if option in params and not _is_full(request, source):
            raise ApiError(f"parameter '{option}' not allowed for linked clones")
    _check_devices(request, source)
    holder = state.vms.get(int(params["newid"]))
    if holder and holder.node == request.node:
        raise ApiError(f"unable to create VM {holder.vmid}: config file already exists")
    return source


def _check_devices(request: Request, source: Vm) -> None:
    storages, target = request.state.storages, _target(request)
    stored = [drive for drive in source.drives().values() if drive.storage]
    for drive in stored:
        if not drive.is_removable:
            request.require(f"/storage/{request.params.get('storage', drive.storage)}", "Datastore.AllocateSpace")
    for key, value in source.config.items():
        if family(key) in ("usb[n]", "hostpci[n]"):
            rights.check_device(request, key, value, "set")
    rights.check_bridges(request, source.config)
    if target and not all(storages.parse(drive.file).storage.shared for drive in stored):
        raise ApiError(f"can't clone VM to node '{target}' (VM uses local storage)")
    is_full = _is_full(request, source)
    if is_full and source.running and "tpmstate0" in source.config:
        raise ApiError("cannot clone TPM state while VM is running")
    for drive in stored:
        if not (is_full or drive.is_cdrom or drive.slot == "tpmstate0" or storages.parse(drive.file).can_be_linked_to):
            raise ApiError(f"Linked clone feature is not supported for '{drive.file}' ({drive.slot})")


def _fill(request: Request, worker: Worker, source: Vm, vm: Vm) -> None:
    state, copies = request.state, []
    config = _inherited(request, source)
    try:
        worker.labour([line for drive in _copied(source) for line in _log_of(request, source, drive)])
        for drive in _copied(source):
            copies.append(_copy(request, source, vm, drive))
            config[drive.slot] = str(copies[-1])
    except ApiError as error:
        for drive in copies:
            state.free_volume(vm.node, drive.file)
        del state.vms[vm.vmid]
        raise ApiError(f"clone failed: {error.message}") from error
    vm.config, vm.node = config, _target(request) or vm.node
    vm.tidy()
    if "pool" in request.params:
        state.access.pool(request.params["pool"]).vmids.add(vm.vmid)


def _inherited(request: Request, source: Vm) -> dict[str, str]:
    config = {key: value for key, value in source.config.items() if family(key) not in _NOT_CLONED}
    config |= {slot: unparse(slot, nic | {"macaddr": new_mac()}) for slot, nic in nics(config).items()}
    config["smbios1"] = unparse("smbios1", parse("smbios1", config.get("smbios1", "")) | {"uuid": str(uuid.uuid4())})
    if config.get("vmgenid", "0") != "0":
        config["vmgenid"] = str(uuid.uuid4())
    config["name"] = request.params.get("name", f"Copy-of-VM-{config.get('name', source.vmid)}")
    if description := request.params.get("description"):
        config["description"] = as_stored("description", description)
    return config


def _copied(source: Vm) -> list[Drive]:
    return [drive for _slot, drive in sorted(source.drives().items()) if drive.storage and not drive.is_removable]


def _is_copied_in_full(request: Request, source: Vm, drive: Drive) -> bool:
    return _is_full(request, source) or drive.is_cloud_init or drive.slot == "tpmstate0"


def _log_of(request: Request, source: Vm, drive: Drive) -> list[str]:
    is_full = _is_copied_in_full(request, source, drive)
    lines = [f"create {'full' if is_full else 'linked'} clone of drive {drive.slot} ({drive.file})"]
    if is_full and not drive.is_cloud_init:
        size = request.state.storages.volume(source.node, drive.file).size
        lines += figures.of_a_disk(drive.slot, size, running=source.running)
    return lines


def _copy(request: Request, source: Vm, vm: Vm, drive: Drive) -> Drive:
    state = request.state
    original = state.storages.volume(source.node, drive.file)
    storage = request.params.get("storage", str(drive.storage))
    is_full = _is_copied_in_full(request, source, drive)
    format = disks.format_on(state, storage, request.params.get("format", original.format) if is_full else "qcow2")
    format = "raw" if drive.slot == "tpmstate0" and state.version < 9 else format
    volid = state.storages.allocate(
        vm.node,
        storage,
        vm.vmid,
        Volume(original.size, format, original.image),
        name=f"vm-{vm.vmid}-cloudinit" if drive.is_cloud_init else None,
        base=None if is_full else drive.file,
    )
    return drive.on(volid, original.size)
