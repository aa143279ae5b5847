"""The roll record: a VM has one from before it is drained until it has passed its checks. See docs/stored-data.md."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .._core.errors import Failure
from .._pve.guest.lines import join_fields, split_fields
from .._pve.guest.model import Vm
from .._pve.guest.records import ON_THE_NEW_DISK, ROLL
from .._pve.guest.values import DRIVE, fields_of

# A rebuild's stages. Each is written before the first request that could not be explained without it.
SPARE, TAKE, READY, SWAP, CHECK, COMMIT, RESTORE = (
    "spare",
    "take",
    "ready",
    "swap",
    ON_THE_NEW_DISK,
    "commit",
    "restore",
)
BEFORE_THE_NEW_DISK = (SPARE, TAKE, READY, SWAP)
# A patch's stages, each written before it begins.
DRAIN, TASKS, PASSED, ROLLBACK = "drain", "tasks", "passed", "rollback"
# A new template may need others, with which the old system would not boot, or would have the wrong time.
HARDWARE = ("bios", "machine", "scsihw", "localtime")
GIVEN_UP = ("stopped", "template", "absent")
_NESTED = ("source", "boot", "hardware")


@dataclass(frozen=True)
class Side:
    """What a rebuild exchanges."""

    drives: Mapping[str, str] = field(default_factory=dict)  # whole values, by slot
    source: Mapping[str, str] = field(default_factory=dict)  # the source record
    boot: Mapping[str, str] = field(default_factory=dict)  # the boot record
    hardware: Mapping[str, str] = field(default_factory=dict)  # of the old side: those of HARDWARE that were set

    @property
    def volumes(self) -> dict[str, str]:
        return {slot: fields_of(slot, value)["file"] for slot, value in self.drives.items()}


@dataclass(frozen=True)
class Patch:
    stage: str
    snapshot: str  # the name that the run has chosen, whether or not it has taken it yet


@dataclass(frozen=True)
class Roll:
    stage: str | None = None  # None unless a rebuild is under way
    spread: str | None = None
    signs: tuple[str, ...] = ()  # what has to answer before the guest counts as back
    tentative: bool = False  # until the other members of its spread have been looked at
    owed: bool = False  # whether the checks were due before this rebuild began
    repair: bool = False  # whether another Windows may have used the computer account
    node: str | None = None  # on which the volumes have these names
    parked: Mapping[str, str] = field(default_factory=dict)  # the unused slot for each new disk
    old: Side = Side()
    new: Side = Side()
    patch: Patch | None = None

    @property
    def job(self) -> str:
        return "rebuild" if self.stage else "patch" if self.patch else "restart"

    def as_fields(self) -> dict[str, str | None]:
        fields = {"job": self.job, "stage": self.stage, "spread": self.spread, "signs": ".".join(self.signs)}
        fields |= {"owed": "1" * self.owed, "repair": "1" * self.repair, "node": self.node}
        fields |= {"tentative": "1" * self.tentative}
        fields |= {"patch": self.patch.stage, "snapshot": self.patch.snapshot} if self.patch else {}
        fields |= {f"parked_{slot}": unused for slot, unused in self.parked.items()}
        for name, side in (("old", self.old), ("new", self.new)):
            records = {kind: join_fields(getattr(side, kind)) for kind in _NESTED}
            fields |= {f"{name}_{key}": value for key, value in {**side.drives, **records}.items()}
        return fields


def roll_of(vm: Vm) -> Roll | None:
    if not (fields := ROLL.of(vm)):
        return None

    def by_slot(name: str) -> dict[str, str]:
        pairs = ((key.partition("_"), value) for key, value in fields.items())
        return {slot: value for (start, _bar, slot), value in pairs if start == name and DRIVE.fullmatch(slot)}

    def side(name: str) -> Side:
        return Side(by_slot(name), *(split_fields(fields.get(f"{name}_{kind}", "")) for kind in _NESTED))

    return Roll(
        stage=fields.get("stage"),
        spread=fields.get("spread"),
        signs=tuple(filter(None, fields.get("signs", "").split("."))),
        tentative="tentative" in fields,
        owed="owed" in fields,
        repair="repair" in fields,
        node=fields.get("node"),
        parked=by_slot("parked"),
        old=side("old"),
        new=side("new"),
        patch=Patch(fields["patch"], fields.get("snapshot", "")) if "patch" in fields else None,
    )


def unfinished_rebuild(vm: object) -> Failure:
    return Failure(
        "rebuild_unfinished",
        f"A rebuild of {vm} is under way, or was cut off.",
        fix="Let it end, or finish it with drawbridge.proxmox.rebuild and -e confirm=true.",
    )


def unfinished_patch(vm: object) -> Failure:
    return Failure(
        "patch_unfinished",
        f"A patch of {vm} is under way, or was cut off.",
        fix="Let it end, or finish it with drawbridge.proxmox.patch.",
    )


def refuse_unfinished_patch(vm: Vm, state: str) -> None:
    """A host is given up by declaring it off."""
    if (roll := roll_of(vm)) and roll.patch and state not in GIVEN_UP:
        raise unfinished_patch(vm)
