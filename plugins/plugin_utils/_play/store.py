"""What the planning task leaves for the tasks and plays after it, in the run's private directory."""

from __future__ import annotations

import hashlib
import json
from typing import Any

from .._controller.run import read_private, write_private

HOSTS = "hosts"  # by the name of a stage, the hosts that take part in it
PLAN = "plan"
TEMPLATES = "templates"  # the builds to run
HELD = "held"  # by host, the template that it cannot clone
HAND_OVER = "hand-over"  # by host, the variables that Ansible's main process has yet to set


def job_of(host: str) -> str:
    return f"job-{hashlib.sha256(host.encode()).hexdigest()}"


def save(name: str, data: object) -> None:
    write_private(name, json.dumps(data))


def load(name: str) -> Any:
    """None before the planning task has run."""
    try:
        return json.loads(read_private(name))
    except FileNotFoundError:
        return None
