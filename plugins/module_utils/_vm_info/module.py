"""The vm_info module: a plan with no steps."""

from __future__ import annotations

from .._core.options import Params
from .._runner import Context, Module, Plan, Step
from .options import OPTIONS
from .survey import survey


def prepare(context: Context, params: Params) -> Plan[Step]:
    findings = survey(context.cluster, params, context.warn)
    result = {"vms": findings.vms, "offline_nodes": findings.offline_nodes}
    return Plan([], lambda _step: None, lambda _steps: {}, predict=result.copy, report=result.copy)


VM_INFO = Module("vm_info", OPTIONS, prepare)
