"""What the workers of one run share: a private directory, the broker, and the terminal."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from ...module_utils._pve.session import Invocation
from ...module_utils._pve.sharing import Sharing
from .broker import broker_socket, run_directory

display = Display()


def write_private(name: str, text: str) -> Path:
    """A file that goes when the run ends."""
    path = run_directory() / f"drawbridge-{name}"
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w", encoding="utf-8") as file:
        file.write(text)
    return path


def read_private(name: str) -> str:
    return (run_directory() / f"drawbridge-{name}").read_text(encoding="utf-8")


def named_artifacts(name: str, artifact: object, variables: Mapping[str, Any]) -> dict[str, object]:
    """Also by the job's id, since in a workflow the artifact of one slice replaces another's of the same name."""
    job = variables.get("awx_job_id")
    return dict.fromkeys([name, *([] if job is None else [f"{name}_{job}"])], artifact)


def invocation_of(task: Any = None, host: str | None = None) -> Invocation:
    """Without a task, as in a connection or the inventory, no answer is shared."""
    if task is None:
        return Invocation(warn=display.warning, log=display.v, broker_socket=broker_socket)
    own = f"{host}: "  # where the VM has the host's name
    return Invocation(
        check_mode=bool(task.check_mode),
        diff_mode=bool(task.diff),
        warn=display.warning,
        log=lambda line: None if task.no_log else display.v(line, host=host),
        broker_socket=broker_socket,
        progress=lambda line: None if task.no_log else display.display(f"[{host}] {line.removeprefix(own)}"),
        sharing=Sharing(run_directory(), task._uuid),
    )
