"""Changes to one config key.

An edit says what to change, not the final text. A clone's id, MACs and volumes are unknown when it is planned, so
the same edit is rendered twice: against the expected VM for the plan, and against the real one when it is sent.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from .._pve.guest.account import record_of
from .._pve.guest.mark import account_of, described, image_of, is_marked_adopted, notes_of, owner_of, within_limit
from .._pve.guest.model import Vm
from .._pve.guest.records import BOOT, SOURCE, Records, records_of, with_records
from .._pve.guest.values import same, value_of
from .._pve.guest.volumes import base_of


class Edit(Protocol):
    @property
    def key(self) -> str: ...

    def render(self, vm: Vm) -> str | None:
        """The key's new value, or None to remove it."""


@dataclass(frozen=True)
class Put:
    key: str
    value: str | None

    def render(self, vm: Vm) -> str | None:
        return self.value


@dataclass(frozen=True)
class Merge:
    """Set some fields of a property string, which Proxmox only ever replaces whole. None removes a field."""

    key: str
    fields: Mapping[str, str | None]
    if_new: Mapping[str, str] = field(default_factory=dict)  # what the key starts from when it is not set
    keep: tuple[str, ...] | None = None  # the only other fields that survive; None for all

    def render(self, vm: Vm) -> str | None:
        base = vm.fields(self.key) if self.key in vm.config else self.if_new
        kept = {name: text for name, text in base.items() if self.keep is None or name in self.keep}
        fields = {name: text for name, text in {**kept, **self.fields}.items() if text is not None}
        return value_of(self.key, fields) or None


@dataclass(frozen=True)
class Describe:
    """Set the notes or the owner. The one that is None stays, and so do the records."""

    notes: str | None
    owner: str | None
    key: str = "description"

    def render(self, vm: Vm, stored: Vm | None = None) -> str | None:
        """`stored` is the VM before the other edits, which may change the UUID that its record names."""
        notes = notes_of(vm) if self.notes is None else self.notes
        owner, stored = self.owner or owner_of(vm), stored or vm
        account = (account_of if owner and vm.windows else record_of)(stored)
        records, adopted = records_of(stored), is_marked_adopted(stored)
        if owner != owner_of(stored):
            # An adopted VM is never due for a rebuild, whatever it was cloned from.
            records, adopted = {**records, SOURCE: {}}, any(map(base_of, stored.volumes.values()))
        description = described(notes, owner, vm.vmid, vm.uuid, account, image_of(stored), adopted)
        return with_records(description, records, vm.vmid, vm.uuid) or None


@dataclass(frozen=True)
class Note:
    """Set fields of the boot record. None removes one."""

    fields: Mapping[str, str | None]
    key: str = "description"

    def render(self, vm: Vm) -> str | None:
        return SetRecords({BOOT: {**BOOT.of(vm), **self.fields}}).render(vm)


@dataclass(frozen=True)
class SetRecords:
    """Replace whole records. An empty one goes."""

    records: Records
    key: str = "description"

    def render(self, vm: Vm) -> str | None:
        records = {**records_of(vm), **self.records}
        return within_limit(with_records(vm.config.get(self.key, ""), records, vm.vmid, vm.uuid)) or None


def outstanding(edits: Iterable[Edit], vm: Vm) -> dict[str, str | None]:
    """The keys that differ, with their new values. Later edits of a key build on earlier ones."""
    edited = vm
    keys = []
    for edit in edits:
        value = edit.render(edited, vm) if isinstance(edit, Describe) else edit.render(edited)
        edited = edited.with_config({edit.key: value})
        keys.append(edit.key)
    return {key: edited.config.get(key) for key in keys if not same(key, vm.config.get(key), edited.config.get(key))}
