"""From the wanted snapshot and the VM's history to steps, and to what those steps will leave."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._core.errors import Failure, invalid_option
from .._core.options import Params
from .._pve.guest.model import Vm
from .._pve.guest.records import ROLL
from .._pve.guest.signs import AGENT, NETWORK, is_observable
from .._pve.guest.values import same
from .ages import age_of, expired, seconds_of
from .model import (
    AwaitGuest,
    Changes,
    DescribeSnapshot,
    RemoveSnapshot,
    RollBack,
    Snapshot,
    SnapshotHistory,
    SnapshotStep,
    Start,
    StopThroughHa,
    Take,
)

# What a rollback keeps, Proxmox's own bookkeeping, and secrets: a snapshot's config does not mask the password.
_NOT_IN_DIFF = re.compile(
    r"description|unused\d+|digest|lock|parent|snaptime|vmstate|vmgenid|running.*|cipassword|args"
)
_NOT_OF_THIS_RUN = 3600
_LEFT_ALONE_BY_HA = (None, "stopped", "disabled", "ignored", "error")


def plan_snapshot(params: Params, history: SnapshotHistory, saved_config: Mapping[str, str]) -> list[SnapshotStep]:
    """`saved_config` is the config inside the snapshot, which only a rollback needs."""
    snapshot = history.snapshots.get(params["snapshot"])
    if params["state"] == "absent":
        return [RemoveSnapshot(snapshot)] if snapshot else []
    if history.vm.template:
        raise Failure(
            "vm_is_template", f"{history.vm} is a template, which has no snapshots.", fix="Use a clone of it."
        )
    if snapshot is None:
        return [_take(params, history)]
    _refuse_incomplete(history, snapshot)
    steps: list[SnapshotStep] = []
    if params["description"] is not None and not same("description", params["description"], snapshot.description):
        steps.append(DescribeSnapshot(snapshot, params["description"].rstrip()))
    if params["state"] == "rolled_back":
        steps += plan_rollback(params["wait"] or params["start"], history, snapshot, saved_config)
    if params["wait"]:
        steps.append(_await_guest(replace(history.vm, config=saved_config), params["wait_for_network"]))
    return steps


def plan_expiry(params: Params, history: SnapshotHistory, now: float) -> list[SnapshotStep]:
    """The way back of a patch that has not finished stays."""
    due = expired(params, history, now)
    return [RemoveSnapshot(each) for each in due if each.name != ROLL.of(history.vm).get("snapshot")]


def _await_guest(restored: Vm, by_network: bool) -> AwaitGuest:
    """By the config that comes back, since a guest that needs a rollback may answer nothing now."""
    shown = {AGENT: restored.has_agent, NETWORK: by_network and bool(restored.nics) and is_observable(restored)}
    if not any(shown.values()):
        raise Failure(
            "guest_not_observable",
            f"Nothing would show that {restored} is back: the snapshot has no guest agent, and no static address "
            "that is waited for.",
            fix="Leave wait out, and follow the task with wait_for_connection.",
        )
    return AwaitGuest(tuple(sign for sign, is_shown in shown.items() if is_shown))


def _take(params: Params, history: SnapshotHistory) -> Take:
    name = params["snapshot"]
    if params["state"] == "rolled_back":
        others = ", ".join(history.snapshots)
        raise Failure(
            "snapshot_not_found",
            f"{history.vm} has no snapshot {name}.",
            fix=f"Use one of: {others}." if others else "It has none. Take one with state: present.",
        )
    description = (params["description"] or "").rstrip()
    return Take(Snapshot(name, description, params["ram"] and history.vm.running, history.current, None))


def _refuse_incomplete(history: SnapshotHistory, snapshot: Snapshot) -> None:
    if not snapshot.complete:
        raise Failure(
            "snapshot_incomplete",
            f"The snapshot {snapshot.name} of {history.vm} was left half taken or half removed.",
            fix=f"Remove it with state: absent. If that fails, run on {history.vm.node}: "
            f"qm delsnapshot {history.vm.vmid} {snapshot.name} --force",
        )


def plan_rollback(
    start: bool | None, history: SnapshotHistory, snapshot: Snapshot, saved: Mapping[str, str]
) -> list[SnapshotStep]:
    vm = history.vm
    if start is False and snapshot.ram:
        raise invalid_option(
            f"start is false, but the snapshot {snapshot.name} holds RAM, so Proxmox VE would resume {vm}.",
            fix="Leave start out and stop the VM afterwards, or use a snapshot without RAM.",
        )
    boots = not snapshot.ram and (vm.running if start is None else start)
    changes = {
        "disks": ("as they are now", f"as in the snapshot {snapshot.name}"),
        "status": (vm.status, "running" if snapshot.ram else "stopped"),
        **_config_changes(vm.config, saved),
    }
    # Saved RAM is resumed behind HA's back too, and HA would stop it again.
    stops = vm.ha_state not in _LEFT_ALONE_BY_HA and not snapshot.ram
    return [*([StopThroughHa()] if stops else []), RollBack(snapshot, boots, changes), *([Start()] if boots else [])]


def _config_changes(now: Mapping[str, str], saved: Mapping[str, str]) -> Changes:
    keys = sorted(key for key in {*now, *saved} if not _NOT_IN_DIFF.fullmatch(key))
    return {key: (now.get(key), saved.get(key)) for key in keys if not same(key, now.get(key), saved.get(key))}


def predict(history: SnapshotHistory, step: SnapshotStep) -> SnapshotHistory:
    match step:
        case Take(snapshot):
            return replace(history, snapshots={**history.snapshots, snapshot.name: snapshot}, current=snapshot.name)
        case DescribeSnapshot(snapshot, description):
            described = replace(snapshot, description=description)
            return replace(history, snapshots={**history.snapshots, snapshot.name: described})
        case RemoveSnapshot(snapshot):
            return _without(history, snapshot)
        case RollBack(snapshot):
            return replace(history, vm=replace(history.vm, running=snapshot.ram, run_state=None), current=snapshot.name)
        case Start():
            return replace(history, vm=replace(history.vm, running=True))
    return history


def _without(history: SnapshotHistory, gone: Snapshot) -> SnapshotHistory:
    def relinked(parent: str | None) -> str | None:
        return gone.parent if parent == gone.name else parent

    kept = (each for each in history.snapshots.values() if each.name != gone.name)
    snapshots = {each.name: replace(each, parent=relinked(each.parent)) for each in kept}
    return replace(history, snapshots=snapshots, current=relinked(history.current))


def notices(params: Params, before: SnapshotHistory, now: float) -> Iterator[str]:
    existing = before.snapshots.get(params["snapshot"])
    for each in before.snapshots.values():
        if params["prefix"] and each.name.startswith(params["prefix"]) and not each.complete:
            yield f"The snapshot {each.name} of {before.vm} is half taken or half removed. It expires only by its name."
    if existing and params["state"] != "absent" and seconds_of(existing, now) >= _NOT_OF_THIS_RUN:
        fate = "is kept, not taken again" if params["state"] == "present" else "the VM goes back to that time"
        yield f"The snapshot {existing.name} of {before.vm} is {age_of(existing, now)} old, and {fate}."
    if params["state"] != "present" or not params["ram"]:
        return
    if existing and not existing.ram:
        yield f"The snapshot {existing.name} of {before.vm} exists without RAM. Remove it to take it again."
    if not existing and not before.vm.running:
        yield f"{before.vm} is stopped, so the snapshot {params['snapshot']} holds no RAM."


def diff(steps: Sequence[SnapshotStep]) -> dict[str, Any]:
    """The first value and the last of everything that the steps change."""
    before = {key: old for step in reversed(steps) for key, (old, _new) in step.changes.items()}
    after = {key: new for step in steps for key, (_old, new) in step.changes.items()}
    sides = {"before": before, "after": after}
    return {side: {key: value for key, value in values.items() if value is not None} for side, values in sides.items()}
