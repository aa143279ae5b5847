"""What a change to a VM's cloud-init data will do in the guest, and what it will not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..._pve.guest.model import Vm
from ..._pve.guest.seed_names import parse_iso
from ..._pve.guest.values import fields_of
from ..cloud_init import KEY
from ..steps import Configure, VmStep
from .model import own_iso, own_snippets
from .steps import UploadSeed, WriteSnippets

# cloud-init sets the host name at every boot, and nearly everything else once for each instance id.
_EVERY_BOOT = ("name",)


@dataclass(frozen=True)
class Effects:
    delivery: str  # none, proxmox, snippet or iso
    reprovisions: bool
    at_next_start: list[str]
    after_reprovision: list[str]


def effects(before: Vm | None, after: Vm, steps: Sequence[VmStep], *, new_id: bool) -> Effects:
    """`new_id` says whether a pinned instance id changes."""
    changed = _changed(after, steps) if after.has_cloud_init and before else []
    pinned = bool(parse_iso(own_iso(after) or "")) or "meta" in after.fields("cicustom")
    # Proxmox's own id is a hash of the user and network data.
    reprovisions = before is not None and (new_id if pinned else bool(set(changed) - {"vendor_data"}))
    now = [name for name in changed if reprovisions or name in _EVERY_BOOT]
    return Effects(_delivery(after), reprovisions, now, [name for name in changed if name not in now])


def _delivery(vm: Vm) -> str:
    if not vm.has_cloud_init:
        return "none"
    return "iso" if own_iso(vm) else "snippet" if own_snippets(vm) else "proxmox"


def _mac(key: str, value: str | None) -> str:
    return fields_of(key, value or "").get("macaddr", "").upper()


def _changed(vm: Vm, steps: Sequence[VmStep]) -> list[str]:
    keys = {key for step in steps if isinstance(step, (Configure, WriteSnippets)) for key in step.changes}
    changed = {key for key in keys if KEY.fullmatch(key) or key == "name" or key.endswith("_data")}
    edits = (change for step in steps if isinstance(step, Configure) for change in step.changes.items())
    # The network data matches each card by its MAC.
    changed |= {
        key for key, (old, new) in edits if f"ipconfig{key[3:]}" in vm.config and _mac(key, old) != _mac(key, new)
    }
    if any(isinstance(step, UploadSeed) and not step.only_renames for step in steps):
        changed.add("seed ISO")
    if any(isinstance(step, WriteSnippets) for step in steps):
        changed -= {"cicustom", "meta_data"}
    changed -= {f"{part}_data" for step in steps if isinstance(step, WriteSnippets) for part in step.renamed}
    return sorted(changed)
