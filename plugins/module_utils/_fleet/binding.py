"""The module _provision: the vm module for a host. It plans again, and holds that against the fleet's plan."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from .._core.errors import Failure
from .._core.options import Params
from .._pve.guest.mark import owner_of
from .._pve.guest.model import Vm
from .._pve.session import Session
from .._roll.look import look
from .._roll.record import SPARE, TAKE, refuse_unfinished_patch, roll_of, unfinished_rebuild
from .._roll.spare import drop_spare
from .._roll.steps import DropSpare
from .._runner import Module, Overtaken, Plan
from .._vm.host_options import HOST_OPTIONS
from .._vm.managed import ManagedVm
from .._vm.module import checked
from .._vm.options import OPTIONS
from .._vm.origins import with_origin
from .._vm.plan import VmPlan
from .._vm.steps import GrowDisk, VmStep
from .changes import planned_steps
from .options import PROVISION_OPTIONS
from .placed import plan_as_placed
from .plan import AWAITING, PlannedStep, PlannedVm, grown_slots

_HARMLESS = (None, "migration")


def prepare(session: Session, params: Params) -> Plan[VmStep]:
    try:
        vm = ManagedVm(session, params)
        if vm.is_new and params["held"]:
            return _held_back(params)
        roll = roll_of(vm.before) if vm.before else None
        if roll and roll.stage and not params["rolling"] and params["state"] != "absent":
            raise unfinished_rebuild(vm.before)
        if vm.before and not params["rolling"]:
            refuse_unfinished_patch(vm.before, params["state"])
        plan = plan_as_placed(session, vm)
        if params["planned"]:
            refuse_unplanned(params["planned"], vm.before, plan, bound=params["bound"])
        whole = checked(session, vm, plan)
    except Failure as failure:
        raise with_origin(failure, params, params["origins"] or {}) from None
    more: dict[str, Any] = {
        "new": vm.is_new,
        "powered_on": any(step.kind in ("start", "resume") for step in plan.steps),
        "grown": [step.slot for step in plan.steps if isinstance(step, GrowDisk)],
    }
    restarts = bool(plan.vm and plan.vm.running) and any(step.kind in ("shutdown", "stop") for step in plan.steps)
    if params["defers"] and vm.before and plan.vm and (restarts or roll):
        more |= {"deferred": True, "restarts": restarts, "unfinished": roll is not None}
        return _deferred(whole, more, partial(look, session, vm.params, vm.before))
    if vm.before and plan.vm is None and roll and roll.stage in (SPARE, TAKE):
        whole = _with_its_spare(whole, vm.before, partial(drop_spare, session, vm.before, params["timeout"]))
    return replace(whole, predict=lambda: whole.predict() | more, report=lambda: whole.report() | more)


def _deferred(whole: Plan[VmStep], more: dict[str, Any], reach: Callable[[], dict[str, Any]]) -> Plan[VmStep]:
    """Check mode lists the steps. A real run leaves them to the roll, and only leads to the guest."""

    def apply(_step: VmStep) -> None:
        raise Overtaken

    return replace(whole, apply=apply, predict=lambda: whole.predict() | more, report=lambda: reach() | more)


def _with_its_spare(whole: Plan[VmStep], vm: Vm, drop: Callable[[], None]) -> Plan[VmStep]:
    """First, since only the VM's record leads to it."""
    first = DropSpare(vm)
    return replace(
        whole, steps=[first, *whole.steps], apply=lambda step: drop() if step is first else whole.apply(step)
    )


def refuse_unplanned(planned: PlannedVm, before: Vm | None, plan: VmPlan, *, bound: bool) -> None:
    """A step may have shrunk or gone since, but not have grown."""
    if before is None and planned["action"] == "create":
        return
    is_same = planned["uuid"] == (before and before.uuid) and (before is None or planned["vmid"] == before.vmid)
    shown = set(_effects(planned["steps"])) if is_same else set()
    owner = owner_of(before) if before else None
    if plan.vm and owner not in (None, owner_of(plan.vm), planned["adopted_from"]):
        raise _outdated(planned, f"adopt it from {owner}")
    for step in planned_steps(before, plan):
        if (bound or step["disruption"] not in _HARMLESS) and not shown.issuperset(_effects([step])):
            raise _outdated(planned, step["summary"])


def _outdated(planned: PlannedVm, step: str) -> Failure:
    return Failure(
        "plan_outdated",
        f"{planned['name']} is not as it was when the fleet was planned, and now needs a step that the plan did not "
        f"show: {step}. Nothing was done to it.",
        fix="Look at the new plan with drawbridge.proxmox.plan, then run again.",
    )


def _effects(steps: Iterable[PlannedStep]) -> Iterator[tuple[object, ...]]:
    for step in steps:
        if step["kind"] != "configure" or not step["changes"]:
            yield step["kind"], step["summary"]
        yield from ((step["kind"], each["key"], each["before"], each["after"]) for each in step["changes"])


@dataclass(frozen=True)
class _AwaitedClone(VmStep):
    kind = "clone"
    template: str

    @property
    def summary(self) -> str:
        return f"clone {self.template}"


def _held_back(params: Params) -> Plan[VmStep]:
    """A template that has not failed is missing only in check mode."""
    held = params["held"]
    if "code" in held:
        cause = f"{params['name']} was not created, because its template {held['name']} could not be built."
        raise Failure(held["code"], f"{cause} {held['cause']}", fix=held["fix"])
    result: dict[str, Any] = {key: params[key] for key in ("name", "vmid", "node")}
    result |= {"status": AWAITING, "addresses": [], "pending": [], "destroyed_volumes": [], "new": True}
    planned = params["planned"]
    if (foreseen := planned and planned["result"]) and foreseen["status"] == "running":
        # The Windows roles plan from these.
        result |= {"ostype": foreseen.get("ostype"), "grown": grown_slots(planned)}
    return Plan([_AwaitedClone(held["name"])], lambda _step: None, lambda _steps: {}, result.copy, result.copy)


PROVISION = Module("_provision", (*OPTIONS, *HOST_OPTIONS, *PROVISION_OPTIONS), prepare, public="vm")
