"""The vm_info module: a plan with no steps."""

from __future__ import annotations

from .._core.options import Params
from .._pve.session import Session
from .._runner import Module, Plan, Step
from .options import OPTIONS
from .survey import survey


def prepare(session: Session, params: Params) -> Plan[Step]:
    findings = survey(session.cluster, params, session.warn)
    result = {"vms": findings.vms, "offline_nodes": findings.offline_nodes}
    return Plan([], lambda _step: None, lambda _steps: {}, predict=result.copy, report=result.copy)


VM_INFO = Module("vm_info", OPTIONS, prepare)
