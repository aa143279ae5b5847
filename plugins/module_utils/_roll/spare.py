"""The spare: a clone that never runs, and hands its disks to the VM that is rebuilt.

Proxmox can import a template's disk only on the template's node, and only as a full copy. A clone has neither limit.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._core.options import Params
from .._core.properties import MIB
from .._pve.cluster import Storage
from .._pve.guest.model import Vm
from .._pve.session import Session
from .._vm.managed import ManagedVm
from .options import as_params

# No inventory has it, so no spare is an orphan.
SPARE_OWNER = "drawbridge/spares"


def spare_of(session: Session, vm: Vm, timeout: int, **options: Any) -> ManagedVm:
    name = f"spare-{vm.vmid}-{(vm.uuid or 'none')[:8]}"
    return ManagedVm(session, as_params({"name": name, "owner": SPARE_OWNER, "timeout": timeout, **options}))


def drop_spare(session: Session, vm: Vm, timeout: int) -> None:
    if (spare := spare_of(session, vm, timeout)).before is None:
        return
    if spare.before.flag("protection"):
        converge(spare_of(session, vm, timeout, protection=False))
    converge(spare_of(session, vm, timeout, state="absent"))


def converge(spare: ManagedVm) -> None:
    plan = spare.plan()
    spare.check(plan)
    for step in plan.steps:
        spare.apply(step)
    spare.finish()


def spare_options(
    params: Params, vm: Vm, template: Vm, slots: Mapping[str, str], storages: Mapping[str, Storage]
) -> dict[str, Any]:
    """What is not declared stays as the old disk has it: its storage, at least its size, and a format but raw. Pure."""
    slot, theirs = next(iter(slots.items()))
    old, new = vm.drives[slot], template.drives[theirs]
    declared: Params = next((disk for disk in params["disks"] or () if disk["slot"] == slot), {})
    storage = declared.get("storage") or params["storage"] or old.storage
    kept_size = f"{old.size // MIB}M" if old.size and old.size > (new.size or 0) else None
    kept_format = old.format if storage == old.storage and old.format != "raw" else None
    disk = {"size": declared.get("size") or kept_size, "format": declared.get("format") or kept_format}
    # A clone is copied on its template's node, which may lack the VM's local storage.
    in_reach = template.node == vm.node or (storage in storages and storages[storage].shared)
    copies = in_reach and (params["storage"] or storage != new.storage)
    return {
        "clone": str(template.vmid or template.name),
        "node": vm.node,
        "pool": vm.pool,
        "full_clone": params["full_clone"],
        "storage": storage if copies else None,
        "disks": [{"slot": theirs, "storage": storage, **disk}],
        "on_boot": False if template.flag("onboot") else None,
        **_firmware(params, vm, slots, storage),
    }


def _firmware(params: Params, vm: Vm, slots: Mapping[str, str], storage: str) -> dict[str, Any]:
    """The template's, or else fresh ones of the old kind."""
    kinds: dict[str, tuple[str, Params]] = {
        "efidisk0": ("efi_disk", {"pre_enrolled_keys": vm.fields("efidisk0").get("pre-enrolled-keys") == "1"}),
        "tpmstate0": ("tpm", {"version": vm.fields("tpmstate0").get("version", "v1.2")}),
    }
    homes = {slot: vm.drives[slot].storage if slot in vm.drives else storage for slot in slots}
    return {
        option: {"storage": (params[option] or {}).get("storage") or homes[slot], **kind}
        for slot, (option, kind) in kinds.items()
        if slot in slots
    }
