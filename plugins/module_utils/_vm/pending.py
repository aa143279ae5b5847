"""Which changes a running VM takes at once, and which wait for a restart."""

from __future__ import annotations

import re

from .._pve.guest.model import Vm
from .._pve.guest.values import DRIVE, NIC, machine_family, same, split_list, value_of
from .cloud_init import KEY as CLOUD_INIT_KEY

_AT_ONCE = re.compile(r"name|description|tags|onboot|protection|startup|shares|hookscript|vmstatestorage|migrate_.*")
_LIVE_LIMITS = ("cpulimit", "cpuunits")
_LIVE_DISK_FIELDS = re.compile(r"backup|replicate|shared|size|(i|m)?b?o?ps.*")
_LIVE_NIC_FIELDS = re.compile(r"bridge|tag|trunks|firewall|rate|link_down")
_TAKE_USB_LIVE = ("l26", "win8", "win10", "win11")


def predict_pending(before: Vm, after: Vm) -> tuple[str, ...]:
    """The keys that would be pending on the running VM `before`, once its config reads like `after`."""
    changed = {
        key for key in {*before.config, *after.config} if not same(key, before.config.get(key), after.config.get(key))
    }
    machine = after.fields("machine").get("type", "pc")
    if "ostype" in changed and after.windows and machine == machine_family(machine):
        changed.add("machine")  # Proxmox pins it to a version.
    waiting = {*before.pending, *(key for key in changed if not _is_live(key, before, after))}
    undone = {key for key in changed & before.in_force.keys() if same(key, before.in_force[key], after.config.get(key))}
    return tuple(sorted(waiting - undone))


def replugged(before: Vm, after: Vm) -> tuple[str, ...]:
    """The NICs that Proxmox would pull out of the running VM `before` and plug in again, which cuts the guest off."""
    running = before.as_running()
    if not before.running or "network" not in _hotplug(running):
        return ()
    edited = (slot for slot in after.nics if not same(slot, before.config.get(slot), after.config[slot]))
    return tuple(
        slot
        for slot in edited
        if slot in running.config and not _differs_only_in(_LIVE_NIC_FIELDS, slot, running, after)
    )


def _hotplug(vm: Vm) -> set[str]:
    setting = vm.config.get("hotplug", "1")
    return set(split_list("network,disk,usb" if setting == "1" else setting))


def _is_live(key: str, before: Vm, after: Vm) -> bool:
    # Proxmox goes by the setting that is in force, not by one that waits or arrives in the same request.
    running = before.as_running()
    hotplug = _hotplug(running)
    if key == "hotplug":
        return not {"cpu", "memory"} & (hotplug | _hotplug(after))
    if key.startswith("usb"):
        return "usb" in hotplug and running.config.get("ostype") in _TAKE_USB_LIVE
    if _AT_ONCE.fullmatch(key) or CLOUD_INIT_KEY.fullmatch(key) or key in _LIVE_LIMITS:
        return True
    if NIC.fullmatch(key):
        return "network" in hotplug or _differs_only_in(_LIVE_NIC_FIELDS, key, before, after)
    if DRIVE.fullmatch(key):
        return _drive_is_live(key, before, after, "disk" in hotplug)
    if key == "balloon":
        # The target can move; the device cannot come or go.
        return (before.config.get(key) == "0") == (after.config.get(key) == "0")
    if key == "agent":
        return _differs_only_in(re.compile("fstrim_cloned_disks"), key, before, after)
    return {"memory": "memory", "vcpus": "cpu", "tablet": "usb"}.get(key) in hotplug


def _drive_is_live(key: str, before: Vm, after: Vm, hotplug: bool) -> bool:
    old, new = before.drives.get(key), after.drives.get(key)
    if old is None or new is None:
        return hotplug and key.startswith(("scsi", "virtio"))
    return (old.cdrom and new.cdrom) or _differs_only_in(_LIVE_DISK_FIELDS, key, before, after)


def _differs_only_in(live: re.Pattern[str], key: str, before: Vm, after: Vm) -> bool:
    def fixed(vm: Vm) -> str:
        return value_of(key, {name: text for name, text in vm.fields(key).items() if not live.fullmatch(name)})

    return key in before.config and key in after.config and same(key, fixed(before), fixed(after))
