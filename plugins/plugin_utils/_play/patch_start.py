"""Which hosts the playbook patch is for, which it refuses, and which it passes over."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from ...module_utils._core.errors import Failure, invalid_option
from ...module_utils._pve.client import CONNECTIONS
from ...module_utils._pve.session import Invocation, open_session
from ...module_utils._roll.patch.marks import new_name
from .engine import Engine
from .hosts import FleetHost
from .machines import machine_of
from .roll_options import PATCH
from .task_files import is_sure_to_log_in, task_file


def to_be_patched(engine: Engine) -> list[FleetHost]:
    """Those with a patch_tasks. Adds to the findings."""
    hosts, is_faulty = [], False
    for host in engine.hosts:
        try:
            if PATCH.read(host.variables)["tasks"]:
                hosts.append(host)
        except Failure as failure:
            is_faulty = True
            engine.findings.add("options", failure, host.name)
    if not (is_faulty or any(host.is_declared for host in hosts)):
        cause = "No host has both provision_vm and patch_tasks."
        raise invalid_option(
            cause, fix="Give patch_tasks a task file, in the inventory or with -e. See docs/how-to/patch.md."
        )
    return hosts


def patch_of(host: FleetHost, loader: Any) -> dict[str, Any]:
    """For Job.patch."""
    if host.variables.get("domain_controller_domain"):
        raise _is_a_controller(host.name)
    file = task_file("patch_tasks", PATCH.read(host.variables)["tasks"], host.variables, loader)
    return {"tasks": file, "logs_in": is_sure_to_log_in(file, loader), "snapshot": new_name()}


def undeclared_controllers(engine: Engine, hosts: Sequence[str], invocation: Invocation) -> set[str]:
    """Those of these hosts whose guests turn out to be domain controllers. Adds to the findings."""
    from .._windows.domain.spotting import is_controller  # No other playbook need wait for Ansible to compile it.

    refused = set()
    for site in engine.sites.values():
        machines = {
            host.name: machine_of({**seen, "steps": [], "new": False}, declaration, only_planned=False)
            for host, declaration in site.hosts
            if host.name in hosts and host.planned and (seen := host.planned["reach"] or host.planned["result"])
        }
        if not machines:
            continue
        with closing(open_session(site.settings, invocation)) as session, ThreadPoolExecutor(CONNECTIONS) as threads:
            answers = {name: threads.submit(is_controller, session, each) for name, each in machines.items()}
        for name, answer in answers.items():
            try:
                if answer.result():
                    raise _is_a_controller(name)
            except Failure as failure:
                refused.add(name)
                engine.findings.add("vms", failure, name)
    return refused


def _is_a_controller(host: str) -> Failure:
    return Failure(
        "patch_refused",
        f"{host} is a domain controller. A rollback would take its directory back in time, and lose the "
        "accounts and passwords that only it has seen.",
        fix='Leave it out with --limit, or give it patch_tasks: "". Patch it in a play of your own.',
    )


def passed_over(host: FleetHost) -> Failure | None:
    """For a host with a patch_tasks and no turn. The name is left out, so that many are one warning."""
    if not host.is_declared and host.listed:
        why, fix = "it has no provision_vm", "Declare it. drawbridge.proxmox.import writes the inventory."
    elif host.planned is None:
        return None
    elif not host.planned["planned"]:
        why, fix = "it could not be planned", "See the other findings, then run again."
    elif host.planned["action"] == "create":
        why, fix = "its VM does not exist", "Make it with drawbridge.proxmox.up."
    else:
        why, fix = "its VM is not running, or is declared to be off", "To patch it, start it and run again."
    return Failure("patch_skipped", f"A host is not patched, because {why}.", fix=fix)
