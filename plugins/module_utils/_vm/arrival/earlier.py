"""The record of a seed that is older than the record. Its guest is taken to have what is stored. Pure."""

from __future__ import annotations

from dataclasses import replace

from ..._core.options import Params
from ..._pve.guest.cloud_record import CloudRecord
from ..._pve.guest.model import Vm
from ..seed.kinds import Config, recognise
from ..seed.model import FoundSeed, Seed, given_parts, own_iso, stored_parts
from ..seed.plan import recipe
from ..seed.text import as_mapping
from .hook import is_cloud_config
from .marks import marks_of, named_account, of_part


def with_stored_data(record: CloudRecord, params: Params, before: Vm, after: Vm, found: FoundSeed) -> CloudRecord:
    given = {part: value for part, value in given_parts(params).items() if part in stored_parts(before)}
    seed, attached = replace(recipe(params, found, record), reprovision=None), own_iso(before)

    def is_stored(part: str, vm: Vm) -> bool:
        if attached:
            return seed.as_attached(attached, vm).iso_volid(vm, attached.partition(":")[0]) == attached
        return part not in found.snippets or seed.is_held_by(found.snippets[part], part, vm)

    for part in [part for part in given if not of_part(record.drive, part)]:
        is_same = given[part] != "" and (is_stored(part, before) or is_stored(part, after))
        had = given[part] if is_same else _from_snippet(seed, part, found.snippets.get(part), before)
        marks = {f"{part}_unknown"} if had is None else marks_of(part, had)
        accounts = record.accounts | named_account(had if part == "user" else None)
        record = replace(record, drive=record.drive | marks, guest=record.guest | marks, accounts=accounts)
    return record


def _from_snippet(seed: Seed, part: str, stored: bytes | None, vm: Vm) -> object:
    """What it was made from, as far as that can be told."""
    if stored is None:
        return None
    if part == "meta":
        return {key: value for key, value in as_mapping("meta_data", stored).items() if key != "instance-id"}
    if part != "user":
        return stored
    given = recognise("user_data", seed.given.get("user", {}))
    if not (is_cloud_config(stored) and isinstance(given, Config)):
        return None
    old = as_mapping("user_data", stored)
    layouts = [as_mapping("user_data", replace(seed, layout=layout).render("user", vm)) for layout in (1, seed.layout)]
    same = {key for key in old if any(old[key] == each.get(key) for each in layouts)}
    # Where the file differs from today's it has the old value. Elsewhere the VM's own may be mixed in.
    return {
        key: given.content[key] if key in same else old[key] for key in old if key in given.content or key not in same
    }
