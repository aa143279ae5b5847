"""The ownership mark: a line in the VM's description. docs/stored-data.md defines the format.

The description is the only thing that a clone request can set. Clones inherit it, so the mark names the VM that it
was written for: by id from the request that creates the VM, and by SMBIOS UUID too as soon as that is known, since
ids are used again.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..._core.errors import Failure, invalid_option
from .account import RECORD_LINE, AccountRecord, record_of
from .lines import readable
from .model import Vm
from .records import records_of, with_records, without_records

_VERSION = 1
_LINE = re.compile(r"^drawbridge\.proxmox: v(\d+) (.*)$", re.MULTILINE)
_LONGEST_DESCRIPTION = 8192


@dataclass(frozen=True)
class Mark:
    owner: str
    vmid: str
    uuid: str | None
    image: str | None = None  # what a template was built from
    adopted: str | None = None  # set where the disks would otherwise pass for a source of ours

    def __str__(self) -> str:
        optional = {"uuid": self.uuid, "image": self.image, "adopted": self.adopted}
        more = "".join(f" {name}={text}" for name, text in optional.items() if text)
        return f"drawbridge.proxmox: v{_VERSION} owner={self.owner} vmid={self.vmid}{more}"


def owner_of(vm: Vm) -> str | None:
    return mark.owner if (mark := _mark_of(vm)) else None


def image_of(vm: Vm) -> str | None:
    return mark.image if (mark := _mark_of(vm)) else None


def is_marked_adopted(vm: Vm) -> bool:
    return bool((mark := _mark_of(vm)) and mark.adopted)


def is_unsealed(vm: Vm) -> bool:
    """Whether the run that made the VM was cut off before it had configured it."""
    return bool((mark := _mark_of(vm)) and mark.uuid != vm.uuid)


def account_of(vm: Vm) -> AccountRecord | None:
    """None for a VM that was made or adopted without a record. One that is not yet sealed as ours has no account."""
    mark = _mark_of(vm)
    return record_of(vm) or (None if mark and mark.uuid == vm.uuid else AccountRecord())


def _mark_of(vm: Vm) -> Mark | None:
    for text in readable(_LINE, vm.config.get("description", ""), _VERSION, of=vm, kind="an ownership mark"):
        fields = dict(re.findall(r"(\w+)=(\S+)", text))
        if fields.get("vmid") == str(vm.vmid) and fields.get("uuid", vm.uuid) == vm.uuid and "owner" in fields:
            return Mark(fields["owner"], fields["vmid"], fields.get("uuid"), fields.get("image"), fields.get("adopted"))
    return None


def notes_of(vm: Vm) -> str:
    return without_mark(vm.config.get("description", ""))


def without_mark(description: str) -> str:
    return without_records(RECORD_LINE.sub("", _LINE.sub("", description)))


def described(
    notes: str,
    owner: str | None,
    vmid: int | None,
    uuid: str | None,
    account: AccountRecord | None = None,
    image: str | None = None,
    adopted: bool = False,
) -> str:
    mark = owner and str(Mark(owner, str(vmid), uuid, image, "1" if adopted else None))
    lines = (notes, account.line(vmid, uuid) if account else None, mark)
    return within_limit("\n\n".join(filter(None, lines)))


def within_limit(description: str) -> str:
    if (excess := len(description) - _LONGEST_DESCRIPTION) > 0:
        raise invalid_option(
            "The VM's description leaves no room for the lines that this collection keeps there.",
            fix=f"Shorten it by {excess} characters.",
        )
    return description


def with_account(vm: Vm, account: AccountRecord) -> str:
    """The description, with all else as it is."""
    lines = described(notes_of(vm), owner_of(vm), vm.vmid, vm.uuid, account, image_of(vm), is_marked_adopted(vm))
    return with_records(lines, records_of(vm), vm.vmid, vm.uuid)


def refuse_foreign(vm: Vm, owner: str, *, removing: bool) -> None:
    actual = owner_of(vm)
    if actual == owner:
        return
    whose = f"belongs to {actual}, not {owner}" if actual else f"exists, but was not created for {owner}"
    if actual:
        fix = "Leave it to that owner. If vmid leads to it, correct vmid or leave it out."
    elif removing:
        fix = "Remove it by hand, or adopt it first."
    else:
        fix = "Use another name, or take the VM over with adopt: true (provision_adopt in the provision role)."
    raise Failure("vm_not_owned", f"{vm} on {vm.node} {whose}.", fix=fix)
