"""From the fleet's plan to the turns of the playbooks restart, rebuild and patch, and what keeps a run from rolling."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from ...module_utils._core.errors import Failure, invalid_option
from ...module_utils._fleet.plan import PlannedVm
from ...module_utils._pve.guest.signs import unobservable
from ...module_utils._roll.record import GIVEN_UP, unfinished_patch, unfinished_rebuild
from .engine import Engine
from .hosts import FleetHost
from .patch_start import passed_over, patch_of
from .roll_options import RollOptions, is_named_for_rebuild, roll_options
from .turns import Job

_NAMED = "rebuild_hosts names it"


def named_for_rebuild(engine: Engine, inventory: Sequence[str]) -> list[FleetHost]:
    known = set(inventory)
    return [host for host in engine.hosts if is_named_for_rebuild(host.name, host.variables, known)]


def mark_named(named: Sequence[FleetHost]) -> None:
    for planned in (host.planned for host in named):
        if planned and planned["action"] not in ("create", "remove") and planned["vmid"]:
            planned["rebuild"] = planned["rebuild"] or _NAMED


def gather_jobs(engine: Engine, playbook: str, named: Sequence[FleetHost], loader: Any) -> list[Job]:
    """Adds to the findings. `up` knows its turns only later, so for it this only checks."""
    jobs = []
    for host in engine.hosts:
        try:
            if playbook == "rebuild" and host in named:
                _refuse_without_a_vm(host)
            if (planned := host.planned) is None or host.declaration is None:
                continue
            if planned["unfinished"] == "rebuild" and playbook != "rebuild" and planned["action"] != "remove":
                raise unfinished_rebuild(host.label)
            if planned["unfinished"] == "patch" and host.declaration.options["state"] not in GIVEN_UP:
                raise unfinished_patch(host.label)
            if playbook == "up" and (planned["unfinished"] or _restarts(planned)):
                roll_options(host.variables, loader)
            elif planned["roll"] and (playbook == "restart" or planned["rebuild"] or planned["unfinished"]):
                jobs.append(_job(host, planned, playbook, roll_options(host.variables, loader)))
            elif playbook == "rebuild" and planned["rebuild"] and planned["planned"]:
                _note_stopped(engine, host)
        except Failure as failure:
            engine.findings.add("vms", failure, host.name)
    return jobs


def gather_patches(engine: Engine, patched: Sequence[FleetHost], loader: Any) -> list[Job]:
    """Adds to the findings."""
    jobs, names = [], {host.name for host in patched}
    refused = {name for problem in engine.findings.result()["problems"] for name in problem["vms"]}
    for host in engine.hosts:
        planned = host.planned
        try:
            if planned and planned["unfinished"] == "rebuild" and planned["action"] != "remove":
                raise unfinished_rebuild(host.label)
            if host.name not in names:
                continue
            patch = patch_of(host, loader) if host.is_declared else {}
            if planned and planned["roll"]:
                job = _job(host, planned, "patch", roll_options(host.variables, loader))
                jobs.append(replace(job, patch=patch))
            elif host.label not in refused and (notice := passed_over(host)):
                engine.findings.add("vms", notice, host.name, fatal=False)
        except Failure as failure:
            engine.findings.add("vms", failure, host.name)
    return jobs


def as_they_are(hosts: Sequence[FleetHost]) -> Iterator[FleetHost]:
    """For the hand-over in a run that takes none of the plan's steps."""
    for host in hosts:
        if planned := host.planned:
            result = planned["reach"] or (planned["result"] if planned["settled"] else None)
            yield replace(host, planned={**planned, "result": result, "steps": [], "action": "none"})


def _restarts(planned: PlannedVm) -> bool:
    return any(step["disruption"] == "restart" for step in planned["steps"])


def _job(host: FleetHost, planned: PlannedVm, playbook: str, options: RollOptions) -> Job:
    goes_on = planned["unfinished"] == "rebuild" and not planned["takes_back"]
    rebuilds = playbook == "rebuild" and bool(planned["rebuild"] or goes_on)
    if rebuilds and "domain_controller_domain" in host.variables:
        raise Failure(
            "rebuild_refused",
            f"{host.name} is a domain controller, whose directory is on its boot disk.",
            fix="Leave it out with --limit, or keep its clone as it was. To replace it, add a new controller first.",
        )
    if not (planned["observable"] or options.after):
        raise unobservable(host.name)
    return Job(
        host=host.name,
        kind="rebuild" if rebuilds else "check" if playbook == "rebuild" else playbook,
        identity={"vmid": planned["vmid"], "uuid": planned["uuid"]},
        declaration=asdict(host.declaration) if host.declaration else {},
        options=asdict(options),
        unfinished=bool(planned["unfinished"]),
        forecast=planned["roll"] or [],
        takes_back=planned["takes_back"],
    )


def _refuse_without_a_vm(host: FleetHost) -> None:
    if not host.is_declared or (host.planned and host.planned["planned"] and not host.planned["rebuild"]):
        cause = f"rebuild_hosts names {host.name}, which has no VM to rebuild."
        raise invalid_option(cause, fix="Take it out of rebuild_hosts, or make its VM with drawbridge.proxmox.up.")


def _note_stopped(engine: Engine, host: FleetHost) -> None:
    if host.declaration and host.declaration.options["state"] not in ("started", "restarted"):
        cause = f"{host.name} is not rebuilt, because it is to stay off, and only a boot shows that a new disk works."
        failure = Failure("rebuild_refused", cause, fix="Declare state: started for the rebuild.")
        engine.findings.add("vms", failure, host.name, fatal=bool(host.planned and host.planned["rebuild"] == _NAMED))
