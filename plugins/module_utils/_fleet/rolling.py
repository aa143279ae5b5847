"""What the fleet's plan says beside the steps of `up`: which VMs are due, and what a roll would do to each."""

from __future__ import annotations

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from .._core.errors import Failure
from .._core.options import Params
from .._pve.client import CONNECTIONS
from .._pve.cluster import same_name
from .._pve.guest.cloud_record import waiting_for_restart
from .._pve.guest.lookup import Lookup
from .._pve.guest.mark import owner_of
from .._pve.guest.model import Vm
from .._pve.guest.records import SOURCE
from .._pve.guest.source import identity_of
from .._pve.session import Session
from .._roll.due import knows_its_source, why_due
from .._roll.forecast import Forecast, forecast_patch, forecast_rebuild, forecast_restart, forecast_undo
from .._roll.look import look
from .._roll.patch.marks import has_traces, left_behind
from .._roll.record import BEFORE_THE_NEW_DISK, GIVEN_UP, Roll, roll_of
from .._snapshot.remote import history_of
from .._vm.seed.steps import WriteSnippets
from .._vm.sources import CloneSources
from .checks.needs import THE_VM, needs_of, on
from .checks.verify import Verifier
from .examine import Examined, by_label, copy_for, planned_sources
from .findings import Findings, check_of

_PRIVILEGES = {
    "restart": ("VM.PowerMgmt", "VM.Config.Options"),
    "rebuild": ("VM.PowerMgmt", "VM.Config.Options", "VM.Config.Disk"),
    "patch": ("VM.PowerMgmt", "VM.Config.Options", "VM.Snapshot"),
}


@dataclass
class Rolling:
    due: str | None = None  # why it waits for a rebuild
    sources: list[str] = field(default_factory=list)  # the identities of what it would be rebuilt from
    unfinished: str | None = None  # the job that has left its record
    forecast: Forecast | None = None  # of this run's job, if that is for this VM
    reach: dict[str, Any] | None = None
    takes_back: bool = False  # whether a rebuild that was cut off before its swap is undone first
    failure: Failure | None = None
    notice: Failure | None = None


def examine_rolls(
    session: Session, verifier: Verifier, found: Sequence[Examined], params: Params, findings: Findings
) -> list[Rolling]:
    """In the order of `found`."""
    job, named = params.get("job"), set(params.get("rebuild") or ())
    patched = set(params.get("patch") or ())
    declared = by_label(found)

    def examine(each: Examined) -> Rolling:
        rolling, vm = Rolling(), each.before
        if vm is None or each.plan is None or each.plan.vm is None or each.declared.builds or vm.template:
            return rolling
        copies = declared.get(each.declared.source, ())
        source = own if (own := copy_for(copies, vm.node)) and own.is_new else None
        try:
            rolling.unfinished = roll.job if (roll := roll_of(vm)) else None
            _note_sources(session, each, vm, copies, rolling, is_named=each.declared.label in named)
            if has_traces(vm, patch := roll.patch if roll else None):
                rolling.notice = left_behind(patch, history_of(session.cluster.api, vm), time.time())
            if job:
                rolling.takes_back = _is_outdated(roll, rolling, each.declared.label in named)
                rolling.reach = None if each.is_settled and not roll else look(session, each.declared.params, vm)
            if job == "patch" and each.declared.label in patched:
                rolling.forecast = _forecast_patch(session, each, vm, rolling)
            elif job in ("restart", "rebuild"):
                rolling.forecast = _forecast(session, job, each, vm, source, rolling, each.declared.label in named)
        except Failure as failure:
            rolling.failure = failure
        return rolling

    with ThreadPoolExecutor(CONNECTIONS) as threads:
        rollings = list(threads.map(examine, found))
    for each, rolling in zip(found, rollings, strict=True):
        if rolling.notice:
            findings.add("vms", rolling.notice, each.declared.label, fatal=False)
        if rolling.failure:
            findings.add(check_of(rolling.failure), each.declared.explained(rolling.failure), each.declared.label)
        elif rolling.forecast and each.before:
            _verify(verifier, str(job), each, each.before, rolling.forecast)
    verifier.finish()
    return rollings


