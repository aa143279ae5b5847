"""What the playbooks each do with the engine, and what they leave for their later plays."""

from __future__ import annotations

from typing import Any

from .._controller.confirmation import how_to_confirm, is_confirmed
from .._controller.module_action import ModuleAction
from .._controller.run import display
from . import store
from .artifacts.attendance import note_attendance
from .conclusion import conclude, refuse_outdated
from .engine import Engine
from .hosts import FleetHost, hosts_of_the_play, refuse_ownerless
from .options import PLAN, PREFLIGHT, given_digests
from .orphans import look_for_orphans, orphans_of
from .patch_start import to_be_patched, undeclared_controllers
from .report import all_totals, roll_report
from .roll_start import as_they_are, gather_jobs, gather_patches, mark_named, named_for_rebuild
from .showing import show_checks
from .turns import Job, line_up

_ROLLS = ("restart", "rebuild", "patch")


def plan_run(action: ModuleAction, playbook: str, task_vars: dict[str, Any]) -> dict[str, Any]:
    store.save(store.HOSTS, {})
    engine = Engine(action, hosts_of_the_play(action, task_vars))
    engine.declare()
    note_attendance(action, engine.hosts, "drawbridge_machines" if playbook in ("up", *_ROLLS) else None)
    preflight, options = PREFLIGHT.read(action.variables), PLAN.read(action.variables) if playbook == "plan" else {}
    approved = given_digests(host.variables for host in engine.hosts) if playbook not in ("plan", "preflight") else None
    whole = playbook in ("plan", "prune") or approved is not None
    if not (preflight["enabled"] or whole or playbook in _ROLLS):
        refuse_ownerless(engine.hosts)
        _leave_to_hosts(action, engine, task_vars, plans_windows=False, bound=False)
        return {"changed": False}
    # A host that is not in the play may still be in the inventory.
    if whole and "ansible_limit" not in task_vars and len(engine.hosts) == len(task_vars["groups"]["all"]):
        look_for_orphans(action, engine)
    named = named_for_rebuild(engine, task_vars["groups"]["all"])
    patched = to_be_patched(engine) if playbook == "patch" else []
    rolling: dict[str, Any] = {
        "job": playbook if playbook in _ROLLS else None,
        "rebuild": [host.name for host in named],
        "patch": [host.name for host in patched],
    }
    if broken := engine.plan(ask_guests=playbook != "preflight", fingerprints=whole, **rolling):
        return broken
    mark_named(named)
    if playbook == "patch":
        jobs = gather_patches(engine, patched, action._loader)
        refused = undeclared_controllers(engine, [job.host for job in jobs], action.invocation)
        jobs = [job for job in jobs if job.host not in refused]
    else:
        jobs = gather_jobs(engine, playbook, named, action._loader) if playbook in ("up", *_ROLLS) else []
    findings = engine.findings.result(preflight["ignore"])
    orphans = orphans_of(engine)
    vms = {host.name: host.planned for host in engine.hosts if host.is_declared}
    parts = {"vms": vms, "templates": engine.templates, "orphans": orphans, "findings": findings}
    concerned = [job.host for job in jobs] if playbook in _ROLLS else None
    store.save(
        store.PLAN,
        {**parts, "approved": approved, "concerned": concerned, "ignore": preflight["ignore"], "options": options},
    )
    windows = [host for host in engine.hosts if whole and _can_plan_windows(host)]
    if playbook in ("plan", "prune"):
        engine.hand_over(task_vars["hostvars"], windows)
        store.save(
            store.HOSTS, {"plan_windows": [host.name for host in windows], "all": task_vars["ansible_play_hosts"]}
        )
        return {"changed": False}
    show_checks(findings)
    if playbook != "preflight" and not findings["problems"]:
        plan = conclude(vms, {}, engine.templates, orphans, findings, clusters=store.clusters())
        if approved is not None and not windows:
            refuse_outdated(plan, approved, concerned)
        if playbook in _ROLLS:
            return {**findings, **_leave_to_the_roll(action, engine, task_vars, playbook, jobs, windows)}
        display.display(all_totals(plan))
        _leave_to_hosts(action, engine, task_vars, plans_windows=whole, bound=whole)
    return {"changed": False, **findings}


def _leave_to_hosts(
    action: ModuleAction, engine: Engine, task_vars: dict[str, Any], *, plans_windows: bool, bound: bool
) -> None:
    working = engine.leave_work(bound=bound)
    settled = [host for host in engine.hosts if host.planned and host.planned["settled"]]
    to_plan = [host for host in engine.hosts if plans_windows and _can_plan_windows(host)]
    engine.hand_over(task_vars["hostvars"], list({host.name: host for host in (*settled, *to_plan)}.values()))
    for planned in filter(None, (host.planned for host in settled)):
        for warning in planned["warnings"]:
            action.invocation.warn(warning)
    stages = {
        "plan_windows": [host.name for host in to_plan],
        "templates": (working or [host.name for host in engine.hosts])[:1] if store.load(store.TEMPLATES) else [],
        "working": working,
        "windows": [host.name for host in engine.hosts if host.has_windows_steps],
    }
    store.save(store.HOSTS, {**stages, "all": [host.name for host in engine.hosts]})


def _leave_to_the_roll(
    action: ModuleAction,
    engine: Engine,
    task_vars: dict[str, Any],
    playbook: str,
    jobs: list[Job],
    windows: list[FleetHost],
) -> dict[str, Any]:
    unarmed = playbook == "rebuild" and not all(is_confirmed(host.variables) for host in engine.hosts)
    stages, batches = line_up(jobs, dry=unarmed or bool(action._task.check_mode))
    engine.leave_work(bound=False)
    rebuilt = {job.host for job in jobs if job.kind == "rebuild"}
    builds = [build for build in store.load(store.TEMPLATES) if rebuilt.intersection(build["hosts"])]
    store.save(store.TEMPLATES, builds)
    for job in jobs:
        job.save()
    engine.hand_over(task_vars["hostvars"], [*as_they_are(engine.hosts), *windows])
    stages |= {"plan_windows": [host.name for host in windows], "working": [], "armed": not unarmed}
    stages["templates"] = batches[0][:1] if builds and not unarmed else []
    store.save(store.HOSTS, {**stages, "all": [host.name for host in engine.hosts]})
    text = roll_report(playbook, batches, {job.host: job.forecast for job in jobs}, builds, store.clusters())
    how = how_to_confirm([host.variables for host in engine.hosts]) if unarmed and jobs else None
    display.display(f"{text}\nNothing was done. To rebuild, run again {how}." if how else text)
    return {"changed": False, "batches": batches, "msg": text.splitlines()[-1]}


def _can_plan_windows(host: FleetHost) -> bool:
    return host.has_windows_steps and (not host.is_declared or bool(host.planned and host.planned["result"]))
