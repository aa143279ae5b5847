"""What a task does to a VM's cloud-init drive, in the terms of its record. Pure."""

from __future__ import annotations

from ..._core.options import Params
from ..._pve.guest.cloud_record import NO_USER_DATA, CloudRecord
from ..._pve.guest.model import Vm
from ..._pve.guest.seed_names import is_seed
from ..seed.kinds import reads_cloud_init
from ..seed.model import FoundSeed, given_parts, own_iso, own_snippets, stored_parts
from ..seed.plan import recipe
from .marks import marks_of
from .plan import DriveEdit, Way


def is_pinned(vm: Vm) -> bool:
    """Whether its instance id stays through an edit."""
    return own_iso(vm) is not None or "meta" in vm.fields("cicustom")


def drive_of(params: Params, before: Vm, after: Vm, found: FoundSeed | None, record: CloudRecord) -> DriveEdit:
    """`after` has the task's settings, but not yet its seed ISO."""
    given, is_iso = given_parts(params), found is not None and found.delivery == "iso"
    marks = {part: marks_of(part, value) for part, value in given.items()}
    custom = {} if is_iso else after.fields("cicustom")
    hides = {part for part in ("user", "network") if part in custom and not is_seed(custom[part])}
    # Empty network data stands for the VM's own settings.
    if given.get("network", "network" in (stored_parts(before) if is_iso else custom)):
        hides.add("network")
    way = _way(after, found, record, given) if is_iso or is_pinned(after) else "anew"
    ids = None if way == "anew" or found is None else _new_id(params, before, after, found, record)
    return DriveEdit(way, marks, frozenset(hides), given.get("user"), ids)


def _way(vm: Vm, found: FoundSeed | None, record: CloudRecord, given: dict[str, object]) -> Way:
    if found is None:
        return "none"
    if not all(reads_cloud_init(given.get(part, found.snippets.get(part))) for part in ("user", "vendor")):
        return "foreign"
    has_its_own = "user" in vm.fields("cicustom") and NO_USER_DATA not in record.drive
    return "none" if found.delivery == "snippet" and has_its_own and "user" not in given else "hook"


def _new_id(params: Params, before: Vm, after: Vm, found: FoundSeed, record: CloudRecord) -> tuple[str, str] | None:
    # A snippet that is out of reach, as on a node that the VM has left, is no sign that the guest's id changes.
    is_lost = "meta" in own_snippets(before) and "meta" not in found.snippets
    is_ours = found.delivery == "iso" or "meta" in own_snippets(after)
    new = recipe(params, found, CloudRecord()).instance_id(after)
    # An edit that waits has already changed the id that is now pinned.
    old = None if record.waits and not is_pinned(before) else found.instance_id
    return (old or "", new) if is_ours and not is_lost and new != old else None
