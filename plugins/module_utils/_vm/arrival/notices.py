"""Warnings about what no restart will bring into a guest, each with what would."""

from __future__ import annotations

from collections.abc import Iterator

from ..._pve.guest.boot_record import READER, boot_record
from ..._pve.guest.cloud_record import CloudRecord
from ..._pve.guest.model import Vm
from ..._pve.guest.records import ON_THE_NEW_DISK, ROLL
from .drive import is_pinned
from .plan import UPGRADE


def arrival_notices(vm: Vm, record: CloudRecord) -> Iterator[str]:
    # A rebuild writes this only once it can no longer go back.
    record = record.on_a_new_disk(vm) if ROLL.of(vm).get("stage") == ON_THE_NEW_DISK else record
    if first_boot := sorted(record.outdated | (record.blocked & {UPGRADE})):
        other_way = "" if READER in boot_record(vm) else ", or give cloud_init.reprovision a new value and restart it"
        yield (
            f"The guest of {vm} was set up with other {', '.join(first_boot)}, and acts on that only in a first boot. "
            f"Rebuild it{other_way}."
        )
    if not (hidden := sorted(record.blocked - {UPGRADE})):
        return
    if vm.windows:
        yield (
            f"Cloudbase-Init in {vm} does not act on the edit of {', '.join(hidden)}: it takes away no last key, and "
            "beside user_data runs again only once that is edited too. Or rebuild the VM."
        )
    elif not is_pinned(vm):
        yield (
            "cloud-init takes no key away, and does not go back to an earlier login. So for "
            f"{', '.join(hidden)} the guest agent of {vm} has to act, after a restart. That takes "
            "VM.GuestAgent.Unrestricted, or VM.Monitor on version 8, and an agent that runs commands. Otherwise give "
            "cloud_init.user_data, if only as {}, or delivery: iso."
        )
    else:
        yield (
            f"The guest of {vm} keeps its instance id, so only its user-data can bring it {', '.join(hidden)}. "
            "Give cloud_init.user_data too, if only as {}."
        )
