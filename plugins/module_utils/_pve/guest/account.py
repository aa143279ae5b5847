"""The account record: a line in a VM's description that names its computer account. See docs/stored-data.md.

Like the ownership mark it names the VM that it was written for, so that it does not count on a clone.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from .lines import join_fields, readable, split_fields
from .model import Vm

_VERSION = 1
RECORD_LINE = re.compile(r"^drawbridge\.proxmox account: v(\d+) (.*)$", re.MULTILINE)


@dataclass(frozen=True)
class AccountRecord:
    """One without a SID says that the VM has no account. A VM with no record at all may have any."""

    domain: str | None = None
    name: str | None = None
    sid: str | None = None
    left: bool = False  # the VM has left the domain, so another machine may have joined over the account

    def line(self, vmid: int | None, uuid: str | None) -> str:
        fields = {"vmid": vmid, "uuid": uuid, "domain": self.domain, "name": self.name, "sid": self.sid}
        return f"drawbridge.proxmox account: v{_VERSION} {join_fields({**fields, 'left': int(self.left)})}"


def record_of(vm: Vm) -> AccountRecord | None:
    for text in readable(RECORD_LINE, vm.config.get("description", ""), _VERSION, of=vm, kind="an account record"):
        fields = split_fields(text)
        if (fields.get("vmid"), fields.get("uuid")) == (str(vm.vmid), vm.uuid):
            return AccountRecord(fields.get("domain"), fields.get("name"), fields.get("sid"), fields.get("left") == "1")
    return None
