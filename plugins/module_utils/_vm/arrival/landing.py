"""Sees an edit into a guest that runs, once its cloud-init has finished."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from ..._core.errors import Failure
from ..._pve.guest.cloud_record import REMOVED_KEYS, CloudRecord, cloud_record
from ..._pve.guest.model import Vm
from ..._pve.guest.watch import GuestWatch, is_forbidden
from ..boot.provisioning import PROVISIONED
from ..boot.report import ran_in_this_boot
from .by_agent import has_its_keys, may_run_commands, mend_login
from .drive import is_pinned
from .outlook import Outlook
from .plan import LOGIN
from .scripts import REBOOTING, STAMP

_KEYS = {"sshkeys", REMOVED_KEYS}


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

    def follow_up(self, confirmed: Callable[[], Vm] | None) -> Iterator[tuple[CloudRecord, str]]:
        """What is left to do, and to note in the record. Without the tracker's `confirmed`, nothing is done."""
        record = self._as_provisioned()
        # What a guest shows of its first boot is gone with the next.
        if record != self._record or (cloud_record(self._vm).was_off and not record.was_off):
            yield record, "update the cloud-init record"
        # The old keys stay for as long as the new ones have not arrived.
        if not record.blocked or record.waits & LOGIN or is_pinned(self._vm):
            return
        if may_run_commands(self._watch.api, self._vm):
            if confirmed:
                mend_login(self._watch, record, confirmed)
            yield replace(record, blocked=frozenset(), retired=frozenset()), "mend the login through the guest agent"
        elif record.blocked & _KEYS and has_its_keys(self._read, self._vm, record):
            yield replace(record, blocked=record.blocked - _KEYS, retired=frozenset()), "note that the keys are right"

    def _as_provisioned(self) -> CloudRecord:
        """cloud-init clean makes a guest set itself up unasked, and an instance id that it has had before does not."""
        record = self._record
        if not self._started or not (record.outdated or self._outlook.reprovisions):
            return record
        afresh = ran_in_this_boot(self._read(PROVISIONED), self._read("/proc/stat"))
        if afresh is not False:
            return record.set_up_afresh() if afresh else record
        # Proxmox's own id is a hash of the data, so an edit that is taken back brings an old one.
        missed = frozenset() if is_pinned(self._vm) else self._outlook.at_next_start & LOGIN
        return replace(record, guest=self._outlook.known.guest, blocked=record.blocked | missed)

    def _read(self, file: str) -> str | None:
        try:
            return self._watch.read(file) if self._may_read else None
        except Failure as failure:
            if not is_forbidden(failure):
                raise
            self._may_read = False
            return None
