"""The cloud-init record, which says what is on a VM's drive and not yet in its guest. See docs/stored-data.md.

Proxmox lists no cloud-init setting as pending, and cloud-init acts on most of them only in a guest's first boot.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Any

from .model import Vm
from .records import CLOUD

# What can wait, beside Proxmox's own keys and the parts of custom data.
REPROVISION, REMOVED_KEYS = "reprovision", "removed_sshkeys"
# The mark of user-data that has nothing of the user's in it.
NO_USER_DATA = "user_none"
_FIRST_BOOT_PARTS = ("user", "vendor", "meta")


@dataclass(frozen=True)
class CloudRecord:
    # Marks of custom data, each a kind and a digest.
    drive: frozenset[str] = frozenset()
    guest: frozenset[str] = frozenset()  # what it provisioned itself from
    promised: frozenset[str] = frozenset()  # what it will, under the instance id that waits
    was_off: str = ""  # 1 if the VM has been off since `drive` changed, so that any boot has read that

    waits: frozenset[str] = frozenset()  # arrives with the next start
    blocked: frozenset[str] = frozenset()  # has no way into the guest yet
    old_id: str = ""  # the instance ids, while a new one waits
    new_id: str = ""

    edit: str = ""  # names the boothook on the drive
    covers: frozenset[str] = frozenset()  # what that applies
    retired: frozenset[str] = frozenset()  # digests of the keys that it takes away
    accounts: frozenset[str] = frozenset()  # those that were given keys

    @property
    def outdated(self) -> set[str]:
        """The custom data that has changed since the guest provisioned itself."""
        had = self.promised if REPROVISION in self.waits else self.guest
        kinds = {mark.partition("_")[0] for mark in self.drive - had - {NO_USER_DATA}}
        return {f"{part}_data" for part in _FIRST_BOOT_PARTS if part in kinds}

    @property
    def lacking(self) -> list[str]:
        """What no restart will bring. The agent may yet take keys away, after the restart that brings the new ones."""
        return sorted(self.outdated | self.blocked - ({REMOVED_KEYS} if "sshkeys" in self.waits else set()))

    def with_arrived(self, keys: frozenset[str]) -> CloudRecord:
        rest = replace(self, waits=self.waits - keys)
        if REPROVISION not in keys & self.waits:
            return rest
        return replace(rest, guest=self.promised, promised=frozenset(), old_id="", new_id="")

    def set_up_afresh(self) -> CloudRecord:
        return replace(self, guest=self.drive, was_off="")

    def on_a_new_disk(self, vm: Vm) -> CloudRecord:
        """Of what is blocked, only a login or a name that an old user snippet hides is still missing."""
        is_hidden = "user" in vm.fields("cicustom") and not vm.windows
        hidden = self.blocked & {"ciuser", "cipassword", "sshkeys", "name"} if is_hidden else frozenset()
        blocked = hidden | (self.blocked & {REMOVED_KEYS} if "sshkeys" in hidden else frozenset())
        return replace(self.with_arrived(self.waits).set_up_afresh(), blocked=blocked)

    def as_fields(self) -> dict[str, str]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        texts = {name: v if isinstance(v, str) else _separator(name).join(sorted(v)) for name, v in values.items()}
        return {name: text for name, text in texts.items() if text}


def cloud_record(vm: Vm) -> CloudRecord:
    stored = CLOUD.of(vm)
    values: dict[str, Any] = {
        each.name: text if isinstance(each.default, str) else frozenset(text.split(_separator(each.name)))
        for each in fields(CloudRecord)
        if (text := stored.get(each.name))
    }
    return CloudRecord(**values)


def waiting_for_restart(vm: Vm, record: CloudRecord) -> list[str]:
    """A VM that is off reads its drive when it starts."""
    return sorted({*vm.pending, *(record.waits if vm.running else ())})


def _separator(name: str) -> str:
    return ":" if name == "accounts" else "."
