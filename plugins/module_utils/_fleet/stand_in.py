"""A VM to plan against when the real one is not read, or cannot be."""

from __future__ import annotations

from .._core.options import Params
from .._pve.cluster import Listed
from .._pve.guest.model import HALTED, Vm
from .._pve.guest.volumes import belongs_to
from .._vm.seed.model import FoundSeed, asks_for_seed

_CLOUD_INIT_SLOTS = ("ide2", "ide0", "sata5", "sata4", "sata3")
# No storage has this name.
UNKNOWN = "?"


def stand_in(params: Params, node: str, listed: Listed | None = None, *, status: str = "stopped") -> Vm:
    """It has every device that the options name, and none of their values.

    So a plan for it fails only on options that no VM would take, and holds every change that the real one may need.
    """
    config = {"name": params["name"] or "", "agent": "1", **_devices(params, listed.vmid if listed else None)}
    taken = {*(disk["slot"] for disk in params["disks"] or ()), *(params["config"] or ())}
    seed_slot = next((slot for slot in _CLOUD_INIT_SLOTS if slot not in taken), "scsi30")
    config[seed_slot] = f"{UNKNOWN}:cloudinit,media=cdrom"
    if "scsi29" not in taken:
        config["scsi29"] = f"{UNKNOWN}:disk"  # new disks go where the others are
    if listed is None:
        return Vm(None, node, config)
    # The listing lags, so the vm module judges a VM that cannot be resumed.
    run_state = "paused" if status in HALTED else None
    running = status == "running" or run_state is not None
    return Vm(listed.vmid, listed.node, config, running=running, run_state=run_state, pool=listed.pool)


def assumed_seed(params: Params) -> FoundSeed | None:
    wanted = params["cloud_init"] or {}
    if not asks_for_seed(params):
        return None
    return FoundSeed(wanted["delivery"] or "snippet", wanted["storage"] or "local", shared=False)


def shape_of(params: Params) -> Params:
    """Without the values that make no difference to what a plan needs."""
    nics = [{**nic, **{name: bool(nic[name]) for name in ("ip", "ip6", "mac")}} for nic in params["nics"] or ()]
    return {**params, "name": None, "vmid": None, "nics": nics}


def _devices(params: Params, vmid: int | None) -> dict[str, str]:
    config = {device["slot"]: f"mapping={UNKNOWN}" for option in ("pci", "usb") for device in params[option] or ()}
    for nic in params["nics"] or ():
        config[nic["slot"]] = "virtio"
        config[nic["slot"].replace("net", "ipconfig")] = "ip=192.0.2.1/32,ip6=2001:db8::1/128"
    for disk in params["disks"] or ():
        volume = disk["volume"] if disk["state"] != "detached" else None
        # An entry that destroys another guest's volume is wrong only where the slot really holds that.
        if not disk["iso"] and not (volume and disk["state"] == "destroyed" and not belongs_to(volume, vmid)):
            config[disk["slot"]] = volume or f"{UNKNOWN}:disk"
    for option, slot in (("efi_disk", "efidisk0"), ("tpm", "tpmstate0")):
        if params[option] is not None:
            config[slot] = f"{UNKNOWN}:disk"
    return {"net0": "virtio", **config}
