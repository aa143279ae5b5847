"""The vm module: takes a managed VM through its stages."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from .._core.options import Params
from .._core.properties import format_size
from .._pve.session import Session
from .._runner import Module, Plan
from .boot.readiness import Readiness
from .managed import ManagedVm
from .neighbours import check_addresses
from .options import OPTIONS, TASK_OPTIONS
from .plan import VmPlan, check_params
from .seed.vetting import check_data
from .steps import GrowDisk, VmStep, diff


def prepare(session: Session, params: Params) -> Plan[VmStep]:
    check_params(params)
    if params["state"] != "absent":
        check_data(params)
    vm = ManagedVm(session, params)
    plan = checked(session, vm, vm.plan())
    grown = {step.slot: format_size(step.size) for step in plan.steps if isinstance(step, GrowDisk)}
    sizes = {"grown_disks": grown} if grown else {}
    return replace(plan, predict=lambda: plan.predict() | sizes, report=lambda: plan.report() | sizes)


def checked(session: Session, vm: ManagedVm, plan: VmPlan) -> Plan[VmStep]:
    """The plan as the runner takes it, once it is known to work."""
    vm.check(plan)
    check_addresses(session, vm.params, vm.before, plan)
    readiness = Readiness(session, vm.params, vm.before, plan.vm, plan.steps)
    return Plan(plan.steps, vm.apply, diff, partial(vm.predict, plan, readiness), partial(vm.wait, plan, readiness))


VM = Module("vm", (*OPTIONS, *TASK_OPTIONS), prepare)
