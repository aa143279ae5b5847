"""Sees an edit into a guest that runs, once its cloud-init has finished."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._core.errors import Failure
from ..._pve.guest.cloud_record import REMOVED_KEYS, REPROVISION
from ..._pve.guest.records import CLOUD
from ..boot.provisioning import PROVISIONED
from ..boot.report import ran_in_this_boot
from ..boot.watch import GuestWatch, is_forbidden
from ..edits import Edit, SetRecords
from .drive import is_pinned
from .outlook import Outlook
from .revoking import may_revoke, revoke
from .scripts import REBOOTING, STAMP


class Landing:
    def __init__(self, watch: GuestWatch, outlook: Outlook, *, started: bool) -> None:
        self._watch = watch
        self._vm = watch.vm
        self._outlook = outlook
        self._record = outlook.record
        self._may_read = started and watch.vm.has_agent  # Only after a start is the guest known to have this drive.

    def await_edit(self) -> bool:
        """For the boothook. True if the guest has rebooted for it meanwhile."""
        edit = self._record.edit
        if not edit:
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

    def follow_up(self, *, acts: bool) -> Iterator[tuple[Edit, str]]:
        """What is left to do, and to note in the record. Without `acts`, nothing is done."""
        record = self._record
        if record.outdated or REPROVISION in self._outlook.at_next_start:
            # cloud-init clean makes it do so unasked, and an instance id that it has had before does not.
            afresh = ran_in_this_boot(self._read(PROVISIONED), self._read("/proc/stat"))
            had = record.guest if afresh is None else record.drive if afresh else self._outlook.known.guest
            if had != record.guest:
                record = replace(record, guest=had)
                yield SetRecords({CLOUD: record.as_fields()}), "note what the guest has"
        # The old keys stay for as long as the new ones have not arrived.
        is_due = REMOVED_KEYS in record.blocked and "sshkeys" not in record.waits and not is_pinned(self._vm)
        if is_due and may_revoke(self._watch.api, self._vm):
            if acts:
                revoke(self._watch, record)
            record = replace(record, blocked=record.blocked - {REMOVED_KEYS}, retired=frozenset())
            yield SetRecords({CLOUD: record.as_fields()}), "take the removed keys from the guest"

    def _read(self, file: str) -> str | None:
        try:
            return self._watch.read(file) if self._may_read else None
        except Failure as failure:
            if not is_forbidden(failure):
                raise
            self._may_read = False
            return None
