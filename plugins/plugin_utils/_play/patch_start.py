"""Which hosts the playbook patch is for, which it refuses, and which it passes over."""

from __future__ import annotations

from typing import Any

from ...module_utils._core.errors import Failure, invalid_option
from ...module_utils._roll.patch.marks import new_name
from .engine import Engine
from .hosts import FleetHost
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
        raise invalid_option(cause, fix="Give patch_tasks a task file, in the inventory or with -e. See docs/patch.md.")
    return hosts


def patch_of(host: FleetHost, loader: Any) -> dict[str, Any]:
    """For Job.patch."""
    if host.variables.get("domain_controller_domain"):
        raise Failure(
            "patch_refused",
            f"{host.name} is a domain controller. A rollback would take its directory back in time, and lose the "
            "accounts and passwords that only it has seen.",
            fix='Leave it out with --limit, or give it patch_tasks: "". Patch it in a play of your own.',
        )
    file = task_file("patch_tasks", PATCH.read(host.variables)["tasks"], host.variables, loader)
    return {"tasks": file, "logs_in": is_sure_to_log_in(file, loader), "snapshot": new_name()}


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
