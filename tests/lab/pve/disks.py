"""Giving a drive its volume, copying it, and taking it away again."""

from dataclasses import replace

from .devices import Drive, drives
from .errors import ApiError, not_simulated
from .state import State
from .storage import Volume
from .vm import Vm

IMAGES = ("debian-13", "windows-2025")
CLOUD_INIT_SIZE = 4 << 20


def provide(state: State, vm: Vm, drive: Drive) -> Drive:
    """Allocate what the drive asks for, or look up the volume that it names."""
    if drive.file in ("none", "cdrom"):
        return drive.on(drive.file, None)
    if drive.storage is None:
        raise not_simulated(f"the device '{drive.file}'")
    if drive.is_cloud_init:
        _check_single_cloud_init(vm, drive.slot)
    if drive.file.endswith(":cloudinit"):
        return add_cloud_init(state, vm, drive, drive.storage)
    if drive.new_size is None:
        resized = drive.on(drive.file, state.storages.size(vm.node, drive.file))
        return replace(drive, options={**drive.options, **resized.options})
    volume = _new_volume(state, vm, drive, drive.new_size)
    volid = state.storages.allocate(vm.node, drive.storage, vm.vmid, volume)
    return drive.on(state.storages.make_base(vm.node, volid) if vm.is_template else volid, volume.size)


def _check_single_cloud_init(vm: Vm, slot: str) -> None:
    for other in (*vm.drives().values(), *drives(vm.pending).values()):
        if other.is_cloud_init and other.slot != slot:
            raise ApiError(f"{slot} - cloud-init drive is already attached at '{other.slot}'")


def add_cloud_init(state: State, vm: Vm, drive: Drive, storage: str) -> Drive:
    volume = Volume(CLOUD_INIT_SIZE, drive.options.get("format", "qcow2" if state.storages[storage].path else "raw"))
    volid = state.storages.allocate(vm.node, storage, vm.vmid, volume, name=f"vm-{vm.vmid}-cloudinit")
    return replace(drive, options={**drive.options, "media": "cdrom"}).on(volid, None)


def _new_volume(state: State, vm: Vm, drive: Drive, size: int) -> Volume:
    format = drive.options.get("format", "raw")
    if source := drive.options.get("import-from"):
        _check_owner_is_here(state, vm.node, source)
        return imported(state, vm.node, source, format)
    if drive.slot == "efidisk0":
        size = (528 if drive.options.get("efitype") == "4m" else 128) << 10
    return Volume(4 << 20 if drive.slot == "tpmstate0" else size, format)


def _check_owner_is_here(state: State, node: str, source: str) -> None:
    owner = None if source.startswith("/") else state.vms.get(state.storages.parse(source).owner or 0)
    if owner and owner.node != node:
        raise ApiError(f"cannot import from '{source}' - owner VM {owner.vmid} not on local node")


def imported(state: State, node: str, source: str, format: str) -> Volume:
    if source.startswith("/"):
        raise not_simulated("importing from a path")
    if original := state.storages.find(node, source):
        return Volume(original.size, format, original.image)
    if state.storages.parse(source).content == "images" or not (path := state.storages.file(node, source)).is_file():
        raise ApiError(f"cannot import from '{source}' - volume '{source}' does not exist")
    with path.open("rb") as file:
        header = file.read(32)
    size = int.from_bytes(header[24:]) if header.startswith(b"QFI\xfb") else path.stat().st_size
    return Volume(size, format, next((image for image in IMAGES if image in path.name), None))


def format_on(state: State, storage: str, wanted: str) -> str:
    """Block storage takes a copy as raw, whatever was asked for."""
    return wanted if state.storages[storage].path else "raw"


def owns(state: State, vm: Vm, drive: Drive) -> bool:
    return bool(drive.storage) and not drive.is_removable and state.storages.parse(drive.file).owner == vm.vmid


def all_drives(vm: Vm) -> list[Drive]:
    """Return the attached, pending and unused drives."""
    unused = [Drive.parse(key, value) for key, value in vm.config.items() if key.startswith("unused")]
    return [*vm.drives().values(), *drives(vm.pending).values(), *unused]


def is_in_snapshot(vm: Vm, drive: Drive) -> bool:
    saved = (each for section in vm.snapshots.values() for each in drives(section).values())
    return any(each.file == drive.file and not each.is_cdrom for each in saved)


def detach(state: State, vm: Vm, drive: Drive, *, destroy: bool = False) -> None:
    """Keep a disk as unusedN. A cloud-init drive is never kept."""
    if not owns(state, vm, drive):
        return
    if drive.is_cloud_init:
        vm.stale_cloud_init.clear()
    if destroy and is_in_snapshot(vm, drive):
        raise ApiError(f"unable to delete '{drive.file}' - volume is still in use (snapshot?)")
    if destroy or drive.is_cloud_init:
        state.free_volume(vm.node, drive.file)
    else:
        vm.add_unused(drive.file)
