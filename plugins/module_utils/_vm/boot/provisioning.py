"""Waiting for cloud-init in a Linux guest, and judging what it did."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from ..._core.errors import Failure
from ..._pve.guest.boot_record import ACCEPTED, BOOT_FAILED, CLOUD_INIT, FAILED, PROVISIONING, boot_record
from ..._pve.guest.watch import BOOT_SECONDS, GuestWatch
from ..._runner import Unfinished
from .reader import OS_RELEASE, reader_in
from .report import Report, is_finished, parse_power_state, parse_report, ran_in_this_boot

# Sets fields of the VM's record, and says whether that wrote anything.
Noter: TypeAlias = Callable[[Mapping[str, str | None]], bool]

_RESULT = "/run/cloud-init/result.json"
STATUS_FILE = "/run/cloud-init/status.json"
DISABLED = "/run/cloud-init/disabled"
_TURNED_OFF = "/etc/cloud/cloud-init.disabled"
_CONFIGS = ("/var/lib/cloud/instance/cloud-config.txt", "/var/lib/cloud/instance/vendor-cloud-config.txt")
# Written anew by each provisioning, whether a new instance id or cloud-init clean brought it about.
PROVISIONED = "/var/lib/cloud/instance/sem/consume_data"
_POWER_STATE_RAN = "/var/lib/cloud/instance/sem/config_power_state_change"
# Just after a start only the status is read. Each file that is not there yet costs a connection.
_EARLY_LOOKS = 2
# How long after its delay a reboot may take to silence the agent, if it is certain and if a condition decides.
_REBOOT_SECONDS = {True: 120, False: 15}


@dataclass(frozen=True)
class Boot:
    """What this task did to the VM."""

    booted: bool
    provisions: bool  # cloud-init may set the guest up afresh
    must_provision: bool  # it has to: the VM is new, or has a new instance id


class Provisioning:
    def __init__(
        self, watch: GuestWatch, start: Boot, note: Noter, warn: Callable[[str], None], *, accept: bool
    ) -> None:
        self._watch = watch
        self._read = watch.read
        self._vm = watch.vm
        self._start = start
        self._note = note
        self._warn = warn
        self._accept = accept
        self._record = boot_record(watch.vm)

    def await_success(self) -> str | None:
        """Returns what the guest runs instead, if it turns out to be an image without cloud-init."""
        report = self._await_report()
        if report.reader:
            return report.reader
        # Each boot is judged before the next begins, which would wipe its errors.
        self._judge(report)
        if self._start.booted and self._await_reboot():
            self._judge(self._await_report())
        return None

    def refuse_recorded_failure(self) -> None:
        """For a guest whose files may not be read, where nothing can show that it has been mended."""
        if self._record.get(CLOUD_INIT) in (FAILED, BOOT_FAILED):
            raise self._earlier_failure()

    def _await_report(self) -> Report:
        status = None
        for attempt in self._watch.attempts(f"cloud-init to finish in {self._vm}"):
            status, result = self._read(STATUS_FILE), None
            look = attempt - (_EARLY_LOOKS if self._start.booted else 0)
            if look >= 0 and not is_finished(status) and (result := self._read(_RESULT)):
                status = self._read(STATUS_FILE)  # It has finished in between, and only the status has its warnings.
            if report := parse_report(status, result):
                return report
            if status is None and look % 5 == 0:
                if self._read(DISABLED) is not None:
                    return Report(skipped="it is disabled, or found no data source")
                if look == 0 and (reader := reader_in(self._read(OS_RELEASE))):
                    return Report(reader=reader)
                never_ran = (self._record.get(CLOUD_INIT), self._record.get(PROVISIONING)) == (ACCEPTED, "none")
                if never_ran or not self._watch.booting:
                    return Report(skipped="it has not started")
        timeout = Failure(
            "cloud_init_timeout",
            f"cloud-init had not {'finished' if status else 'started'} in {self._vm} after {self._watch.timeout} s.",
            fix="Run cloud-init status --long in the guest. If it is only slow, raise timeout.",
        )
        # Ten minutes on, a cloud-init that never started would look like one that has no work to do.
        raise self._recorded(timeout, FAILED, "none") if status is None and self._start.provisions else timeout

    def _judge(self, report: Report) -> None:
        if report.warnings and self._vm.uptime < BOOT_SECONDS:
            self._warn(f"cloud-init warned in {self._vm}: {'; '.join(report.warnings)}")
        failure, state = self._failure(report), self._record.get(CLOUD_INIT)
        if failure is None and state in (None, ACCEPTED):
            return
        is_same = not self._start.must_provision and self._record.get(PROVISIONING) == self._stamp
        if failure is None:
            if state == FAILED and (is_same or report.skipped):
                raise self._earlier_failure()
            self._note({CLOUD_INIT: None, PROVISIONING: None})
            self._record = {}
        elif self._accept or (is_same and state == ACCEPTED):
            self._record = {CLOUD_INIT: ACCEPTED, PROVISIONING: self._stamp}
            self._note(self._record)
            self._warn(f"This has been accepted: {failure.cause}")
        else:
            lasts = self._start.must_provision or report.skipped or (is_same and state == FAILED)
            lasts = lasts or self._in_this_boot(PROVISIONED) is not False
            raise self._recorded(failure, FAILED if lasts else BOOT_FAILED, self._stamp)

    def _failure(self, report: Report) -> Failure | None:
        if report.errors:
            return Failure(
                "cloud_init_failed",
                f"cloud-init failed in {self._vm}: {'; '.join(report.errors)}",
                fix=f"See /var/log/cloud-init-output.log in the guest. {self._ways_out}",
            )
        if report.skipped and self._start.provisions and not self._is_turned_off_after_use():
            return Failure(
                "cloud_init_skipped",
                f"cloud-init did not set up {self._vm}: {report.skipped}. So the guest has no user, key or address "
                "from this task, and still has its template's host keys.",
                fix="See /run/cloud-init/ds-identify.log in the guest. The template needs cloud-init enabled, with the "
                f"source NoCloud and a driver for the drive's bus. {self._ways_out}",
            )
        return None

    def _is_turned_off_after_use(self) -> bool:
        return not self._start.must_provision and self._stamp != "none" and self._read(_TURNED_OFF) is not None

    def _earlier_failure(self) -> Failure:
        return Failure(
            "cloud_init_failed",
            f"cloud-init failed to set up {self._vm}, as an earlier run found, and has not set it up afresh since.",
            fix=f"See /var/log/cloud-init-output.log in the guest. {self._ways_out}",
        )

    @property
    def _ways_out(self) -> str:
        return (
            "Remove the cause, then give cloud_init.reprovision a new value and restart the VM. To keep the guest as "
            f'it is, run: ansible localhost -m drawbridge.proxmox.vm -a "vmid={self._vm.vmid} '
            'wait_for_cloud_init=true accept_cloud_init_failure=true"'
        )

    def _recorded(self, failure: Failure, state: str, stamp: str) -> Failure:
        return Unfinished.of(failure) if self._note({CLOUD_INIT: state, PROVISIONING: stamp}) else failure

    @cached_property
    def _stamp(self) -> str:
        """Tells one provisioning of the guest from the next."""
        semaphore = self._read(PROVISIONED)
        return hashlib.sha256(semaphore.encode()).hexdigest()[:12] if semaphore else "none"

    def _in_this_boot(self, semaphore: str) -> bool | None:
        return ran_in_this_boot(self._read(semaphore), self._read("/proc/stat"))

    def _await_reboot(self) -> bool:
        """cloud-init reports its result first, and only then acts on power_state. True once the guest is back."""
        semaphore = self._read(_POWER_STATE_RAN)
        if semaphore is None or not ran_in_this_boot(semaphore, self._read("/proc/stat")):
            return False
        wanted = parse_power_state(*map(self._read, _CONFIGS))
        if wanted is None:
            return False
        if wanted.mode == "reboot" and wanted.delay < self._watch.timeout:
            seconds = wanted.delay + _REBOOT_SECONDS[wanted.certain]
            for _attempt in self._watch.attempts(f"{self._vm} to reboot, as its user-data asks", seconds):
                if ran_in_this_boot(semaphore, self._read("/proc/stat")) is False:
                    return True
            if not wanted.certain:
                return False
        self._warn(f"The user-data of {self._vm} asks for a {wanted.mode}, which later tasks may run into.")
        return False
