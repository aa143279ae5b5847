"""The options that declare one VM as it is. The vm module's planner has the last word on each. Pure."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from .._core.errors import Failure
from .._pve.guest.mark import notes_of
from .._pve.guest.model import Vm
from .._pve.guest.seed_names import is_seed, is_seed_of
from .._pve.guest.values import DRIVE
from .._vm.configure import gather_edits, wanted_notes
from .._vm.disks import plan_disks
from .._vm.edits import outstanding
from .._vm.validation import parse_options
from .credentials import may_be_secret
from .keys import Wording, as_options, as_raw
from .leaves import Leaves, nested

# What Proxmox keeps for itself, and what tells one VM from its copy.
_NO_SETTING = re.compile(r"digest|lock|meta|name|parent|running.*|snap.*|template|unused\d+|vmgenid|vmstate")


@dataclass(frozen=True)
class Portrait:
    leaves: Leaves
    remarks: list[str]  # for the reader of the inventory


def portray(vm: Vm, secrets: Collection[str]) -> Portrait:
    """`secrets` are those of the connection."""
    keys = [key for key in sorted(vm.config) if _is_setting(key, vm)]
    secret = [key for key in keys if may_be_secret(key, vm, secrets)]
    worded = {key: as_options(key, vm) or as_raw(key, vm) for key in keys if key not in secret}
    if not _changes_nothing(_joined(worded), vm):
        worded = {key: wording for key in worded if (wording := _harmless(key, worded[key], vm))}
    leaves = {**_identity(vm), **_joined(worded)}
    if vm.has_cloud_init and not any(place[0] == "cloud_init" for place in leaves):
        leaves["cloud_init",] = {}
    unsaid = [f"{key}.{name}" for key, wording in worded.items() for name in wording.unsaid]
    unsaid += [key for key in keys if key not in worded and key not in secret]
    return Portrait(leaves, list(_remarks(vm, secret, sorted(unsaid))))


def _is_setting(key: str, vm: Vm) -> bool:
    """The option cloud_init stands for a seed ISO. Proxmox reads an empty value back as one space."""
    if key == "smbios1":
        return bool(vm.fields(key).keys() - {"uuid", "base64"})
    if key == "cicustom" and _seeds(vm):
        return False
    if DRIVE.fullmatch(key):
        return not is_seed(vm.drives[key].volume)
    return not _NO_SETTING.fullmatch(key) and bool(notes_of(vm) if key == "description" else vm.config[key].strip())


def _joined(worded: Mapping[str, Wording]) -> Leaves:
    return {place: value for wording in worded.values() for place, value in wording.leaves.items()}


def _harmless(key: str, preferred: Wording, vm: Vm) -> Wording | None:
    wordings = (preferred, _without_odd_fields(key, preferred, vm), as_raw(key, vm))
    return next((each for each in wordings if _changes_nothing(each.leaves, vm)), None)


def _without_odd_fields(key: str, wording: Wording, vm: Vm) -> Wording:
    """Such as one that Proxmox no longer takes. It must not cost a disk its entry."""
    dotted = (place for place in wording.leaves if place[0] == "config" and place[1] != key)
    odd = [place for place in dotted if not _changes_nothing({place: wording.leaves[place]}, vm)]
    kept = {place: value for place, value in wording.leaves.items() if place not in odd}
    return Wording(kept, tuple(place[1].partition(".")[2] for place in odd))


def _changes_nothing(leaves: Leaves, vm: Vm) -> bool:
    params, failures = parse_options({**nested(leaves), "vmid": vm.vmid})
    if params is None or failures or wanted_notes(params) not in (None, notes_of(vm)):
        return False
    try:
        # The description also holds the mark, which is for adopting to write.
        edited = outstanding(gather_edits(params, vm), vm).keys() - {"description"}
        return not edited and not list(plan_disks(params, vm))
    except Failure:
        return False


def _identity(vm: Vm) -> Leaves:
    """HA chooses the node of its resources."""
    where: dict[str, object] = {"ha": True} if vm.ha_state else {"node": vm.node}
    values = {"vmid": vm.vmid, "state": _state(vm), "pool": vm.pool, **where}
    return {(name,): value for name, value in values.items() if value is not None}


def _state(vm: Vm) -> str:
    """`present` leaves the power alone, where either of the others would change it, or what HA wants of it."""
    state = "started" if vm.running else "stopped"
    return "present" if vm.hibernated or vm.run_state or vm.ha_state not in (None, "ignored", state) else state


def _seeds(vm: Vm) -> list[str]:
    return list(filter(is_seed, [*vm.fields("cicustom").values(), *(drive.volume for drive in vm.drives.values())]))


def _remarks(vm: Vm, secret: list[str], unsaid: list[str]) -> Iterator[str]:
    if _state(vm) == "present":
        condition = "hibernated" if vm.hibernated else vm.run_state or f"in the HA state {vm.ha_state}"
        yield f"It is {condition}, so its state is `present`, which leaves the power alone."
    if "lock" in vm.config and not vm.hibernated:
        yield f"It is locked ({vm.config['lock']}), and `up` waits for that to end."
    if vm.pending:
        yield f"Declared as they will be after its next restart: {', '.join(vm.pending)}."
    if unexpected := [key for key in secret if key != "cipassword"]:
        yield f"May hold a secret, so not declared and left alone: {', '.join(unexpected)}."
    if unsaid:
        yield f"Not declared, and left alone: {', '.join(unsaid)}."
    if any(not is_seed_of(volid, vm.vmid) for volid in _seeds(vm)):
        yield "It still uses the cloud-init data of the VM that it was cloned from, which `up` takes away."
    elif _seeds(vm):
        yield "Its cloud-init data stays, but is not read back. Give `cloud_init.user_data` and the like again."
