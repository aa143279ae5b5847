"""From a VM and its roll record to the steps that are left, forwards or back. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from .._core.options import Params
from .._pve.guest.model import Vm
from .._pve.guest.records import BOOT, SOURCE
from .._vm.power import plan_power
from .._vm.steps import VmStep
from .record import CHECK, COMMIT, HARDWARE, READY, RESTORE, SPARE, SWAP, TAKE, Roll, Side
from .slots import FIRMWARE
from .steps import DropSpare, DropVolume, MakeDisks, commit, exchange, keep

CHECKED, PATCHED = "pass its checks", "run patch_tasks"


@dataclass(frozen=True)
class Phases:
    """roll_before comes after `begin`. The guest's start and roll_after come after `swap`."""

    begin: list[VmStep] = field(default_factory=list)
    swap: list[VmStep] = field(default_factory=list)
    finish: list[VmStep] = field(default_factory=list)


def plan_rebuild(params: Params, vm: Vm, roll: Roll, making: MakeDisks | None) -> Phases:
    """`making` is needed until the new disks are ready."""
    if roll.stage == RESTORE:
        return Phases(swap=plan_undo(params, vm, roll), finish=[keep(None, CHECKED)])
    slots = making.slots if making else in_order(list(roll.new.drives))
    swap: list[VmStep] = []
    if roll.stage in (SPARE, TAKE, READY):
        drives = {slot: vm.config[slot] for slot in slots if slot in vm.config}
        hardware = {key: value for key, value in vm.as_running().config.items() if key in HARDWARE}
        roll = replace(roll, stage=SWAP, node=vm.node, old=Side(drives, SOURCE.of(vm), BOOT.of(vm), hardware))
        swap.append(keep(roll))
    # The record alone proves nothing: Proxmox writes the description even where a drive fails.
    if roll.stage == SWAP or (roll.stage == CHECK and _holds_any(vm, roll.old)):
        words = f"put the new {', '.join(slots)} in place"
        swap += [*_stops(params, vm), exchange(replace(roll, stage=CHECK), roll.new, words)]
    drops = [DropVolume(roll.old.volumes[slot]) for slot in slots if slot in roll.old.drives]
    if roll.stage == COMMIT:
        drops = [drop for drop in drops if drop.volume in vm.volumes.values()]
    finish = [commit(replace(roll, stage=COMMIT), vm, CHECKED), *drops, keep(None)]
    return Phases([making] if making else [], swap, finish)


def plan_undo(params: Params, vm: Vm, roll: Roll) -> list[VmStep]:
    """Once the old disks are being destroyed there is no way back. The guest's checks stay due if it was touched."""
    if roll.stage in (None, COMMIT):
        return []
    unchecked = Roll(spread=roll.spread, signs=roll.signs, repair=roll.repair or roll.stage in (CHECK, RESTORE))
    if roll.stage in (SPARE, TAKE):
        parked = [DropVolume(vm.volumes[slot], True) for slot in roll.parked.values() if slot in vm.volumes]
        return [DropSpare(vm), *parked, keep(unchecked if roll.owed else None)]
    back: list[VmStep] = []
    if roll.stage in (CHECK, RESTORE) or _holds_any(vm, roll.new):
        restoring = replace(roll, stage=RESTORE)
        back = [keep(restoring)]
        if _holds_any(vm, roll.new) or SOURCE.of(vm) != roll.old.source:
            words = f"put the old {', '.join(in_order(list(roll.new.drives)))} back"
            back += [*_stops({**params, "force_stop": True}, vm), exchange(restoring, roll.old, words)]
    new = [DropVolume(volume, True) for volume in roll.new.volumes.values() if volume in vm.volumes.values()]
    return [*back, *new, keep(unchecked)]


def in_order(slots: Sequence[str]) -> tuple[str, ...]:
    """The boot disk first."""
    return tuple(sorted(slots, key=lambda slot: (slot in FIRMWARE, slot)))


def _holds_any(vm: Vm, side: Side) -> bool:
    return any(vm.volumes.get(slot) == volume for slot, volume in side.volumes.items())


def _stops(params: Params, vm: Vm) -> list[VmStep]:
    return plan_power({**params, "state": "stopped"}, vm, needs_restart=False).stops
