"""The module _roll: the stages of one host's turn in a roll, around the module _provision that starts it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from .._core.errors import Failure
from .._core.options import Params
from .._pve.guest.cloud_record import waiting_for_restart
from .._pve.guest.signs import NETWORK, await_signs, signs_of, signs_of_a_new_system, unobservable
from .._pve.session import Session
from .._runner import Module, Plan, Step, without_steps
from .._vm.arrival.evidence import known_record
from .._vm.host_options import HOST_OPTIONS
from .._vm.options import OPTIONS
from .._vm.steps import VmStep
from .disks import NewDisks, check_replaceable
from .options import ROLL_OPTIONS
from .patch.stages import PatchedVm
from .peers import refuse_unchecked_peers
from .plan import CHECKED, plan_rebuild, plan_undo
from .record import (
    BEFORE_THE_NEW_DISK,
    CHECK,
    COMMIT,
    DRAIN,
    READY,
    RESTORE,
    SPARE,
    SWAP,
    Patch,
    Roll,
    refuse_unfinished_patch,
    unfinished_rebuild,
)
from .remote import RolledVm
from .steps import DropVolume, MakeDisks, keep


def prepare(session: Session, params: Params) -> Plan[Any]:
    stage = params["stage"]
    # A system that has failed may not hear the power button.
    rolled = RolledVm(session, params, force_stop=stage == "undo")
    if stage != "undo" and rolled.roll and rolled.roll.stage == RESTORE:
        rolled = RolledVm(session, params, force_stop=True)
    if params["job"] == "patch" and stage != "back":
        return _of_a_patch(session, params, rolled)
    if stage == "begin":
        refuse_unfinished_patch(rolled.vm, params["state"])
    stages = {"begin": _begin, "swap": _swap, "back": _back, "finish": _finish, "undo": _undo}
    return stages[stage](session, params, rolled)


def _of_a_patch(session: Session, params: Params, rolled: RolledVm) -> Plan[Step]:
    patched = PatchedVm(session, params, rolled)
    if params["stage"] != "begin":
        stage: Callable[[], Plan[Step]] = getattr(patched, params["stage"])
        return stage()
    if rolled.roll and rolled.roll.stage:
        raise unfinished_rebuild(rolled.vm)
    plan: Plan[Any] = _begin(session, params, rolled)
    return replace(
        plan,
        steps=[*patched.tidying(), *plan.steps],
        apply=lambda step: plan.apply(step) if isinstance(step, VmStep) else patched.apply(step),
    )


def _begin(session: Session, params: Params, rolled: RolledVm) -> Plan[VmStep]:
    vm, former = rolled.vm, None if rolled.roll and rolled.roll.tentative else rolled.roll
    roll = replace(former or Roll(signs=signs_of(session, vm)), spread=params["spread"])
    if params["job"] == "patch":
        roll = replace(roll, patch=Patch(DRAIN, params["snapshot"]))
    if params["job"] == "rebuild" and roll.stage is None:
        roll = replace(roll, stage=SPARE, owed=former is not None)
    elif not (former or roll.signs or params["has_checks"]):
        if roll.spread:
            raise unobservable(vm)
        session.warn(f"{unobservable(vm).cause} The roll goes on as soon as the VM runs.")
    disks = NewDisks(session, params, vm, roll)
    making = disks.step()

    claim = keep(Roll(spread=roll.spread, tentative=True))

    def apply(step: VmStep) -> None:
        if isinstance(step, MakeDisks):
            return disks.make(rolled.managed)
        rolled.apply(step)
        try:
            return refuse_unchecked_peers(session.cluster, params, vm) if step is claim else None
        except Failure:
            rolled.apply(keep(None))
            raise

    first = [*([claim] if roll.spread and not former else []), *([keep(roll)] if roll != former else [])]
    state = {
        "running": vm.status == "running",
        "pending": bool(waiting_for_restart(vm, known_record(session.cluster.api, vm))),
        "swaps": roll.stage in BEFORE_THE_NEW_DISK,
        "is_new": roll.stage not in (None, RESTORE),
        "is_checked": roll.stage == COMMIT,
        "repair": roll.repair or roll.stage == RESTORE,
    }
    return _plan([*first, *filter(None, [making])], apply, state)


def _swap(session: Session, params: Params, rolled: RolledVm) -> Plan[VmStep]:
    roll = rolled.roll or Roll()
    if roll.stage in (READY, SWAP):
        # Again, since roll_before may have taken a snapshot.
        check_replaceable(session, params, rolled.vm, list(roll.new.drives))
    return _plan(plan_rebuild(params, rolled.vm, roll, None).swap if roll.stage else [], rolled.apply)


def _back(session: Session, params: Params, rolled: RolledVm) -> Plan[VmStep]:
    vm, roll = rolled.vm, rolled.roll or Roll()
    signs = roll.signs
    if roll.stage == CHECK:
        # A new Windows opens WinRM only when it is set up, which comes next.
        old = (sign for sign in signs if sign == NETWORK and not vm.windows)
        signs = (*signs_of_a_new_system(vm, has_checks=params["has_checks"], is_unread=bool(params["is_unread"])), *old)
    await_signs(session, vm, signs, params["timeout"])
    return without_steps({})


def _finish(_session: Session, params: Params, rolled: RolledVm) -> Plan[VmStep]:
    roll = rolled.roll
    if roll is None or roll.stage not in (CHECK, COMMIT):
        return _plan([keep(None, CHECKED)] if roll and roll.stage is None else [], rolled.apply)
    steps = plan_rebuild(params, rolled.vm, roll, None).finish
    lost = [step.volume for step in steps if isinstance(step, DropVolume)]
    plan = _plan(steps, rolled.apply)
    return replace(plan, report=lambda: {"destroyed_volumes": _gone(lost, rolled)})


def _undo(_session: Session, params: Params, rolled: RolledVm) -> Plan[VmStep]:
    roll = rolled.roll or Roll()
    return _plan(plan_undo(params, rolled.vm, roll), rolled.apply, {"restored": roll.stage in (SWAP, CHECK, RESTORE)})


def _gone(volumes: list[str], rolled: RolledVm) -> list[str]:
    return [volume for volume in volumes if volume not in rolled.managed.current().volumes.values()]


def _plan(
    steps: Sequence[VmStep], apply: Callable[[VmStep], None], result: dict[str, Any] | None = None
) -> Plan[VmStep]:
    return replace(without_steps(result or {}), steps=steps, apply=apply)


ROLL_MODULE = Module("_roll", (*OPTIONS, *HOST_OPTIONS, *ROLL_OPTIONS), prepare, public="vm")
