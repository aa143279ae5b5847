"""The modules preflight and _plan: each a plan with no steps, whose result fails when there is a problem."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from .._core.errors import Failure
from .._core.options import Params
from .._pve.session import Session
from .._runner import Module, Plan, Step, scrubbed, without_steps
from .checks.clashes import check_fleet
from .checks.verify import Verifier
from .checks.way_in import enter, stop
from .declared import parse_fleet
from .examine import Examined, Examiner
from .findings import Findings
from .options import OPTIONS, PLAN_OPTIONS
from .orphans import find_orphans
from .plan import FleetPlan, Orphan
from .rolling import Rolling, examine_rolls
from .summary import summed_up
from .survey import survey
from .view import remembering


def plan_fleet(session: Session, params: Params, *, for_hosts: bool) -> dict[str, Any]:
    """Reads, plans and checks. With `for_hosts`, the result has the FleetPlan beside the problems."""
    findings = Findings()
    fleet = parse_fleet(params, findings)
    found: list[Examined] = []
    orphans: list[Orphan] = []
    rollings: list[Rolling] = []
    authority = None
    try:
        with remembering(session, params) as view:
            verifier = Verifier(view, enter(view.cluster, len(fleet), findings), findings)
            commands, asks_guests = frozenset(params["agent_commands"]), bool(params.get("ask_guests"))
            examiner = Examiner(view, verifier, commands, for_hosts, asks_guests)
            found = survey(examiner, fleet, params.get("template_owner"), findings)
            if for_hosts:
                rollings = examine_rolls(view, Verifier(view, verifier.rights, findings), found, params, findings)
            if params.get("owners"):
                declared = {each.before.vmid for each in found if each.before}
                orphans = find_orphans(view.cluster, params["owners"], declared, findings)
            if params.get("fingerprints"):
                busy = any(each.plan and each.plan.steps for each in found)
                authority = view.cluster.authority(view.cluster.online_nodes[0]) if busy else ""
    except Failure as failure:
        stop(scrubbed(PLAN, params, failure), findings)
    check_fleet(fleet, findings, {each.declared: each.before for each in found if each.before})
    finals = ((each.declared, (each.plan and each.plan.vm) or each.before) for each in found)
    windows = [declared.label for declared, vm in finals if vm and vm.windows]
    plan = {"plan": _as_data(found, rollings, orphans, authority, params)} if for_hosts else {}
    return {**findings.result(params["ignore"]), "windows": windows, **plan}


def without_cluster(params: Params, failure: Failure) -> dict[str, Any]:
    """The result when the settings are so wrong that no session was opened."""
    findings = Findings()
    vms = params.get("vms")
    check_fleet(parse_fleet({**params, "vms": vms if isinstance(vms, list) else []}, findings), findings)
    stop(failure, findings)
    return {**findings.result(), "windows": []}


def _as_data(
    found: Sequence[Examined], rollings: Sequence[Rolling], orphans: list[Orphan], authority: str | None, params: Params
) -> FleetPlan:
    planned = [(each.declared, summed_up(each, roll, authority)) for each, roll in zip(found, rollings, strict=False)]
    vms = {declared.position: each for declared, each in planned if not declared.builds}
    templates = [each for declared, each in planned if declared.builds]
    return FleetPlan(vms=list(map(vms.get, range(len(params["vms"])))), templates=templates, orphans=orphans)


def _prepare(session: Session, params: Params, *, for_hosts: bool) -> Plan[Step]:
    result = plan_fleet(session, params, for_hosts=for_hosts)
    return without_steps(result)


PREFLIGHT = Module("preflight", OPTIONS, partial(_prepare, for_hosts=False))
PLAN = Module("_plan", (*OPTIONS, *PLAN_OPTIONS), partial(_prepare, for_hosts=True), public="vm")
