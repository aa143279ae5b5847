"""Reads a guest once it is ready to be set up, and has it take steps."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from ....module_utils._core.errors import Failure
from ....module_utils._core.waiting import attempts
from ..powershell import ScriptFailed, call_script
from .actual import SetupStep, WindowsState, parse_actual
from .runners import ScriptRunner

_SCRIPTS = Path(__file__).parent / "scripts"
# What a guest that is starting or restarting gives.
LOST = ("guest_command_lost", "winrm_connection_lost")
_NOT_UP = (*LOST, "guest_agent_silent", "winrm_unreachable")
# What one that is shutting down can give, and a broken one too.
_STOPPING_OR_BROKEN = ("windows_state_unreadable", "guest_agent_refused")
# How long it must give nothing else to count as broken.
_BROKEN_SECONDS = 90
_SECONDS_PER_READ = 20


class WindowsGuest:
    def __init__(
        self,
        runner: ScriptRunner,
        name: str,
        timeout: int,
        progress: Callable[[str], None],
        serials: Sequence[str] | None = None,
    ) -> None:
        """`serials` are those of the disks that may be looked into. With None, no disk is even listed."""
        self._serials = serials
        self._runner = runner
        self._name = name
        self._timeout = timeout
        self._progress = progress
        self._awaited = "Windows to start"

    def read(self, renamed_to: str | None = None) -> WindowsState:
        """Waits for Setup, for Cloudbase-Init, and for the restart that brings the name `renamed_to`."""
        failing_since: float | None = None
        self._awaited = "the restart" if renamed_to else "Windows to start"
        for _attempt in attempts(self._timeout, first_pause=2, longest_pause=5, tell=self._tell):
            try:
                return self._read_once(renamed_to)
            except _NotYet as waiting:
                last: Failure = waiting
            except Failure as failure:
                if failure.code not in (*_NOT_UP, *_STOPPING_OR_BROKEN):
                    raise
                last = self._silent() if failure.code == "guest_agent_silent" else failure
            if last.code not in _STOPPING_OR_BROKEN or renamed_to:
                failing_since = None
            elif failing_since is None:
                failing_since = time.monotonic()
            elif time.monotonic() - failing_since >= _BROKEN_SECONDS:
                break
        raise last

    def apply(self, steps: Sequence[SetupStep]) -> tuple[int, Failure | None]:
        """How many steps were taken, and why not the next."""
        given = {"steps": [{"action": step.action, **step.arguments} for step in steps]}
        try:
            answer = call_script(self._runner.run, _SCRIPTS / "apply.ps1", given)
        except ScriptFailed as error:
            raise Failure(
                "guest_command_lost",
                f"A script in {self._name} ended without saying what it did: {_one_line(error)}.",
                fix="Run again, which carries on from the real state.",
            ) from None
        done = int(answer["done"])
        return done, self._refusal(steps[done], _one_line(answer["error"])) if "error" in answer else None

    def _read_once(self, renamed_to: str | None) -> WindowsState:
        given = {"patience": min(self._timeout, _SECONDS_PER_READ), "serials": self._serials}
        try:
            answer = call_script(self._runner.run, _SCRIPTS / "read.ps1", given)
        except ScriptFailed as error:
            raise Failure(
                "windows_state_unreadable",
                f"The settings of {self._name} could not be read: {_one_line(error)}.",
                fix="The role needs Windows Server 2016 or Windows 10 or later, the 64-bit guest agent or an "
                "administrator's login, and a WinRM service that accepts Negotiate.",
            ) from None
        if answer["obstacle"]:
            raise self._obstacle(**answer["obstacle"])
        actual = parse_actual(answer)
        if renamed_to and actual.name.lower() != renamed_to.lower():
            raise _NotYet(
                "windows_restart_timeout",
                f"{self._name} is still named {actual.name}, {self._timeout} s after it was told to restart.",
                fix="Look at its console. If it is installing updates, raise windows_bootstrap_timeout.",
            )
        return actual

    def _obstacle(self, what: str, state: str) -> Failure:
        if what == "setup":
            self._awaited = "Windows Setup"
            return _NotYet(
                "windows_setup_timeout",
                f"Windows Setup had not finished in {self._name} after {self._timeout} s. Its state is {state}.",
                fix="Look at its console. If Setup asks questions, sysprep the template with the answer file of "
                "docs/how-to/windows-own-template.md; retail media need a product key in it. If it is only slow, raise "
                "windows_bootstrap_timeout.",
            )
        self._awaited = "Cloudbase-Init"
        return _NotYet(
            "cloudbase_init_timeout",
            f"After {self._timeout} s, the service cloudbase-init in {self._name} {state}.",
            fix="Read its log. In the template, limit metadata_services to ConfigDriveService and leave "
            "stop_service_on_exit on, or disable the service.",
        )

    def _refusal(self, step: SetupStep, reason: str) -> Failure:
        if step.action == "password":
            return Failure(
                "windows_password_refused",
                f"{self._name} refused to {step.summary}: {reason}.",
                fix="Give windows_bootstrap_admin_password a long value with upper case, lower case and digits, "
                "and without the account's name in it.",
            )
        otherwise = " Or set windows_bootstrap_extend: false." if step.action == "extend" else ""
        return Failure(
            "windows_step_failed",
            f"{self._name} could not {step.summary}: {reason}.",
            fix=f"Put that right in the guest or in its template, then run again.{otherwise}",
        )

    def _silent(self) -> Failure:
        return Failure(
            "guest_agent_silent",
            f"The guest agent of {self._name} did not answer within {self._timeout} s.",
            fix="Install the VirtIO serial driver and the guest agent in the template. If its WinRM already works, "
            "set windows_bootstrap_method: winrm. On a slow boot, raise windows_bootstrap_timeout.",
        )

    def _tell(self, waited: int) -> None:
        self._progress(f"Waiting for {self._awaited} ({waited} s)")


def _one_line(error: object) -> str:
    return " ".join(str(error).split()).rstrip(".")


class _NotYet(Failure):
    """A failure only once the time is up."""
