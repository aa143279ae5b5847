"""Follows a VM through Windows Setup. Any number of runs may do so at once."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable
from contextlib import suppress

from ..._core.errors import Failure
from ..._core.waiting import attempts
from ..._pve.api import Api
from ..._pve.guest import agent
from ..._pve.guest.lookup import vm_path
from ..._pve.guest.model import RESUMABLE, Vm
from ..._pve.guest.tracker import Tracker
from ..._pve.refusals import OUTAGES, Refused
from .installer import Installer
from .signs import GUEST_FOLDER, GuestStatus, Signs, not_booted, phase_of, sysprep_failed, verdict

PROMPT_SECONDS = 60.0  # within which the firmware gets to "Press any key to boot from CD"
LONGEST_PAUSE = 10.0
_BOOTS = 3
_WORD_SECONDS = 120
_OUTAGE_SECONDS = 300
_SYSPREP = r"C:\Windows\System32\Sysprep"
_GENERALIZED = "IMAGE_STATE_GENERALIZE_RESEAL_TO_OOBE"


class Stuck(Failure):
    """The install will not finish. Any other failure says nothing about it."""


class SetupWatch:
    def __init__(self, api: Api, tracker: Tracker, installer: Installer, is_on: Callable[[Vm], bool]) -> None:
        """`is_on` says whether the install is still under way, as far as the VM's record knows."""
        self._api = api
        self._tracker = tracker
        self._installer = installer
        self._is_on = is_on
        self._began = self._heard = self._booting_since = time.monotonic()
        self._signs = Signs(self._began)
        self._boots = 1
        self._statuses = 0  # that have been read
        self._said = ("", 0.0)

    def follow(self) -> None:
        """Until Windows is generalised, or another run has seen the end first. Raises Stuck."""
        timeout = self._installer.timeout
        # The prompt lasts a few seconds.
        for pause, goal in ((1.0, lambda: self._signs.is_booted), (LONGEST_PAUSE, lambda: False)):
            for _attempt in attempts(self._began + timeout - time.monotonic(), first_pause=0.3, longest_pause=pause):
                if self._is_over():
                    return
                if goal():
                    break
        cause = f"After {timeout} s, the VM is still {phase_of(self._signs, self._installer)}."
        fix = "If it is only slow, raise windows.timeout. A script must not wait for input, or run shutdown.exe."
        raise Stuck("windows_install_stalled", cause, fix=fix)

    def _require_proof(self, vm: Vm) -> None:
        """Not the script's word, but Windows' own."""
        state = agent.file_content(self._api, vm, r"C:\Windows\Setup\State\State.ini") or ""
        if _GENERALIZED not in state or agent.file_content(self._api, vm, rf"{_SYSPREP}\Sysprep_succeeded.tag") is None:
            found = re.search(r"IMAGE_STATE_\w+", state)
            raise self._stuck(
                vm, sysprep_failed(f"Windows is not generalised: it is in {found[0] if found else 'no state'}.")
            )

    def _is_over(self) -> bool:
        try:
            is_over = self._look()
        except Failure as failure:
            # Setup goes on while the API is away, and a backup or a restart may silence the agent between two requests.
            is_passing = isinstance(failure, Refused) and (
                failure.agent_silent or failure.agent_frozen or failure.agent_forbids or failure.busy
            )
            if not (is_passing or failure.code in OUTAGES) or time.monotonic() - self._heard > _OUTAGE_SECONDS:
                raise
            return False
        self._heard = time.monotonic()
        return is_over

    def _look(self) -> bool:
        status = self._api.get(vm_path(self._tracker.last, "status", "current"))
        vm = self._tracker.read()
        if not self._is_on(vm):
            return True
        if not vm.running or vm.run_state not in (None, *RESUMABLE):
            fix = "See the VM's task history, and whether its storage is full."
            raise Stuck("windows_install_interrupted", f"The VM is {vm.status} in the middle of the install.", fix=fix)
        if not status.get("blockstat"):
            return False  # QEMU was too busy to answer.
        read, written = (sum(each[key] for each in status["blockstat"].values()) for key in ("rd_bytes", "wr_bytes"))
        guests_word = self._ask_guest(vm) if self._signs.is_installing else None
        self._signs = signs = self._signs.seeing(now := time.monotonic(), read, written, guests_word)
        self._say(vm, now)
        if not signs.is_booted:
            self._boot(now)
        elif signs.status and signs.status.phase == "done":
            self._require_proof(vm)
            return True
        elif failure := verdict(signs, now, self._installer):
            raise self._stuck(vm, failure)
        return False

    def _boot(self, now: float) -> None:
        """Enter also gets past the boot manager's menu. It cannot hit Setup's Cancel, since Setup is not yet read."""
        if now - self._booting_since >= PROMPT_SECONDS:
            if self._boots == _BOOTS:
                raise self._stuck(self._tracker.last, not_booted(_BOOTS))
            self._tracker.write("POST", vm_path(self._tracker.confirmed(), "status", "reset"))
            self._boots, self._booting_since = self._boots + 1, time.monotonic()
        elif self._installer.uefi:  # With a blank disk, the BIOS boots the CD unasked.
            self._api.request("PUT", vm_path(self._tracker.last, "sendkey"), key="ret")

    def _ask_guest(self, vm: Vm) -> GuestStatus | None:
        """The latest status, or None while the agent is silent."""
        latest = self._signs.status
        try:
            with agent.turn(self._api, vm):
                while text := agent.file_content(self._api, vm, rf"{GUEST_FOLDER}\status-{self._statuses + 1}.json"):
                    said, self._statuses = json.loads(text), self._statuses + 1
                    latest = GuestStatus(said["phase"], said["script"], said["failure"][:500])
                    self._signs = self._signs.seeing(time.monotonic(), 0, 0, latest)
        except Refused as refused:
            if not refused.agent_silent:
                raise
            return None
        return latest

    def _say(self, vm: Vm, now: float) -> None:
        phase, (last, at) = phase_of(self._signs, self._installer), self._said
        if phase != last or now - at >= _WORD_SECONDS:
            figures = f"{(now - self._began) / 60:.0f} min, {self._signs.written / (1 << 30):.1f} GiB written"
            self._api.progress(f"{vm.name}: {phase} ({figures})")
            self._said = (phase, now)

    def _stuck(self, vm: Vm, failure: Failure) -> Stuck:
        log = ""
        if failure.code == "windows_sysprep_failed":
            with suppress(Failure):
                log = agent.read_file(self._api, vm, rf"{_SYSPREP}\Panther\setuperr.log") or ""
        lines = [" ".join(line.split())[:300] for line in log.lstrip("\ufeff").splitlines() if line.strip()]
        quoted = f" setuperr.log says: {' | '.join(lines[-8:])}" if lines else ""
        return Stuck(failure.code, failure.cause + quoted, fix=failure.fix)
