"""Fields of a running VM's disk that Proxmox records as in force, though they are so only after a stop and a start.

Beside a field that has to wait, such a change is pending like any other. So one is spelt out, at its default.
"""

from __future__ import annotations

from collections.abc import Iterator

from .._core.errors import Failure
from .._core.options import Params
from .._pve.guest.model import Vm
from .._pve.guest.values import same
from .edits import Edit, Merge

_NOT_HELD = ("detect_zeroes", "model", "rerror", "scsiblock", "serial", "snapshot", "werror", "wwn")
_HELD = ("aio", "cache", "discard", "iothread", "product", "queues", "ro", "ssd", "vendor")
# Those of them that have a default, with the buses that have them.
_DEFAULTS = (
    ("discard", "ignore", ("scsi", "virtio", "sata", "ide")),
    ("ssd", "0", ("scsi", "sata", "ide")),
    ("iothread", "0", ("scsi", "virtio")),
    ("ro", "0", ("scsi", "virtio")),
)


def holding_edits(params: Params, vm: Vm, after: Vm) -> Iterator[Edit]:
    """For the single fields in `config` and `unset`."""
    running, named = vm.as_running(), {*(params["config"] or ()), *(params["unset"] or ())}
    for slot in (slot for slot in running.drives if slot in after.config):
        fields = (name for name in _NOT_HELD if f"{slot}.{name}" in named)
        changed = [name for name in fields if all(_differs(slot, name, each, after) for each in (vm, running))]
        if changed and not any(_differs(slot, name, running, after) for name in _HELD):
            yield from held_back(params, vm, after, slot, f"another {changed[0]}")


def held_back(params: Params, vm: Vm, after: Vm, slot: str, what: str) -> Iterator[Edit]:
    running = vm.as_running()
    if not vm.running or slot not in running.drives or not running.drives[slot].holds_data:
        return
    if params["restart_if_pending"] or params["state"] not in ("present", "started"):
        return
    # A later task would take the field out again, where `config` has the slot or `unset` the field.
    taken = {*running.fields(slot), *(name.removeprefix(f"{slot}.") for name in params["unset"] or ())}
    for name, default, buses in () if slot in (params["config"] or {}) else _DEFAULTS:
        if slot.startswith(buses) and name not in taken:
            yield Merge(slot, {name: after.fields(slot).get(name, default)})
            return
    raise Failure(
        "restart_needed",
        f"{vm} cannot give {slot} {what} while it runs: the guest would not see it, and nothing would show that.",
        fix="Set restart_if_pending, or stop the VM first.",
    )


def _differs(slot: str, name: str, before: Vm, after: Vm) -> bool:
    old, new = (f"{name}={each.fields(slot).get(name)}" for each in (before, after))
    return not same(slot, old, new)
