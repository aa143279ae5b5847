"""What a guest shows of the edits on its drive, through its agent."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace

from ..._pve.api import Api
from ..._pve.guest import agent
from ..._pve.guest.cloud_record import REPROVISION, CloudRecord, cloud_record
from ..._pve.guest.lookup import vm_path
from ..._pve.guest.model import Vm
from ..._pve.guest.records import ROLL
from ..._pve.guest.watch import BOOT_SECONDS
from ..._pve.refusals import Refused
from ..boot.provisioning import DISABLED, PROVISIONED, STATUS_FILE
from ..boot.report import is_finished, ran_in_this_boot
from .drive import is_pinned
from .plan import LOGIN
from .scripts import INSTANCE_ID, STAMP


def known_record(api: Api, vm: Vm) -> CloudRecord:
    """The stored record, corrected for a restart by hand, and for a boothook that has not done its work."""
    record = cloud_record(vm)
    if (
        (record.waits or record.edit or record.was_off)
        and vm.status == "running"
        and vm.as_running().has_agent
        and not vm.windows
    ):
        with suppress(Refused), agent.turn(api, vm):
            return _shown(api, vm, record)
    return record


def _shown(api: Api, vm: Vm, record: CloudRecord) -> CloudRecord:
    def read(file: str) -> str:
        return (agent.file_content(api, vm, file) or "").strip()

    if not is_pinned(vm):
        # Proxmox's dump ignores cicustom, and then has another id than the drive.
        dumped = re.search(r"instance-id: (\S+)", api.get(vm_path(vm, "cloudinit", "dump"), type="meta"))
        if not (record.waits and dumped and read(INSTANCE_ID) == dumped[1] and is_finished(read(STATUS_FILE))):
            return record
        unsure = frozenset() if ran_in_this_boot(read(PROVISIONED), read("/proc/stat")) else record.waits & LOGIN
        return replace(record.with_arrived(record.waits), blocked=record.blocked | unsure)
    if REPROVISION in record.waits and read(INSTANCE_ID) == record.new_id:
        record = record.with_arrived(frozenset({REPROVISION}))
    if "name" in record.waits and read("/etc/hostname").partition(".")[0] == vm.name.partition(".")[0]:
        record = record.with_arrived(frozenset({"name"}))
    # A rebuild can still go back to the old disk.
    if record.was_off and not ROLL.of(vm).get("stage") and ran_in_this_boot(read(PROVISIONED), read("/proc/stat")):
        record = record.set_up_afresh()
    if not record.edit or read(STAMP) == record.edit:
        return record.with_arrived(record.covers)
    if record.covers & record.waits:
        return record
    status = read(STATUS_FILE)
    is_over = is_finished(status) if status else vm.uptime > BOOT_SECONDS or agent.file_content(api, vm, DISABLED) == ""
    return replace(record, waits=record.waits | record.covers) if is_over else record
