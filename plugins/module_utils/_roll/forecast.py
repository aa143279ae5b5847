"""The steps that a roll would take for one VM, from the planners that it then uses. Raises what would stop it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from .._core.errors import Failure
from .._core.options import Params
from .._pve.guest.model import Vm
from .._pve.guest.signs import is_observable
from .._pve.guest.values import fields_of, value_of
from .._pve.session import Session
from .._pve.tasks import tasks_of
from .._snapshot.model import RemoveSnapshot
from .._snapshot.remote import history_of, require_support
from .._vm.managed import ManagedVm
from .._vm.plan import VmPlan, check_owner
from .._vm.seed.files import SeedFiles
from .._vm.seed.model import own_snippets
from .._vm.steps import GrowDisk, MoveDisk, VmStep
from .disks import NewDisks
from .options import as_params, provisioning, restarting
from .patch.marks import of_patches
from .patch.stages import spent
from .plan import CHECKED, PATCHED, plan_rebuild, plan_undo
from .record import COMMIT, RESTORE, SPARE, Roll, Side, roll_of

_LEFT_BY_A_FAILURE = ("snapshot", "snapshot-delete", "rollback")


@dataclass(frozen=True)
class Forecast:
    steps: list[str]
    spare: VmPlan | None = None
    is_observable: bool = True  # whether anything but roll_after could show that a new system works


def forecast_restart(session: Session, params: Params, vm: Vm, *, restarts: bool, may_lack_snippets: bool) -> Forecast:
    if may_lack_snippets:
        _refuse_without_snippets(SeedFiles(session.cluster, session.snippets, params), vm)
    options = {**restarting(params), "vmid": vm.vmid, "restart_if_pending": restarts}
    return Forecast([*_summaries(ManagedVm(session, as_params(options)).plan().steps), CHECKED])


def forecast_patch(session: Session, params: Params, vm: Vm) -> Forecast:
    check_owner({**params, "adopt": False}, vm)
    if (lock := vm.config.get("lock")) in _LEFT_BY_A_FAILURE and not _is_at_work(session, vm):
        fix = f"See its task history for why, and remove the cause. Then run on {vm.node}: qm unlock {vm.vmid}"
        raise Failure("vm_locked", f"{vm} is locked ({lock}) by a task that has failed.", fix=fix)
    require_support(session.cluster.api, vm)
    history = history_of(session.cluster.api, vm)
    first = spent(session, history, (roll_of(vm) or Roll()).patch)
    last = [each for each in reversed(of_patches(history).values()) if each not in first]
    *start, _checked = forecast_restart(session, params, vm, restarts=False, may_lack_snippets=False).steps
    early, late = ([RemoveSnapshot(each).summary for each in some] for some in (first, last))
    return Forecast([*early, *start, "take a snapshot", PATCHED, CHECKED, "remove that snapshot", *late])


def _is_at_work(session: Session, vm: Vm) -> bool:
    kinds = ("qmsnapshot", "qmdelsnapshot", "qmrollback")
    return any("RUNNING" in tasks_of(session.cluster.api, vm.node, int(vm.vmid or 0), kind).values() for kind in kinds)


def forecast_undo(session: Session, params: Params, vm: Vm) -> Forecast:
    rest = forecast_restart(session, params, vm, restarts=False, may_lack_snippets=False)
    return Forecast([*_summaries(plan_undo(params, vm, roll_of(vm) or Roll())), *rest.steps])


def forecast_rebuild(session: Session, params: Params, vm: Vm, planned: Vm | None, *, anew: bool) -> Forecast:
    """`planned` is its template, if the run has yet to build it. With `anew`, one that was cut off is undone first."""
    check_owner({**params, "adopt": False}, vm)
    roll = roll_of(vm) or Roll()
    undo = plan_undo(params, vm, roll) if anew else []
    roll = Roll(SPARE) if anew else replace(roll, stage=roll.stage or SPARE)
    disks = NewDisks(session, params, vm, roll, planned)
    making, spare = disks.step(), None
    if roll.stage == SPARE:
        spare = _plan_spare(disks, planned)
        roll = replace(roll, new=Side({slot: _made(theirs, spare) for slot, theirs in disks.slots.items()}))
    phases = plan_rebuild(params, vm, roll, making)
    start: list[VmStep] = []
    if roll.stage != COMMIT:
        options = restarting(params) if roll.stage == RESTORE else provisioning(params)
        start = _plan_start(session, {**options, "vmid": vm.vmid}, roll, is_swapped=not phases.swap)
    for move in (step for step in start if isinstance(step, MoveDisk) and step.slot in roll.new.drives):
        raise Failure(
            "rebuild_refused",
            f"{vm} is declared to {move.summary}, which would leave its rebuild no way back.",
            fix="Take that edit out until the rebuild is over, or apply it first with drawbridge.proxmox.up.",
        )
    steps = _summaries([*undo, *phases.begin, *phases.swap, *start, *phases.finish])
    return Forecast(steps, spare, roll.stage != SPARE or is_observable(vm))


def _plan_spare(disks: NewDisks, planned: Vm | None) -> VmPlan:
    spare = disks.spare()
    plan = spare.plan(spare.survey.situation(None, planned))
    if spare.before is None and planned is None:
        spare.check(plan)
    return plan


def _made(slot: str, spare: VmPlan) -> str:
    """The drive as the spare's steps leave it."""
    fields = spare.vm.fields(slot) if spare.vm else {}
    for step in spare.steps:
        if isinstance(step, GrowDisk) and step.slot == slot:
            fields["size"] = str(step.size)
        if isinstance(step, MoveDisk) and step.slot == slot:
            fields["file"] = f"{step.storage}:new" + (f".{step.convert[1]}" if step.convert else "")
    return value_of(slot, fields)


def _plan_start(session: Session, options: Params, roll: Roll, *, is_swapped: bool) -> list[VmStep]:
    managed = ManagedVm(session, as_params(options))
    situation = managed.survey.situation(managed.before)
    if is_swapped or situation.vm is None:
        return managed.plan(situation).steps
    vm, side = situation.vm, roll.old if roll.stage == RESTORE else roll.new
    drives = {slot: value_of(slot, vm.fields(slot) | fields_of(slot, value)) for slot, value in side.drives.items()}
    swapped = replace(vm.with_config(drives), running=False, run_state=None, pending=(), in_force={})
    return managed.plan(replace(situation, vm=swapped)).steps


def _refuse_without_snippets(files: SeedFiles, vm: Vm) -> None:
    local = {volid for volid in own_snippets(vm).values() if not files.is_shared(volid)}
    if local - files.local_snippets_on(vm.node, local):
        raise Failure(
            "seed_incomplete",
            f"The cloud-init data of {vm} is not on {vm.node}, so it could not start again.",
            fix="Run drawbridge.proxmox.up first.",
        )


def _summaries(steps: Iterable[VmStep]) -> list[str]:
    return [step.summary for step in steps if step.summary]
