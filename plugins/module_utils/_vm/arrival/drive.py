"""What a task does to a VM's cloud-init drive, in the terms of its record. Pure."""

from __future__ import annotations

from dataclasses import replace

from ..._core.options import Params
from ..._pve.guest.cloud_record import NO_USER_DATA, CloudRecord
from ..._pve.guest.model import Vm
from ..._pve.guest.seed_names import is_seed
from ..seed.kinds import reads_cloud_init
from ..seed.model import FoundSeed, given_parts, own_iso, own_snippets, stored_parts
from ..seed.plan import recipe
from .marks import marks_of, of_part
from .plan import DriveEdit, Way


def is_pinned(vm: Vm) -> bool:
    """Whether its instance id stays through an edit."""
    return own_iso(vm) is not None or "meta" in vm.fields("cicustom")


def drive_of(params: Params, before: Vm, after: Vm, found: FoundSeed | None, record: CloudRecord) -> DriveEdit:
    """`after` has the task's settings, but not yet its seed ISO."""
    given, is_iso = given_parts(params), found is not None and found.delivery == "iso"
    marks = {part: marks_of(part, value) for part, value in given.items()}
    custom = {} if is_iso else after.fields("cicustom")
    hides = {"user"} if "user" in custom and not is_seed(custom["user"]) else set()
    if "network" in custom or (is_iso and given.get("network", "network" in stored_parts(before))):
        hides.add("network")
    way = _way(after, found, record, given) if is_iso or is_pinned(after) else "anew"
    ids = None if way == "anew" or found is None else _new_id(params, before, after, found)
    return DriveEdit(way, marks, frozenset(hides), given.get("user"), ids)


def with_known_data(record: CloudRecord, params: Params, before: Vm, after: Vm, found: FoundSeed | None) -> CloudRecord:
    """A seed can be older than the record. Its guest is taken to have what is stored there."""
    given = {part: value for part, value in given_parts(params).items() if part in stored_parts(before)}
    if found is None or not (unmarked := [part for part in given if not of_part(record.drive, part)]):
        return record
    seed, attached = replace(recipe(params, found, record), reprovision=None), own_iso(before)

    def is_stored(part: str, vm: Vm) -> bool:
        if attached:
            return seed.as_attached(attached, vm).iso_volid(vm, attached.partition(":")[0]) == attached
        return part not in found.snippets or seed.is_held_by(found.snippets[part], part, vm)

    marks = {
        mark
        for part in unmarked
        for mark in (
            marks_of(part, given[part])
            if given[part] != "" and (is_stored(part, before) or is_stored(part, after))
            else _unknown(part, given[part])
        )
    }
    return replace(record, drive=record.drive | marks, guest=record.guest | marks)


def _unknown(part: str, given: object) -> set[str]:
    """Every VM with snippets has one for its instance id, so that one's presence says nothing."""
    return set() if part == "meta" and not marks_of(part, given) else {f"{part}_unknown"}


def _way(vm: Vm, found: FoundSeed | None, record: CloudRecord, given: dict[str, object]) -> Way:
    if found is None:
        return "none"
    if not all(reads_cloud_init(given.get(part, found.snippets.get(part))) for part in ("user", "vendor")):
        return "foreign"
    has_its_own = "user" in vm.fields("cicustom") and NO_USER_DATA not in record.drive
    return "none" if found.delivery == "snippet" and has_its_own and "user" not in given else "hook"


def _new_id(params: Params, before: Vm, after: Vm, found: FoundSeed) -> tuple[str, str] | None:
    # A snippet that is out of reach, as on a node that the VM has left, is no sign that the guest's id changes.
    is_lost = "meta" in own_snippets(before) and "meta" not in found.snippets
    is_ours = found.delivery == "iso" or "meta" in own_snippets(after)
    new = recipe(params, found, CloudRecord()).instance_id(after)
    return (found.instance_id or "", new) if is_ours and not is_lost and new != found.instance_id else None