def _note_sources(
    session: Session, found: Examined, vm: Vm, copies: Sequence[Examined], rolling: Rolling, *, is_named: bool
) -> None:
    params, cluster = found.declared.params, session.cluster
    if not params["clone"] or owner_of(vm) != params["owner"] or not (is_named or knows_its_source(vm)):
        return
    # A template that cannot be read makes no VM due.
    with suppress(Failure):
        planned = planned_sources(copies) if any(each.is_new for each in copies) else []
        candidates = planned or CloneSources(cluster, Lookup(cluster, 0), params).candidates()
        rolling.due, rolling.sources = why_due(vm, params["clone"], candidates), sorted(map(identity_of, candidates))
        away = (str(guest.vmid) for guest in cluster.guests() if not cluster.is_online(guest.node))
        record = SOURCE.of(vm)
        if rolling.due and same_name(record.get("name"), params["clone"].strip()) and record.get("id", "") in away:
            rolling.due = None


def _is_outdated(roll: Roll | None, rolling: Rolling, is_named: bool) -> bool:
    """Whether the new disks are no longer wanted, or come from a template that is no longer declared."""
    if roll is None or roll.stage not in BEFORE_THE_NEW_DISK:
        return False
    return not (rolling.due or is_named) or roll.new.source.get("identity") not in (None, *rolling.sources)


def _forecast(
    session: Session, job: str, found: Examined, vm: Vm, unbuilt: Examined | None, rolling: Rolling, is_named: bool
) -> Forecast | None:
    quiet, params = replace(session, warn=lambda _line: None), {**found.declared.params, "timeout": 0}
    is_to_run = params["state"] in ("started", "restarted") or (params["state"] == "present" and vm.running)
    resumes = rolling.unfinished == "rebuild" or (rolling.unfinished and params["state"] not in ("stopped", "template"))
    if job == "rebuild" and rolling.takes_back and not (rolling.due or is_named):
        return forecast_undo(quiet, params, vm)
    if job == "rebuild" and (rolling.unfinished == "rebuild" or ((rolling.due or is_named) and (is_to_run or resumes))):
        planned = (
            unbuilt.plan.vm.with_config({"template": "1"}) if unbuilt and unbuilt.plan and unbuilt.plan.vm else None
        )
        return forecast_rebuild(quiet, params, vm, planned, anew=rolling.takes_back)
    waits = vm.running and found.plan and waiting_for_restart(vm, found.plan.outlook.known)
    if rolling.unfinished != "rebuild" and (resumes or (job == "restart" and is_to_run and waits)):
        writes = found.plan and any(isinstance(step, WriteSnippets) for step in found.plan.steps)
        return forecast_restart(quiet, params, vm, restarts=job == "restart", may_lack_snippets=bool(writes))
    return None


def _forecast_patch(session: Session, found: Examined, vm: Vm, rolling: Rolling) -> Forecast | None:
    """A VM that is off is started only if a roll has left it so."""
    quiet, params = replace(session, warn=lambda _line: None), {**found.declared.params, "timeout": 0}
    if params["state"] in GIVEN_UP or rolling.unfinished == "rebuild":
        return None
    return forecast_patch(quiet, params, vm) if vm.status == "running" or rolling.unfinished else None


def _verify(verifier: Verifier, job: str, found: Examined, vm: Vm, forecast: Forecast) -> None:
    unmet = verifier.unmet([on(THE_VM, name) for name in _PRIVILEGES[job]], vm.vmid, vm.pool)
    if forecast.spare and forecast.spare.vm:
        if vm.has_agent and vm.has_cloud_init and not vm.windows:
            unmet += verifier.unmet([on(THE_VM, "VM.GuestAgent.FileRead")], vm.vmid, vm.pool)
        unmet += verifier.unmet(needs_of(forecast.spare.steps, forecast.spare.vm), None, vm.pool)
    verifier.record(found.declared, unmet)
