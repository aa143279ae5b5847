"""The vm_info module: a plan with no steps."""

from __future__ import annotations

from .._core.options import Params
from .._pve.session import Session
from .._runner import Module, Plan, Step, without_steps
from .options import OPTIONS
from .survey import survey
from .table import as_table


def prepare(session: Session, params: Params) -> Plan[Step]:
    findings = survey(session.cluster, params, session.warn)
    found = {"listing": as_table(findings.vms)} if params["short"] else {"vms": findings.vms}
    return without_steps({**found, "offline_nodes": findings.offline_nodes})


VM_INFO = Module("vm_info", OPTIONS, prepare)
