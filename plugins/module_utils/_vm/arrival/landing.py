"""Sees an edit into a guest that runs, once its cloud-init has finished."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._core.errors import Failure
from ..._pve.guest.cloud_record import REMOVED_KEYS, REPROVISION, CloudRecord, cloud_record
from ..boot.provisioning import PROVISIONED
from ..boot.report import ran_in_this_boot
from ..boot.watch import GuestWatch, is_forbidden
from .drive import is_pinned
from .outlook import Outlook
from .revoking import are_gone, may_revoke, revoke
from .scripts import REBOOTING, STAMP


class Landing:
    def __init__(self, watch: GuestWatch, outlook: Outlook, *, started: bool) -> None:
        self._watch = watch
        self._vm = watch.vm
        self._outlook = outlook
        self._record = outlook.record
        self._started = started
        self._may_read = watch.vm.has_agent

    def await_edit(self) -> bool:
        """For the boothook. True if the guest has rebooted for it meanwhile."""
        edit = self._record.edit
        if not (edit and self._started):
            return False
        for attempt in self._watch.attempts(f"{self._vm} to reboot with its new network settings"):
            stamp = (self._read(STAMP) or "").strip()
            if stamp == edit or not self._may_read:
                return attempt > 0
            if stamp != f"{edit} {REBOOTING}":
                break
        raise Failure(
            "cloud_init_edit_failed",
            f"{self._vm} has started, but has not applied the edit of {', '.join(sorted(self._record.covers))}.",
            fix="Look for the boothook in /var/log/cloud-init-output.log in the guest. cloud-init has to be enabled, "
            "and allowed to run programs in /var/lib/cloud. Then restart the VM again.",
        )

    def follow_up(self, *, acts: bool) -> Iterator[tuple[CloudRecord, str]]:
        """What is left to do, and to note in the record. Without `acts`, nothing is done."""
        record = self._as_provisioned()
        # What a guest shows of its first boot is gone with the next.
        if record != self._record or (cloud_record(self._vm).was_off and not record.was_off):
            yield record, "note what the guest has"
        # The old keys stay for as long as the new ones have not arrived.
        if REMOVED_KEYS not in record.blocked or "sshkeys" in record.waits or is_pinned(self._vm):
            return
        without = replace(record, blocked=record.blocked - {REMOVED_KEYS}, retired=frozenset())
        if may_revoke(self._watch.api, self._vm):
            if acts:
                revoke(self._watch, record)
            yield without, "take the removed keys from the guest"
        elif are_gone(self._read, self._vm, record):
            yield without, "note that the removed keys are not in the guest"

    def _as_provisioned(self) -> CloudRecord:
        """cloud-init clean makes a guest set itself up unasked, and an instance id that it has had before does not."""
        record = self._record
        if not self._started or not (record.outdated or REPROVISION in self._outlook.at_next_start):
            return record
        afresh = ran_in_this_boot(self._read(PROVISIONED), self._read("/proc/stat"))
        if afresh is None:
            return record
        return record.set_up_afresh() if afresh else replace(record, guest=self._outlook.known.guest)

    def _read(self, file: str) -> str | None:
        try:
            return self._watch.read(file) if self._may_read else None
        except Failure as failure:
            if not is_forbidden(failure):
                raise
            self._may_read = False
            return None
