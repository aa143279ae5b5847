"""Writes, and the Proxmox tasks that they start."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Any

from .._core.errors import Failure
from .._core.waiting import attempts
from .api import Api, path
from .progress import Progress, described, is_progress
from .refusals import OUTAGES, Refused, task_failure

_LOG_TAIL = 5
# A task goes on while its node's API restarts, or a proxy in front of it does.
_OUTAGE_SECONDS = 60


def write_and_wait(api: Api, timeout: float, method: str, where: str, /, **params: Any) -> str | None:
    """Write, and wait for the task that does the work. Returns its id, if there is one."""
    answer = api.request(method, where, **params)
    if not (isinstance(answer, str) and answer.startswith("UPID:")):
        return None
    if _await_task(api, answer, timeout) != "OK":
        for line in task_log(api, answer):
            if line.startswith("WARN: "):
                api.warn(f"Proxmox VE warns in {described(answer)}: {line.removeprefix('WARN: ')}")
    return answer


def await_running_tasks(api: Api, timeout: float, node: str, vmid: int, kind: str | None = None) -> None:
    """Wait for whatever a write with a lost answer may have started. Its outcome shows in the VM."""
    active = api.get(path("nodes", node, "tasks"), source="active", vmid=vmid, typefilter=kind)
    # Consoles are tasks too, and stay open for hours.
    tasks = [task for task in active if task["type"].startswith(("qm", "ha")) or task["type"] == "resize"]
    for task in tasks:
        with suppress(Refused):
            _await_task(api, task["upid"], timeout)


def tasks_of(api: Api, node: str, vmid: int, kind: str) -> dict[str, str]:
    """The outcomes of the latest tasks of a kind for an id, by task id."""
    tasks = api.get(path("nodes", node, "tasks"), source="all", vmid=vmid, typefilter=kind)
    return {task["upid"]: task.get("status", "RUNNING") for task in tasks}


def task_log(api: Api, upid: str, start: int = 0) -> list[str]:
    lines = api.get(_task_path(upid, "log"), start=start, limit=0)
    return [line["t"] for line in sorted(lines, key=lambda line: int(line["n"]))]


def _await_task(api: Api, upid: str, timeout: float) -> str:
    # proxmoxer's Tasks.blocking_status never looks at the outcome, and returns None on a timeout.
    heard = time.monotonic()
    for _attempt in attempts(timeout, tell=_Teller(api, upid).tell):
        status = _status(api, upid, heard)
        if status is None:
            continue
        heard = time.monotonic()
        if status["status"] == "running":
            continue
        outcome: str = status.get("exitstatus", "unexpected status")
        if outcome == "OK" or outcome.startswith("WARNINGS"):
            return outcome
        lines = [line for line in task_log(api, upid) if line != f"TASK ERROR: {outcome}" and not is_progress(line)]
        raise task_failure(upid, outcome, lines[-_LOG_TAIL:])
    raise Failure(
        "task_timeout",
        f"The Proxmox task {upid} has not been seen to end after {timeout:g} s.",
        fix="Let it finish and run again, or raise timeout.",
    )


def _status(api: Api, upid: str, heard: float) -> dict[str, Any] | None:
    """None during an outage. When that lasts, the write counts as one whose answer was lost."""
    try:
        return dict(api.get(_task_path(upid, "status")))
    except Failure as failure:
        if failure.code not in OUTAGES:
            raise
        if time.monotonic() - heard < _OUTAGE_SECONDS:
            return None
        cause = f"Nothing has been heard of the task {upid} for {_OUTAGE_SECONDS} s. {failure.cause}"
        raise Failure("api_answer_lost", cause, fix=failure.fix) from failure


class _Teller:
    """Asks only for the lines that it has not seen. The last one may have been half written."""

    def __init__(self, api: Api, upid: str) -> None:
        self._api, self._upid = api, upid
        self._progress, self._seen = Progress(), 0

    def tell(self, waited: int) -> None:
        with suppress(Failure):
            lines = task_log(self._api, self._upid, start=self._seen)
            self._progress = self._progress.after(lines)
            self._seen += max(0, len(lines) - 1)
        self._api.waiting_for(": ".join(filter(None, (described(self._upid), self._progress.figures))))(waited)


def _task_path(upid: str, part: str) -> str:
    return path("nodes", upid.split(":")[1], "tasks", upid, part)
