"""Warnings about what no restart will bring into a guest, each with what would."""

from __future__ import annotations

from collections.abc import Iterator

from ..._pve.guest.cloud_record import REMOVED_KEYS, CloudRecord
from ..._pve.guest.model import Vm
from .drive import is_pinned
from .plan import UPGRADE


def arrival_notices(vm: Vm, record: CloudRecord) -> Iterator[str]:
    if first_boot := sorted(record.outdated | (record.blocked & {UPGRADE})):
        yield (
            f"The guest of {vm} was set up with other {', '.join(first_boot)}, and acts on that only in a first boot. "
            "Rebuild it, or give cloud_init.reprovision a new value and restart it."
        )
    if not is_pinned(vm):
        if REMOVED_KEYS in record.blocked:
            yield (
                f"cloud-init takes no key away, so those removed from {vm} work until its guest agent has dropped "
                "them, after a restart. That takes VM.GuestAgent.Unrestricted, or VM.Monitor on version 8, and an "
                "agent that runs commands. Otherwise give cloud_init.user_data, if only as {}, or delivery: iso."
            )
    elif hidden := sorted(record.blocked - {UPGRADE}):
        yield (
            f"The guest of {vm} keeps its instance id, so only its user-data can bring it {', '.join(hidden)}. "
            "Give cloud_init.user_data too, if only as {}."
        )
