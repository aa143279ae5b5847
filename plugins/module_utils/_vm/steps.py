"""The steps of a plan for one VM.

`kind` names a step in a plan's JSON. `summary` and `changes` are shown to the user and hold no secret. `holds`
says whether a VM is already as the step would leave it, which is how a write with a lost answer is looked up.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from .._core.properties import format_size
from .._pve.guest.model import Vm
from .._pve.guest.seed_names import without_hashes
from .edits import Edit, SetRecords, outstanding
from .obstacles import Obstacle
from .unmade import in_words

Changes: TypeAlias = "Mapping[str, tuple[str | None, str | None]]"


@dataclass(frozen=True)
class VmStep:
    @property
    def kind(self) -> str:
        raise NotImplementedError

    @property
    def summary(self) -> str:
        raise NotImplementedError

    @property
    def changes(self) -> Changes:
        return {}

    @property
    def destroys(self) -> list[str]:
        """The volumes whose data is lost."""
        return []

    def holds(self, vm: Vm) -> bool:
        return False


@dataclass(frozen=True)
class NewVm(VmStep):
    name: str
    vmid: int | None
    node: str
    pool: str | None
    notes: str
    owner: str | None

    def _born(self) -> dict[str, tuple[str | None, str | None]]:
        facts = {"name": self.name, "node": self.node, "pool": self.pool, "owner": self.owner}
        return {key: (None, value) for key, value in {**facts, "description": self.notes}.items() if value}


@dataclass(frozen=True)
class Clone(NewVm):
    kind = "clone"
    source: Vm
    full: bool
    storage: str | None
    format: str | None = None

    @property
    def summary(self) -> str:
        return f"clone {self.source} to {self.name} on {self.node} ({'full' if self.full else 'linked'})"

    @property
    def changes(self) -> Changes:
        return {**self._born(), "clone": (None, self.source.name)}


@dataclass(frozen=True)
class Create(NewVm):
    kind = "create"
    config: Mapping[str, str]
    shown: Changes

    @property
    def summary(self) -> str:
        return f"create {self.name} on {self.node}"

    @property
    def changes(self) -> Changes:
        return {**self._born(), **self.shown}


@dataclass(frozen=True)
class Configure(VmStep):
    kind = "configure"
    edits: tuple[Edit, ...] = field(repr=False)
    shown: Changes

    @property
    def summary(self) -> str:
        sets = [key for key, (_before, after) in self.shown.items() if after is not None]
        unsets = [key for key in self.shown if key not in sets]
        parts = [f"{verb} {', '.join(keys)}" for verb, keys in (("set", sets), ("unset", unsets)) if keys]
        is_note = any(isinstance(edit, SetRecords) for edit in self.edits)
        return "; ".join(parts) or ("update the cloud-init record" if is_note else "seal the ownership mark")

    @property
    def changes(self) -> Changes:
        return self.shown

    def holds(self, vm: Vm) -> bool:
        return not outstanding(self.edits, vm)


@dataclass(frozen=True)
class GrowDisk(VmStep):
    kind = "grow_disk"
    slot: str
    before: int | None
    size: int

    @property
    def summary(self) -> str:
        return f"grow {self.slot} to {format_size(self.size)}"

    @property
    def changes(self) -> Changes:
        return {f"{self.slot} size": (format_size(self.before) if self.before else None, format_size(self.size))}

    def holds(self, vm: Vm) -> bool:
        return self.slot in vm.drives and 0 <= (vm.drives[self.slot].size or 0) - self.size < ROUNDING


# LVM rounds a volume up to whole extents.
ROUNDING = 4 * 1024**2


@dataclass(frozen=True)
class MoveDisk(VmStep):
    kind = "move_disk"
    slot: str
    volume: str
    storage: str
    convert: tuple[str, str] | None = None  # its format before and after
    node: str | None = None  # where it is done, if the VM migrates afterwards

    @property
    def summary(self) -> str:
        return f"move {self.slot} to {self.storage}" + (f" as {self.convert[1]}" if self.convert else "")

    @property
    def changes(self) -> Changes:
        pairs = {"storage": (self.volume.partition(":")[0], self.storage), "format": self.convert or ("", "")}
        return {f"{self.slot} {name}": pair for name, pair in pairs.items() if pair[0] != pair[1]}

    def holds(self, vm: Vm) -> bool:
        drive = vm.drives.get(self.slot)
        return bool(drive and drive.storage == self.storage and (not self.convert or drive.format == self.convert[1]))


@dataclass(frozen=True)
class DestroyDisk(VmStep):
    kind = "destroy_disk"
    slot: str
    volume: str

    @property
    def summary(self) -> str:
        return f"destroy {self.slot} and its data"

    @property
    def changes(self) -> Changes:
        return {self.slot: (self.volume, None)}

    @property
    def destroys(self) -> list[str]:
        return [self.volume]

    def holds(self, vm: Vm) -> bool:
        # A running VM may keep the disk until its restart.
        return self.slot not in vm.config and (vm.running or self.volume not in vm.volumes.values())


@dataclass(frozen=True)
class Migrate(VmStep):
    kind = "migrate"
    before: str
    node: str
    carried: tuple[MoveDisk, ...] = ()  # the volumes that it puts on another storage
    vm: Vm = field(default=Vm(None, "", {}), compare=False, repr=False)  # as it is when it leaves
    bridges: tuple[str, ...] = field(default=(), compare=False)  # that it needs on `node`
    obstacles: tuple[Obstacle, ...] = field(default=(), compare=False)  # those that planning has met
    undo: tuple[Configure, ...] = field(default=(), compare=False)  # if it fails
    by_ha: bool = field(default=False, compare=False)
    patience: float = field(default=0, compare=False)  # seconds that its check waits for a lock

    @property
    def storage_map(self) -> dict[str, str]:
        return dict(sorted((each.volume.partition(":")[0], each.storage) for each in self.carried))

    @property
    def summary(self) -> str:
        storages = "".join(f", {old} to {new}" for old, new in self.storage_map.items())
        return f"migrate from {self.before} to {self.node}{storages}"

    @property
    def changes(self) -> Changes:
        return {"node": (self.before, self.node), **{k: v for each in self.carried for k, v in each.changes.items()}}

    def holds(self, vm: Vm) -> bool:
        return vm.node == self.node


@dataclass(frozen=True)
class JoinPool(VmStep):
    kind = "join_pool"
    before: str | None
    pool: str

    @property
    def summary(self) -> str:
        return f"join the pool {self.pool}"

    @property
    def changes(self) -> Changes:
        return {"pool": (self.before, self.pool)}

    def holds(self, vm: Vm) -> bool:
        return vm.pool == self.pool


@dataclass(frozen=True)
class Power(VmStep):
    action: str  # start, resume, shutdown or stop, as the API names them
    before: str | None = None  # the status, where the action does not imply it

    @property
    def kind(self) -> str:
        return self.action

    @property
    def powers_on(self) -> bool:
        return self.action in ("start", "resume")

    @property
    def summary(self) -> str:
        return {"shutdown": "shut down"}.get(self.action, self.action)

    @property
    def changes(self) -> Changes:
        before, after = ("stopped", "running") if self.powers_on else ("running", "stopped")
        return {"status": (self.before or before, after)}

    def holds(self, vm: Vm) -> bool:
        return vm.status == ("running" if self.powers_on else "stopped")


@dataclass(frozen=True)
class MakeTemplate(VmStep):
    kind = "make_template"

    @property
    def summary(self) -> str:
        return "convert to a template"

    @property
    def changes(self) -> Changes:
        return {"template": (None, "1")}

    def holds(self, vm: Vm) -> bool:
        return vm.template


@dataclass(frozen=True)
class Destroy(VmStep):
    kind = "destroy"
    vm: Vm
    saved_memory: tuple[str, ...] = ()  # the volumes of its snapshots with RAM

    @property
    def summary(self) -> str:
        return f"destroy {self.vm} on {self.vm.node}"

    @property
    def changes(self) -> Changes:
        saved = {f"vmstate {number}": volume for number, volume in enumerate(self.saved_memory, start=1)}
        facts = {"name": self.vm.name, "node": self.vm.node, "status": "stopped", **self.vm.own_volumes, **saved}
        return {key: (value, None) for key, value in facts.items()}

    @property
    def destroys(self) -> list[str]:
        return [*self.vm.own_volumes.values(), *self.saved_memory]


def diff(steps: Sequence[VmStep]) -> dict[str, Any]:
    """The first value and the last of everything that the steps change."""
    before: dict[str, str | None] = {}
    after: dict[str, str | None] = {}
    for step in steps:
        for key, (old, new) in step.changes.items():
            before.setdefault(key, old and without_hashes(old))
            after[key] = new and without_hashes(new)
    born = any(isinstance(step, NewVm) for step in steps)
    told = {key: value and in_words(key, value, after.get(f"{key} size")) for key, value in after.items()}
    sides = {"before": {} if born else before, "after": told}
    return {side: {key: value for key, value in each.items() if value is not None} for side, each in sides.items()}
