"""Polling a guest and reading its files, for as long as its VM runs."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import nullcontext
from functools import cached_property

from ..._core.errors import Failure
from ..._core.waiting import attempts
from ..api import Api
from ..refusals import Refused
from . import agent
from .lookup import vm_path
from .model import Vm

# A guest that has been up for longer is not waited for as if it were booting.
BOOT_SECONDS = 600
# qm reboot, and HA, stop a VM for a moment.
_STANDSTILL_SECONDS = 10
_ATTEMPTS_PER_LOOK = 4
# How long a node may be out of reach, as while its pveproxy restarts.
_HICCUP_SECONDS = 30
_HICCUPS = ("node_offline", "api_answer_lost")


class GuestWatch:
    def __init__(self, api: Api, vm: Vm, timeout: float) -> None:
        self.api = api
        self.vm = vm
        self.timeout = timeout
        self._agent_answers = vm.interfaces is not None
        self._still_since: float | None = None
        self._unreached_since: float | None = None

    @cached_property
    def booting(self) -> bool:
        return (self.vm if self.vm.interfaces is None else self._now()).uptime < BOOT_SECONDS

    def attempts(self, what: str, seconds: float | None = None) -> Iterator[int]:
        """Fails as soon as the VM is no longer running, since its guest would otherwise pass for a slow one."""
        limit = self.timeout if seconds is None else min(seconds, self.timeout)
        for attempt in attempts(limit, first_pause=0.3, longest_pause=5, tell=self.api.waiting_for(what)):
            yield attempt
            if self._still_since is not None or (attempt + 1) % _ATTEMPTS_PER_LOOK == 0:
                self._require_running(what, _STANDSTILL_SECONDS)
        self._require_running(what, 0)

    def read(self, file: str) -> str | None:
        """None only if the guest says that it has no such file. An agent that is silent is waited for."""
        for _attempt in self.attempts(f"the guest agent of {self.vm}"):
            try:
                with nullcontext() if self._agent_answers else agent.turn(self.api, self.vm):
                    content = agent.file_content(self.api, self.vm, file)
            except Failure as failure:
                self._agent_answers = False
                if not (isinstance(failure, Refused) and (failure.agent_silent or failure.agent_frozen)):
                    self._sit_out(failure)
                last = failure
            else:
                self._agent_answers, self._unreached_since = True, None
                return content
        raise last if last.code in _HICCUPS else self.silent()

    def silent(self) -> Failure:
        return Failure(
            "guest_agent_silent",
            f"The guest agent of {self.vm} did not answer within {self.timeout} s.",
            fix="Install qemu-guest-agent in the template, or set agent: false and a static ip. "
            "On a slow boot, raise timeout.",
        )

    def _sit_out(self, failure: Failure) -> None:
        self._unreached_since = self._unreached_since or time.monotonic()
        if failure.code not in _HICCUPS or time.monotonic() - self._unreached_since > _HICCUP_SECONDS:
            raise failure

    def _now(self) -> Vm:
        return self.vm.with_status(self.api.get(vm_path(self.vm, "status", "current")))

    def _require_running(self, what: str, grace: float) -> None:
        try:
            status = self._now().status
        except Failure as failure:
            return self._sit_out(failure)
        self._still_since = None if status == "running" else self._still_since or time.monotonic()
        if self._still_since is not None and time.monotonic() - self._still_since >= grace:
            raise Failure(
                "vm_not_running",
                f"{self.vm} is no longer running, but {status}, so the wait for {what} cannot end.",
                fix="See the VM's task history and console for why, and any power_state in its user-data. "
                "Then run again.",
            )
        return None


def is_forbidden(failure: Failure) -> bool:
    """Whether a file could not be read because Proxmox or the guest agent does not allow it."""
    return failure.code == "permission_denied" or (isinstance(failure, Refused) and failure.agent_forbids)
