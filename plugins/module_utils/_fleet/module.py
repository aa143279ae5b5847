"""The preflight module: a plan with no steps, whose result fails when there is a problem."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from .._core.errors import Failure
from .._core.options import Params
from .._pve.session import Session
from .._runner import Module, Plan, Step, scrubbed
from .checks.clashes import check_fleet
from .checks.rights import Rights, no_rights
from .declared import Declared, parse_fleet
from .examine import Examiner
from .findings import FOR_EACH_VM, Findings
from .options import OPTIONS
from .view import View

_WAY_IN = ("libraries", "route", "certificate", "token", "version", "quorum")
_STOPS_AT = {
    "missing_library": "libraries",
    "api_certificate_untrusted": "certificate",
    "api_auth_failed": "token",
    "no_privileges": "token",
}
_OLDEST = (8, 4)


def prepare(session: Session, params: Params) -> Plan[Step]:
    findings = Findings()
    fleet = _parse(params, findings)
    view = View(session, params)
    try:
        windows = _examine(view, _enter(view, findings), fleet, params, findings)
    except Failure as failure:
        windows = []
        _stop(scrubbed(PREFLIGHT, params, failure), findings)
    result = {**findings.result(params["ignore"]), "windows": windows}
    return Plan([], lambda _step: None, lambda _steps: {}, predict=result.copy, report=result.copy)


def without_cluster(params: Params, failure: Failure) -> dict[str, Any]:
    """The result when the settings are so wrong that `prepare` was not reached."""
    findings = Findings()
    vms = params.get("vms")
    _parse({**params, "vms": vms if isinstance(vms, list) else []}, findings)
    _stop(failure, findings)
    return {**findings.result(), "windows": []}


def _parse(params: Params, findings: Findings) -> list[Declared]:
    fleet = parse_fleet(params["vms"], params.get("templates"), findings)
    check_fleet(fleet, findings)
    return fleet


def _enter(view: View, findings: Findings) -> Rights:
    release = str(view.api.get("version")["version"])
    major, minor, *_rest = map(int, re.findall(r"\d+", release))
    findings.ran.update(_WAY_IN[:-1])
    if (major, minor) < _OLDEST:
        cause = f"The cluster runs Proxmox VE {release}, and 8.4 is the oldest that is supported."
        failure = Failure("version_unsupported", cause, fix="Upgrade the cluster.")
        # Clones work on any 8. Cloud images do not.
        findings.add("version", failure, fatal=major < _OLDEST[0])
    rights = Rights(view.api.get("access/permissions"), major, view.api.login.identity)
    if not rights.tree:
        raise no_rights(rights.identity)
    _check_quorum(view, rights, findings)
    return rights


def _check_quorum(view: View, rights: Rights, findings: Findings) -> None:
    if "Sys.Audit" not in rights.held("/"):
        findings.skipped.add("quorum")
        return
    findings.ran.add("quorum")
    if any(not int(entry.get("quorate", 1)) for entry in view.api.get("cluster/status")):
        cause = "The cluster has no quorum, so it refuses every change."
        findings.add("quorum", Failure("no_quorum", cause, fix="Bring its nodes back. pvecm status shows the votes."))


def _examine(view: View, rights: Rights, fleet: Sequence[Declared], params: Params, findings: Findings) -> list[str]:
    """Returns the VMs that run Windows."""
    examiner = Examiner(view, rights, findings, params["agent_commands"])
    examiner.log_in_ahead(fleet)
    for vm in fleet:
        examiner.examine(vm)
    examiner.finish()
    return examiner.windows


def _stop(failure: Failure, findings: Findings) -> None:
    at = _WAY_IN.index(_STOPS_AT.get(failure.code, "route"))
    findings.ran.update(_WAY_IN[:at])
    findings.skipped.update({*_WAY_IN[at + 1 :], *FOR_EACH_VM, "windows"} - findings.ran)
    findings.add(_WAY_IN[at], failure)


PREFLIGHT = Module("preflight", OPTIONS, prepare)
