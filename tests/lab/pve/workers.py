"""Tasks: work that goes on after its request has been answered."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .errors import ApiError
from .request import Request
from .state import State, Task

TASK_TYPES = frozenset(
    [
        "download",
        "imgcopy",
        "imgdel",
        "qmclone",
        "qmconfig",
        "qmcreate",
        "qmdelsnapshot",
        "qmdestroy",
        "qmigrate",
        "qmmove",
        "qmpause",
        "qmreboot",
        "qmreset",
        "qmresume",
        "qmrollback",
        "qmshutdown",
        "qmsnapshot",
        "qmstart",
        "qmstop",
        "qmsuspend",
        "qmtemplate",
        "resize",
    ]
)


@dataclass(frozen=True)
class Worker:
    state: State
    task: Task

    def say(self, line: str) -> None:
        self.task.log.append(line)

    def warn(self, line: str) -> None:
        self.say(f"WARN: {line}")

    def labour(self, figures: Sequence[str] = ()) -> None:
        """Take the task's time, with whatever locks the caller holds, and log the `figures` along the way.

        This is where an injected failure strikes.
        """
        timing = self.state.timing
        seconds, began = timing.get(self.task.type, timing["task"]), time.monotonic()
        with self.state.unlocked():
            for number, line in enumerate(figures):
                time.sleep(max(0, began + seconds * number / len(figures) - time.monotonic()))
                self.say(line)
            time.sleep(max(0, began + seconds - time.monotonic()))
        self.state.changed.wait_for(lambda: self.state.lost.get(self.task.node) != "node")
        if failures := self.state.task_failures.get(self.task.type):
            raise ApiError(failures.pop(0))


def spawn(request: Request, kind: str, work: Callable[[Worker], None], subject: str | None = None) -> str:
    state = request.state
    pid, now = 4096 + len(state.tasks), int(time.time())
    subject = str(request.vmid) if subject is None else subject
    ticks = int(time.monotonic() * 100) % 16**8
    upid = f"UPID:{request.node}:{pid:08X}:{ticks:08X}:{now:08X}:{kind}:{subject}:{request.caller}:"
    state.tasks[upid] = Task(upid, request.node, kind, subject, request.caller, pid, now)
    threading.Thread(target=_run, args=(Worker(state, state.tasks[upid]), work), name=kind, daemon=True).start()
    return upid


def _run(worker: Worker, work: Callable[[Worker], None]) -> None:
    state, task = worker.state, worker.task
    with state.locked():
        state.pause(state.timing["fork"])
        result = "unexpected status"
        try:
            work(worker)
            warnings = sum(line.startswith("WARN: ") for line in task.log)
            result = f"WARNINGS: {warnings}" if warnings else "OK"
            worker.say(f"TASK {result}")
        except ApiError as error:
            lines = error_lines(error)
            task.log += [f"TASK ERROR: {lines[0]}", *lines[1:]]
            # The status is read from the last line of the log, which a longer error pushes out of place.
            result = lines[0] if len(lines) == 1 else result
        finally:
            task.result, task.ended = result, int(time.time())
            state.changed.notify_all()


def error_lines(error: ApiError) -> list[str]:
    if error.errors:
        return [f"{error.status} {error.message}", *(f"{key}: {text}" for key, text in error.errors.items())]
    return error.message.splitlines() or [""]


def wait(state: State, upid: str, seconds: float | None = None) -> Task:
    task = state.tasks[upid]
    state.changed.wait_for(lambda: task.result is not None, seconds)
    return task


def failed(task: Task) -> bool:
    return task.result is not None and task.result != "OK" and not task.result.startswith("WARNINGS: ")
