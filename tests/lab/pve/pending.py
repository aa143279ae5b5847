"""Which pending changes take effect, and when."""

from collections.abc import Collection

from . import cloud_init, disks
from .bays import plug
from .devices import Drive
from .errors import bad_parameters
from .rights import CLOUD_INIT_KEYS
from .schema.formats import split_list
from .schema.validation import parse
from .schema.vm_keys import DRIVES, family
from .state import BRIDGES, State
from .vm import Vm

_FEEDS_CLOUD_INIT = {*CLOUD_INIT_KEYS, "ipconfig[n]", "name", "net[n]"}
_AT_ONCE = {
    *CLOUD_INIT_KEYS,
    *[
        "ipconfig[n]",
        "description",
        "hookscript",
        "lock",
        "migrate_downtime",
        "migrate_speed",
        "name",
        "onboot",
        "protection",
        "shares",
    ],
    *["startup", "tags", "vmstatestorage"],
}
_FEATURE = {"tablet": "usb", "usb[n]": "usb", "vcpus": "cpu", "memory": "memory"}
_COLD_DISK_OPTIONS = ("aio", "cache", "discard", "iothread", "product", "queues", "ro", "ssd", "vendor")


class _HotplugFailed(Exception):
    pass


def apply_all(state: State, vm: Vm) -> None:
    """Apply everything, as happens to a VM that is not running."""
    _drop_no_ops(vm)
    has_new_drive = any(slot in DRIVES and Drive.parse(slot, v).is_cloud_init for slot, v in vm.pending.items())
    for key in [*sorted(vm.pending_deletes), *vm.pending]:
        if not _destroys_saved_disk(vm, key):
            _apply(state, vm, key)
    vm.tidy()
    if has_new_drive:
        cloud_init.regenerate(state, vm)


def hotplug(state: State, vm: Vm, keys: Collection[str]) -> None:
    """Apply those of the keys that a running VM can take. The others silently stay pending."""
    _drop_no_ops(vm)
    errors = {}
    features = _features(vm)  # A change to them counts from the next request.
    for key in [*sorted(vm.pending_deletes), *vm.pending]:
        try:
            if _destroys_saved_disk(vm, key):
                raise _HotplugFailed(f"unable to delete '{vm.drives()[key].file}' - volume is still in use (snapshot?)")
            if family(key) in _AT_ONCE or (key in keys and _can_hotplug(vm, key, features)):
                _note_for_cloud_init(vm, key)
                _apply(state, vm, key)
        except _HotplugFailed as error:
            errors[key] = f"hotplug problem - {error}\n"
    vm.tidy()
    if errors:
        raise bad_parameters(errors)
    if "cloudinit" in features and vm.stale_cloud_init:
        cloud_init.regenerate(state, vm)


def _destroys_saved_disk(vm: Vm, key: str) -> bool:
    """That fails, and stays pending."""
    return bool(vm.pending_deletes.get(key)) and key in DRIVES and disks.is_in_snapshot(vm, vm.drives()[key])


def _drop_no_ops(vm: Vm) -> None:
    vm.pending = {key: value for key, value in vm.pending.items() if vm.config.get(key) != value}
    vm.pending_deletes = {key: force for key, force in vm.pending_deletes.items() if key in vm.config}


def _apply(state: State, vm: Vm, key: str) -> None:
    old, new = vm.config.pop(key, None), vm.pending.pop(key, None)
    destroy = vm.pending_deletes.pop(key, False)
    if new is not None:
        vm.config[key] = new
        if key in DRIVES and (old and Drive.parse(key, old).file) != Drive.parse(key, new).file:
            plug(vm, key)
    if key in DRIVES and old is not None:
        replaced = Drive.parse(key, old)
        file = new and Drive.parse(key, new).file
        # A live change of medium frees a cloud-init volume only if it is an eject.
        is_forgotten = vm.running and replaced.is_cloud_init and file not in (None, "none")
        if file != replaced.file and not is_forgotten:
            disks.detach(state, vm, replaced, destroy=destroy)


def _note_for_cloud_init(vm: Vm, key: str) -> None:
    if family(key) in _FEEDS_CLOUD_INIT:
        in_image = vm.stale_cloud_init.setdefault(key, vm.config.get(key))
        if in_image == vm.pending.get(key):
            del vm.stale_cloud_init[key]


def _features(vm: Vm) -> list[str]:
    setting = vm.config.get("hotplug", "1")
    return ["network", "disk", "usb"] if setting == "1" else split_list(setting)


def _can_hotplug(vm: Vm, key: str, features: list[str]) -> bool:
    old, new = vm.config.get(key), vm.pending.get(key)
    if key in DRIVES:
        return _can_hotplug_drive(features, key, old, new)
    if family(key) == "net[n]":
        return _can_hotplug_nic(features, key, old, new)
    if key == "hotplug":
        return not {"cpu", "memory"} & {*split_list(old or ""), *split_list(new or "")}
    if key == "balloon":
        return (old == "0") == (new == "0")
    if key == "agent" and old and new:
        ignored = {"fstrim_cloned_disks": ""}
        return parse(key, old) | ignored == parse(key, new) | ignored
    if family(key) == "usb[n]" and vm.config.get("ostype") not in ("l26", "win8", "win10", "win11"):
        return False
    return key in ("cpulimit", "cpuunits") or _FEATURE.get(family(key)) in features


def _can_hotplug_drive(features: list[str], slot: str, old: str | None, new: str | None) -> bool:
    if slot in ("efidisk0", "tpmstate0"):
        return False
    if old and new:
        before, after = Drive.parse(slot, old), Drive.parse(slot, new)
        if before.is_cdrom != after.is_cdrom:
            raise _HotplugFailed("unable to change media type")
        if before.is_cdrom:
            return True
        if before.file == after.file:
            return all(before.options.get(option) == after.options.get(option) for option in _COLD_DISK_OPTIONS)
    return "disk" in features and slot.startswith(("scsi", "virtio"))


def _can_hotplug_nic(features: list[str], slot: str, old: str | None, new: str | None) -> bool:
    before, after = parse(slot, old or ""), parse(slot, new or "")
    is_same_card = all(before.get(key) == after.get(key) for key in ("model", "macaddr", "queues", "mtu"))
    if not (is_same_card or "network" in features):
        return False
    if after.get("bridge", BRIDGES[0]) not in BRIDGES:
        raise _HotplugFailed(f"bridge '{after['bridge']}' does not exist")
    return True
