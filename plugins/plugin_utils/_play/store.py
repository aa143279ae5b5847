"""What the planning task leaves for the tasks and plays after it, in the run's private directory."""

from __future__ import annotations

import hashlib
import json
from typing import Any

from ...module_utils._core.errors import invalid_option
from .._controller.run import read_private, write_private

HOSTS = "hosts"  # by the name of a stage, the hosts that take part in it
PLAN = "plan"
TEMPLATES = "templates"  # the builds to run
HELD = "held"  # by host, the template that it cannot clone
CLUSTERS = "clusters"  # by host, its cluster's name. Empty unless the inventory has several
ATTENDANCE = "attendance"  # the hosts, for the artifacts
HAND_OVER = "hand-over"  # by host, what Ansible's main process has yet to set


def job_of(host: str) -> str:
    return f"job-{hashlib.sha256(host.encode()).hexdigest()}"


def turn_of(host: str) -> str:
    return f"turn-of-{job_of(host)}"


def save(name: str, data: object) -> None:
    write_private(name, json.dumps(data))


def load(name: str) -> Any:
    """None before the planning task has run."""
    try:
        return json.loads(read_private(name))
    except FileNotFoundError:
        return None


def clusters() -> dict[str, str]:
    return load(CLUSTERS) or {}


def require(name: str) -> Any:
    if (data := load(name)) is None:
        raise invalid_option(
            "The playbook's first task, which plans the whole fleet, was skipped.",
            fix="Choose hosts with --limit, not with a condition on the import, and leave --start-at-task out.",
        )
    return data


def forget() -> None:
    """An earlier playbook of the run may have left its own."""
    for name in (HOSTS, PLAN, TEMPLATES, HAND_OVER):
        save(name, None)
