"""One host's turn in the playbook patch: after `act` come `snapshot`, its tasks and `patched`."""

from __future__ import annotations

from typing import Any

from ...module_utils._core.errors import Failure
from ...module_utils._roll.options import restarting
from ...module_utils._roll.plan import PATCHED
from .taking import Taking

_CLEAN_UP = "its clean-up"


class Patching(Taking):
    def snapshot(self) -> None:
        job = self._job
        job.phase = "its snapshot"
        job.patch["saved"] = self._stage("snapshot")["saved"]
        job.phase = "patch_tasks"

    def patched(self) -> dict[str, Any]:
        """What leads to the guest now."""
        self._job.steps.append(PATCHED)
        return self._stage("patched")

    def finish(self) -> list[str]:
        job = self._job
        job.phase = _CLEAN_UP
        if job.failed_in:
            self._stage("finish", job="check")
            job.outcome = "It was rolled back, and has passed its checks since."
        else:
            self._stage("finish")
        job.is_finished = True
        return []

    def undo(self) -> dict[str, Any] | None:
        job = self._job
        job.failed_in = job.phase
        if job.failed_in == _CLEAN_UP:
            job.outcome = "It is patched and has passed its checks, so it was not rolled back."
            return None
        if "saved" not in job.patch:
            job.outcome = "It was not patched."
            if job.state:
                job.advice = self._stage("release")["left"]
            return None
        try:
            return self._roll_back()
        except Failure as failure:
            job.outcome, job.advice = f"{job.outcome} {failure.cause}", failure.fix
            raise

    def _roll_back(self) -> dict[str, Any]:
        job = self._job
        name = job.patch["snapshot"]
        job.outcome = f"It could not be rolled back to the snapshot {name}."
        self._stage("roll_back", saved=job.patch["saved"])
        job.outcome = f"It was rolled back to the snapshot {name}, but has not come back."
        self._stage("resume", saved=job.patch["saved"])
        started = self._start({**restarting(self._options), "restart_if_pending": False})
        job.outcome = "It was rolled back, but has not passed its checks since."
        job.advice = self._stage("release")["left"]
        return started
