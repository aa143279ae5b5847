"""Growing a disk and moving it to another storage."""

from dataclasses import replace

from .. import disks, figures, settings
from ..devices import Drive
from ..errors import ApiError
from ..reassign import reassign
from ..request import Request
from ..routes import VM, on_vm, route
from ..schema.fields import DIGEST, FLAG, IMAGE_FORMAT, STORAGE, VMID, choice, integer, required, text
from ..schema.formats import parse_size
from ..schema.vm_keys import DRIVES, SLOTS
from ..storage import Volume
from ..vm import Vm
from ..workers import Worker, spawn

_DISK = on_vm("VM.Config.Disk")
_ANY_SLOT = choice(" ".join([*DRIVES, *(f"unused{index}" for index in range(SLOTS["unused"]))]))
_RESIZE = {
    "disk": required(choice(" ".join(DRIVES))),
    "size": required(text(pattern=r"\+?\d+(\.\d+)?[KMGT]?")),
    "digest": DIGEST,
    "skiplock": FLAG,
}
_MOVE = {
    "disk": required(_ANY_SLOT),
    "bwlimit": integer(0),
    "delete": FLAG,
    "digest": DIGEST,
    "format": IMAGE_FORMAT,
    "storage": STORAGE,
    "target-digest": DIGEST,
    "target-disk": _ANY_SLOT,
    "target-vmid": VMID,
}


def _vm_and_disk(request: Request, verb: str) -> tuple[Vm, Drive]:
    request.vm().check_digest(request.params.get("digest"))
    vm, slot = request.unlocked_vm(), request.params["disk"]
    if slot not in vm.config:
        raise ApiError(f"disk '{slot}' does not exist")
    drive = Drive.parse(slot, vm.config[slot])
    if drive.is_removable or (drive.is_cdrom and verb == "resize"):
        raise ApiError(f"you can't {verb} a cdrom")
    return vm, drive


@route("PUT", f"{VM}/resize", _DISK, _RESIZE)
def resize(request: Request) -> str:
    """Every check is made in the task. A size without a unit is in bytes."""
    state, wanted = request.state, request.params["size"]
    request.only_root("skiplock")

    def work(worker: Worker) -> None:
        with state.file_lock(request.node, request.vmid):
            vm, drive = _vm_and_disk(request, "resize")
            request.require(f"/storage/{drive.storage}", "Datastore.AllocateSpace")
            volume = state.storages.volume(vm.node, drive.file)
            size = parse_size(wanted.lstrip("+")) + (volume.size if wanted.startswith("+") else 0)
            if size < volume.size:
                raise ApiError("shrinking disks is not supported")
            worker.labour()
            volume.installed_size = volume.installed_size or (volume.size if volume.image else None)
            volume.size = size
            vm.config[drive.slot] = str(drive.on(drive.file, size))

    return spawn(request, "resize", work)


@route("POST", f"{VM}/move_disk", _DISK, _MOVE)
def move(request: Request) -> str:
    state, storage = request.state, request.params.get("storage")
    if "target-vmid" in request.params:
        return reassign(request)
    if storage is None:
        raise ApiError("both 'storage' and 'target-vmid' missing, either needs to be set")
    settings.check_image_storage(request, storage)

    def checked() -> tuple[Vm, Drive, Volume]:
        vm, drive = _vm_and_disk(request, "move")
        volume = state.storages.volume(vm.node, drive.file)
        if drive.storage == storage and request.params.get("format", volume.format) == volume.format:
            raise ApiError("you can't move to the same storage with same format")
        if request.flag("delete") and disks.is_in_snapshot(vm, drive):
            raise ApiError("you can't move a disk with snapshots and delete the source")
        return vm, drive, volume

    def work(worker: Worker) -> None:
        with state.file_lock(request.node, request.vmid):
            vm, drive, volume = checked()
            worker.say(f"create full clone of drive {drive.slot} ({drive.file})")
            worker.labour(figures.of_a_disk(drive.slot, volume.size, running=vm.running))
            moved = replace(volume, format=disks.format_on(state, storage, request.params.get("format", volume.format)))
            name = f"vm-{vm.vmid}-cloudinit" if drive.is_cloud_init else None
            volid = state.storages.allocate(vm.node, storage, vm.vmid, moved, name=name)
            volid = state.storages.make_base(vm.node, volid) if vm.is_template and not name else volid
            vm.config[drive.slot] = str(drive.on(volid, moved.size))
            # The guest's data goes with the new volume; the old one is only a copy from here on.
            volume.disk_id = Volume(0, "raw").disk_id
            if not request.flag("delete"):
                vm.add_unused(drive.file)
                return
            try:
                # Whoever owns it, and whoever else uses it.
                state.free_volume(vm.node, drive.file)
            except ApiError as error:
                worker.say(error.message)

    checked()
    return spawn(request, "qmmove", work)
