"""Records: lines in a VM's description that carry something from one run to the next. See docs/stored-data.md.

The next run may be on another controller. Like the ownership mark, each line names the VM that it was written for,
so that it does not count on a clone.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from .lines import join_fields, readable, split_fields
from .model import Vm

_VERSION = 1
_LAST_LINES = re.compile(r"^(?=drawbridge\.proxmox(?: account)?: v\d)", re.MULTILINE)


@dataclass(frozen=True)
class RecordKind:
    name: str

    @property
    def line(self) -> re.Pattern[str]:
        return re.compile(rf"^drawbridge\.proxmox {self.name}: v(\d+) (.*)$", re.MULTILINE)

    def of(self, vm: Vm) -> dict[str, str]:
        """One that the VM was born with has no UUID."""
        description = vm.config.get("description", "")
        for text in readable(self.line, description, _VERSION, of=vm, kind=f"a {self.name} record"):
            fields = split_fields(text)
            if (fields.pop("vmid", None), fields.pop("uuid", vm.uuid)) == (str(vm.vmid), vm.uuid):
                return fields
        return {}


KINDS = tuple(map(RecordKind, ("boot", "cloud-init", "source", "roll", "build", "tags")))
BOOT, CLOUD, SOURCE, ROLL, BUILD, TAGS = KINDS
# The stage of a rebuild in which the guest has to provision itself.
ON_THE_NEW_DISK = "check"
Records: TypeAlias = Mapping[RecordKind, "Mapping[str, str | None]"]


def records_of(vm: Vm) -> Records:
    return {kind: kind.of(vm) for kind in KINDS}


def without_records(description: str) -> str:
    for kind in KINDS:
        description = re.sub(rf"(?m){kind.line.pattern}\n*", "", description)
    return description.strip()


def with_records(description: str, records: Records, vmid: int | None, uuid: str | None) -> str:
    """They go between the notes and our other lines, so the mark stays the last."""
    whose = join_fields({"vmid": str(vmid), "uuid": uuid})
    texts = ((kind, join_fields(dict(sorted(records.get(kind, {}).items())))) for kind in KINDS)
    lines = [f"drawbridge.proxmox {kind.name}: v{_VERSION} {whose} {text}" for kind, text in texts if text]
    notes, *last = _LAST_LINES.split(without_records(description), maxsplit=1)
    return "\n\n".join(filter(None, (notes.strip(), *lines, *last)))
