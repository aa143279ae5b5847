"""A VM's snapshots, and the steps that change them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from .._pve.guest.model import Vm

# The old and the new value of each thing that a step changes. None is "not there".
Changes: TypeAlias = Mapping[str, tuple[str | None, str | None]]


@dataclass(frozen=True)
class Snapshot:
    name: str
    description: str
    ram: bool
    parent: str | None
    time: int | None  # None while it has yet to be taken
    complete: bool = True


@dataclass(frozen=True)
class SnapshotHistory:
    vm: Vm
    snapshots: Mapping[str, Snapshot]  # oldest first
    current: str | None  # the snapshot that the VM's present state descends from


@dataclass(frozen=True)
class Take:
    snapshot: Snapshot

    @property
    def summary(self) -> str:
        return f"take the snapshot {self.snapshot.name}" + (" with RAM" if self.snapshot.ram else "")

    @property
    def changes(self) -> Changes:
        return {key: (None, value) for key, value in _shown(self.snapshot).items()}


@dataclass(frozen=True)
class DescribeSnapshot:
    snapshot: Snapshot
    description: str

    @property
    def summary(self) -> str:
        return f"set the description of the snapshot {self.snapshot.name}"

    @property
    def changes(self) -> Changes:
        return {"description": (self.snapshot.description or None, self.description or None)}


@dataclass(frozen=True)
class RemoveSnapshot:
    snapshot: Snapshot

    @property
    def summary(self) -> str:
        return f"remove the snapshot {self.snapshot.name}"

    @property
    def changes(self) -> Changes:
        return {key: (value, None) for key, value in _shown(self.snapshot).items()}


@dataclass(frozen=True)
class RollBack:
    snapshot: Snapshot
    start: bool
    changes: Changes

    @property
    def summary(self) -> str:
        return f"roll back to the snapshot {self.snapshot.name}"


@dataclass(frozen=True)
class StopThroughHa:
    """A rollback pulls the plug behind HA's back. HA would try to start the locked VM, and end in its error state."""

    summary = "stop through HA"

    @property
    def changes(self) -> Changes:
        return {"status": ("running", "stopped")}


@dataclass(frozen=True)
class AwaitGuest:
    signs: tuple[str, ...]
    summary = "wait for the guest"

    @property
    def changes(self) -> Changes:
        return {}


@dataclass(frozen=True)
class Start:
    summary = "start"

    @property
    def changes(self) -> Changes:
        return {"status": ("stopped", "running")}


SnapshotStep: TypeAlias = Take | DescribeSnapshot | RemoveSnapshot | StopThroughHa | RollBack | Start | AwaitGuest


def _shown(snapshot: Snapshot) -> dict[str, str]:
    shown = {"snapshot": snapshot.name, "description": snapshot.description, "ram": "saved" if snapshot.ram else ""}
    return {key: value for key, value in shown.items() if value}
