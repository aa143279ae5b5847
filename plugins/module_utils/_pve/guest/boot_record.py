"""The boot record: a line in a VM's description that says what went wrong as it came up. See docs/stored-data.md.

A guest forgets a failed provisioning when it reboots, and the next run may be on another controller. Like the ownership
mark the line names the VM that it was written for, so that it does not count on a clone.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from .lines import join_fields, readable, split_fields
from .model import Vm

_VERSION = 1
BOOT_LINE = re.compile(r"^drawbridge\.proxmox boot: v(\d+) (.*)$", re.MULTILINE)

CLOUD_INIT, PROVISIONING, STRANGER = "cloud_init", "provisioning", "stranger"
# A provisioning that failed, a later boot that did, and either once it is accepted.
FAILED, BOOT_FAILED, ACCEPTED = "failed", "boot_failed", "accepted"


def boot_record(vm: Vm) -> dict[str, str]:
    for text in readable(BOOT_LINE, vm.config.get("description", ""), _VERSION, of=vm, kind="a boot record"):
        fields = split_fields(text)
        if (fields.pop("vmid", None), fields.pop("uuid", None)) == (str(vm.vmid), vm.uuid):
            return fields
    return {}


def with_boot_record(description: str, record: Mapping[str, str | None], vm: Vm) -> str:
    """The line goes between the notes and our other lines, so the mark stays the last."""
    rest = re.sub(rf"(?m){BOOT_LINE.pattern}\n*", "", description).strip()
    if not (fields := join_fields(dict(sorted(record.items())))):
        return rest
    line = f"drawbridge.proxmox boot: v{_VERSION} {join_fields({'vmid': vm.vmid, 'uuid': vm.uuid})} {fields}"
    notes, *ours = re.split(r"(?m)^(?=drawbridge\.proxmox(?: account)?: v\d)", rest, maxsplit=1)
    return "\n\n".join(filter(None, (notes.strip(), line, *ours)))
