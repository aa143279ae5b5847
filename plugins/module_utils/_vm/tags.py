"""A VM's tags. Where it keeps those of other tools, the tag record says which are ours. See docs/stored-data.md."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .._core.errors import invalid_option
from .._core.options import Params
from .._core.properties import wire_value
from .._pve.api import Api
from .._pve.guest.model import Vm
from .._pve.guest.records import TAGS
from .._pve.guest.tags import case_matters
from .._pve.guest.values import split_tags
from .birth import is_new
from .edits import Edit, SetRecords

# Not an option: the module adds it to the task's, where the cluster tells tags apart by their case.
_KEEP_CASE = "tags_keep_case"
_TAG = re.compile(r"[+-]?[A-Za-z0-9_][A-Za-z0-9_+.-]*")
_BETWEEN = "~"  # No tag has it, and a record need not encode it.


@dataclass(frozen=True)
class SetTags:
    """It is rendered against the config that it replaces, so a tag that someone adds meanwhile can stay."""

    adding: frozenset[str]
    removing: frozenset[str]
    keeps_the_rest: bool
    keep_case: bool
    key: str = "tags"

    def render(self, vm: Vm) -> str | None:
        text = vm.config.get(self.key, "")
        stored = set(split_tags(text, keep_case=self.keep_case))
        tags = (self.adding | (stored if self.keeps_the_rest else set())) - self.removing
        # Version 8 stores the tags of a new VM as they are sent, capitals included.
        return (text if tags == stored else ";".join(sorted(tags))) or None


@dataclass(frozen=True)
class _Wanted:
    listed: frozenset[str]
    added: frozenset[str]
    removed: frozenset[str]

    @property
    def is_relative(self) -> bool:
        return bool(self.added or self.removed) and not self.listed


def with_tag_style(api: Api, params: Params, origin: Vm | None) -> Params:
    """`origin` is the VM, or what it is cloned from."""
    wanted, stored = _text(params), origin.config.get("tags", "") if origin else ""
    return {**params, _KEEP_CASE: wanted is not None and case_matters(api, wanted, stored)}


def tag_edit(params: Params, vm: Vm) -> Edit:
    wanted, keep_case = _wanted(params), bool(params.get(_KEEP_CASE))
    adding = wanted.listed | wanted.added
    # What a new clone has is its template's, and no other tool's.
    if wanted.is_relative or not params["keep_other_tags"] or is_new(vm):
        return SetTags(adding, wanted.removed, wanted.is_relative, keep_case)
    ours = recorded_tags(vm, keep_case=keep_case)
    return SetTags(adding, wanted.removed | (frozenset(ours) - adding), True, keep_case)


def recorded_tags(vm: Vm, *, keep_case: bool) -> list[str]:
    return split_tags(TAGS.of(vm).get("ours", "").replace(_BETWEEN, ";"), keep_case=keep_case)


def tag_record_edits(params: Params, vm: Vm) -> Iterator[Edit]:
    """They go in the same write as the tags. Proxmox takes none for a hibernated VM."""
    if _text(params) is None or vm.hibernated or (wanted := _wanted(params)).is_relative:
        return
    ours = _BETWEEN.join(sorted(wanted.listed - wanted.removed)) if params["keep_other_tags"] else ""
    if ours or TAGS.of(vm):
        yield SetRecords({TAGS: {"ours": ours}})


def _text(params: Params) -> str | None:
    given = (params["config"] or {}).get("tags") if params["tags"] is None else ";".join(params["tags"])
    return None if given is None else wire_value(given)


def _wanted(params: Params) -> _Wanted:
    tags = split_tags(_text(params) or "", keep_case=bool(params.get(_KEEP_CASE)))
    for tag in tags:
        if not _TAG.fullmatch(tag):
            raise invalid_option(f"{tag!r} cannot be a tag.", fix="Use letters, digits and _+.- only.")
    added, removed = (frozenset(tag[1:] for tag in tags if tag[0] == sign) for sign in "+-")
    return _Wanted(frozenset(tag for tag in tags if tag[0] not in "+-"), added, removed)
