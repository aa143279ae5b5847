"""One host's turn in a roll, as calls of the modules _roll and _provision. The user's tasks go between the methods."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...module_utils._core.errors import Failure
from ...module_utils._fleet.binding import PROVISION
from ...module_utils._roll.module import ROLL_MODULE
from ...module_utils._roll.options import provisioning, restarting
from ...module_utils._runner import Module
from .turns import Job

_STATE = ("running", "pending", "swaps", "is_new", "is_checked", "repair")


class Taking:
    """`act` and `undo` return the result of the VM's start, or None if the guest needs no checks."""

    def __init__(self, job: Job, run: Callable[[Module, dict[str, Any]], dict[str, Any]]) -> None:
        self.changed = False
        self.diffs: list[Any] = []
        self._job = job
        self._options = job.declaration["options"]
        self._run = run

    @property
    def is_restored(self) -> bool:
        """Whether the guest is the old system, after a rebuild or a patch was taken back."""
        job = self._job
        return bool(job.failed_in) or (job.state["repair"] and not job.state["is_new"])

    def begin(self) -> bool:
        """Whether the guest is about to go down."""
        if (job := self._job).takes_back:
            self._stage("undo")
        found = self._stage("begin")
        job.state, job.phase = {key: found[key] for key in _STATE}, "roll_before"
        stops = {"up": job.restarts, "restart": found["pending"], "rebuild": found["swaps"], "patch": True}.get(
            job.kind
        )
        return bool(found["running"] and stops)

    def act(self) -> dict[str, Any] | None:
        job, options = self._job, self._options
        job.phase = {"rebuild": "its rebuild", "patch": "its preparation"}.get(job.kind, "its restart")
        if job.state["is_checked"]:
            return None
        if job.kind == "up":
            # It was running when its turn began, which may have been in an earlier run.
            state = "started" if job.unfinished and options["state"] == "present" else options["state"]
            return self._start({**options, **job.binding, "state": state})
        if job.kind == "rebuild":
            self._stage("swap")
        if job.state["is_new"]:
            return self._start(provisioning(options))
        return self._start({**restarting(options), "restart_if_pending": job.kind == "restart"})

    def finish(self) -> list[str]:
        """Returns the volumes that it has destroyed."""
        self._job.phase = "its clean-up"
        lost: list[str] = self._stage("finish").get("destroyed_volumes", [])
        self._job.is_finished = True
        if self._job.failed_in:
            self._job.outcome = "It has its old disks again, and has passed its checks on them."
        return lost

    def undo(self) -> dict[str, Any] | None:
        job = self._job
        job.failed_in = job.phase
        if job.kind != "rebuild" or job.refusal:
            return None
        job.outcome = "It could not be put back as it was."
        restored = self._stage("undo")["restored"]
        job.outcome = "It has its old disks again, but has not passed its checks on them." if restored else ""
        return self._start(restarting(self._options)) if restored else None

    def _start(self, options: dict[str, Any]) -> dict[str, Any]:
        result = self._call(PROVISION, {**options, "rolling": True, "origins": self._job.declaration["origins"]})
        if result["status"] == "running":
            self._stage("back", is_unread=result["host_key_trust"] == "first_use")
        return result

    def _stage(self, stage: str, **more: Any) -> dict[str, Any]:
        has_checks = bool(self._job.options["after"] or self._job.patch.get("logs_in"))
        own = {"job": self._job.kind, "stage": stage, "has_checks": has_checks}
        own |= {"spare_vmid": self._job.options["spare_vmid"], "snapshot": self._job.patch.get("snapshot")}
        return self._call(ROLL_MODULE, {**self._options, **own, **more})

    def _call(self, module: Module, options: dict[str, Any]) -> dict[str, Any]:
        result = self._run(module, {**options, **self._job.identity})
        self.changed |= bool(result.get("changed"))
        self.diffs += filter(None, [result.get("diff")])
        self._job.steps += filter(None, result.get("steps", ()))
        if "code" in result:
            raise Failure.from_result(result)
        if result.get("failed"):
            raise Failure("roll_failed", f"{str(result.get('msg')).rstrip('.')}.", fix="Run again.")
        return result
