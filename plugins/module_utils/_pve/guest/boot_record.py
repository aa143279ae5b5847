"""The boot record, which says what went wrong as a VM came up. A guest forgets that when it reboots."""

from __future__ import annotations

from .model import Vm
from .records import BOOT

CLOUD_INIT, PROVISIONING, STRANGER = "cloud_init", "provisioning", "stranger"
# What reads the drive in place of cloud-init.
READER = "reader"
# A provisioning that failed, a later boot that did, and either once it is accepted.
FAILED, BOOT_FAILED, ACCEPTED = "failed", "boot_failed", "accepted"


def boot_record(vm: Vm) -> dict[str, str]:
    return BOOT.of(vm)
