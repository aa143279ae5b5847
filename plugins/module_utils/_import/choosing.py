"""Which VMs the filters mean, and whose the inventory is. Pure."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from .._core.errors import Failure, invalid_option
from .._pve.guest.model import Vm
from .._pve.guest.names import near_names
from .._vm_info.model import VmEntry, passes, some

_AS_IN_VM_INFO = {"pool": "pool", "tag": "tags", "node": "node", "name": "name"}
FILTERS = tuple(_AS_IN_VM_INFO)


@dataclass(frozen=True)
class Filters:
    given: Mapping[str, Sequence[str]]  # by one of FILTERS, without those that are not set
    tags_keep_case: bool

    def __str__(self) -> str:
        return " and ".join(f"import_{kind}={','.join(values)}" for kind, values in self.given.items())

    def admit(self, entry: VmEntry) -> bool:
        """The cluster forgets the names of an offline node's VMs, so those may be any."""
        wanted = {_AS_IN_VM_INFO[kind]: values for kind, values in self.given.items()}
        if entry.status == "unknown" and entry.name is None:
            wanted.pop("name", None)
        if "tags" in wanted and not self.tags_keep_case:
            wanted["tags"] = [tag.lower() for tag in wanted["tags"]]
            entry = replace(entry, tags=tuple(tag.lower() for tag in entry.tags))
        return passes(entry, wanted)

    def refuse_idle(self, entries: Sequence[VmEntry]) -> None:
        """Each value has to match, or a typo in a list would quietly leave VMs out."""
        for kind, values in self.given.items():
            for value in values:
                if not any(map(replace(self, given={kind: [value]}).admit, entries)):
                    raise _unmatched(kind, value, entries)
        if self.given and not any(map(self.admit, entries)):
            fix = "A VM has to pass every filter, and to have every tag. Drop one."
            raise Failure("vm_not_found", f"No VM passes {self}.", fix=fix)


def _unmatched(kind: str, value: str, entries: Sequence[VmEntry]) -> Failure:
    seen = (each.tags if kind == "tag" else [getattr(each, kind)] for each in entries)
    known = sorted({each for values in seen for each in values if each})
    near = near_names(value, known)
    fix = f"Did you mean {' or '.join(near)}?" if near else f"The visible VMs have: {some(known) or 'none'}."
    rights = f" A pool shows only with Pool.Audit on /pool/{value}." if kind == "pool" else ""
    return Failure("vm_not_found", f"No VM matches {value!r} in import_{kind}.", fix=fix + rights)


def choose_owner(vms: Iterable[Vm], owners: Collection[str | None]) -> str:
    """For an import that names none. `owners` are those of the VMs, with None for a VM that has no mark.

    Unmarked VMs never join an owner that exists: its own inventory would take them for orphans. The new name follows
    from the VMs, so that two imports get two names, and a dry run gets that of its real run.
    """
    if None in owners:
        return "imported-" + hashlib.sha256(repr([(vm.vmid, vm.uuid) for vm in vms]).encode()).hexdigest()[:6]
    first, *others = sorted(set(map(str, owners)))
    if others:
        raise invalid_option(
            f"provision_owner is not set, and the VMs have several owners: {some([first, *others])}.",
            fix="Give the one whose VMs you want, as in -e provision_owner=" + first + ".",
        )
    return first
