"""Reads a VM's snapshots, and applies one step at a time."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from .._core.errors import Failure
from .._core.waiting import attempts
from .._pve.api import Api
from .._pve.guest.ha_waits import await_ha, await_outcome
from .._pve.guest.lookup import Lookup, vm_path
from .._pve.guest.model import Vm
from .._pve.guest.signs import await_signs
from .._pve.guest.tracker import Tracker
from .._pve.guest.values import same
from .._pve.refusals import Refused, task_failure
from .._pve.session import Session
from .._pve.tasks import await_running_tasks, tasks_of
from .._runner import PlanOutdated
from .model import (
    AwaitGuest,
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

_TRIES = 3
# How long a request whose answer was lost gets to show up as a task.
_LATE_SECONDS = 1


def history_of(api: Api, vm: Vm) -> SnapshotHistory:
    entries = {entry["name"]: entry for entry in api.get(vm_path(vm, "snapshot"))}
    current = entries.pop("current", {}).get("parent")
    snapshots = sorted(map(_parse, entries.values()), key=lambda each: (each.time or 0, _depth(each.name, entries)))
    return SnapshotHistory(vm, {each.name: each for each in snapshots}, current)


def require_support(api: Api, vm: Vm) -> None:
    if not int(api.get(vm_path(vm, "feature"), feature="snapshot")["hasFeature"]):
        disks = ", ".join(f"{slot}: {disk.volume}" for slot, disk in vm.drives.items() if disk.holds_data)
        raise Failure(
            "snapshot_unsupported",
            f"At least one disk of {vm} cannot have snapshots ({disks}).",
            fix="Give raw files format: qcow2 in disks. Move TPM state and thick LVM to LVM-thin, ZFS or Ceph. "
            "A device that is passed through as a disk has none.",
        )


class RemoteSnapshots:
    def __init__(self, session: Session, vm: Vm, timeout: float, owner: str | None) -> None:
        self._session = session
        self._api = session.cluster.api
        self._tracker = Tracker(self._api, Lookup(session.cluster, timeout), vm, timeout, owner)
        self._timeout = timeout
        self._was_stopped_for_it = False

    @property
    def _vm(self) -> Vm:
        return self._tracker.last

    def read_settled(self, name: str | None) -> SnapshotHistory:
        """The history once nobody is taking or removing this snapshot."""
        for attempt in attempts(self._timeout, first_pause=0.2):
            history = self.reread() if attempt else self._read()
            snapshot = history.snapshots.get(name or "")
            # A VM that was read just before the task began does not show the lock yet.
            if snapshot is None or snapshot.complete or (attempt and "lock" not in history.vm.config):
                return history
        raise Failure(
            "vm_locked",
            f"The snapshot {name} of {self._vm} is still being taken or removed after {self._timeout:g} s.",
            fix=f"Let its task finish, or raise timeout. If no task is running, run: qm unlock {self._vm.vmid}",
        )

    def reread(self) -> SnapshotHistory:
        self._tracker.read()
        return self._read()

    def saved_config(self, name: str) -> dict[str, str]:
        return {key: str(value) for key, value in self._api.get(vm_path(self._vm, "snapshot", name, "config")).items()}

    def apply(self, step: SnapshotStep) -> None:
        match step:
            case Start():
                self._start()
            case StopThroughHa():
                self._stop_through_ha()
            case AwaitGuest():
                await_signs(self._session, self._tracker.read(), step.signs, self._timeout)
            case RollBack():
                self._roll_back(step)
            case _:
                self._bring_about(step)

    def _roll_back(self, step: RollBack) -> None:
        try:
            self._bring_about(step)
        except Refused as refused:
            # One that has begun leaves its lock.
            with suppress(Failure):
                if self._was_stopped_for_it and "lock" not in self._tracker.read().config:
                    self._start()
            if "is not most recent snapshot" not in refused.text:
                raise
            raise _not_newest(self._read(), step.snapshot) from refused

    def _stop_through_ha(self) -> None:
        await_ha(self._api, self._tracker, self._timeout)
        self._tracker.when_free(self._refuse_locked)
        self._was_stopped_for_it = self._vm.running
        earlier = self._tasks("hastop")
        try:
            self._perform("POST", "status", "stop")
        except Failure as failure:
            if failure.code != "api_answer_lost":
                raise
            if not self._tasks_since("hastop", earlier):
                self._perform("POST", "status", "stop")
        await_outcome(self._api, self._tracker, self._timeout, "stop", _is_stopped, by_ha=True, moves=False)

    def _refuse_locked(self) -> None:
        """HA takes the request whatever the lock, and fails at it later."""
        if lock := self._tracker.read().config.get("lock"):
            fix = "Let the task that holds the lock finish, or raise timeout."
            raise Refused("vm_locked", f"{self._vm} is locked ({lock}).", fix=fix, text=f"VM is locked ({lock})")

    def _bring_about(self, step: Take | DescribeSnapshot | RemoveSnapshot | RollBack) -> None:
        earlier = self._tasks("qmrollback") if isinstance(step, RollBack) else {}
        for tries_left in reversed(range(_TRIES)):
            try:
                return self._tracker.when_free(partial(self._send, step))
            except Failure as failure:
                if failure.code != "api_answer_lost":
                    self._notice_race(step, failure)
                    raise
                if self._rolled_back(step, earlier) if isinstance(step, RollBack) else self._took_effect(step):
                    return None
                if not tries_left:
                    raise
        return None

    def _read(self) -> SnapshotHistory:
        return history_of(self._api, self._vm)

    def _send(self, step: Take | DescribeSnapshot | RemoveSnapshot | RollBack) -> None:
        snapshot = step.snapshot
        if not isinstance(step, Take):
            self._refuse_retaken(snapshot)
        match step:
            case Take():
                notes = snapshot.description or None
                self._perform("POST", "snapshot", snapname=snapshot.name, description=notes, vmstate=snapshot.ram)
            case DescribeSnapshot():
                self._perform("PUT", "snapshot", snapshot.name, "config", description=step.description)
            case RemoveSnapshot():
                self._remove(snapshot)
            case RollBack():
                self._tracker.expect(replace(self._vm, config=self.saved_config(snapshot.name)))
                # Proxmox starts the VM itself, so it comes back even if this run is cut off.
                self._perform("POST", "snapshot", snapshot.name, "rollback", start=step.start)

    def _remove(self, snapshot: Snapshot) -> None:
        try:
            self._perform("DELETE", "snapshot", snapshot.name)
        except Refused as refused:
            if "Failed to obtain guest migration lock" not in refused.text:
                raise
            fix = "Let the VM's replication finish, or raise timeout."
            raise Refused("vm_locked", refused.cause, fix=fix, text="VM is locked (replication)") from refused

    def _refuse_retaken(self, planned: Snapshot) -> None:
        """A snapshot's name can be used again too."""
        self._tracker.current()
        now = self._read().snapshots.get(planned.name)
        if now and now.time != planned.time:
            raise Failure(
                "vm_changed",
                f"The snapshot {planned.name} of {self._vm} was removed and taken again while this task waited.",
                fix="If the task is meant for the new one, run it again.",
            )

    def _took_effect(self, step: Take | DescribeSnapshot | RemoveSnapshot) -> bool:
        self._await_tasks()
        self._tracker.read()
        snapshot = self.read_settled(step.snapshot.name).snapshots.get(step.snapshot.name)
        if snapshot is None or not snapshot.complete:
            return snapshot is None and isinstance(step, RemoveSnapshot)
        if isinstance(step, DescribeSnapshot):
            return same("description", snapshot.description, step.description)
        return isinstance(step, Take)

    def _rolled_back(self, step: RollBack, earlier: dict[str, str]) -> bool:
        """A rollback may leave no trace in the VM, so only a new task tells that it happened."""
        if not (new := self._tasks_since("qmrollback", earlier)):
            return False
        for upid, outcome in new.items():
            if not outcome.startswith(("OK", "WARNINGS", "RUNNING")):
                raise task_failure(upid, outcome, [])
        return self.reread().current == step.snapshot.name

    def _tasks(self, kind: str) -> dict[str, str]:
        return tasks_of(self._api, self._vm.node, int(self._vm.vmid or 0), kind)

    def _tasks_since(self, kind: str, earlier: dict[str, str]) -> dict[str, str]:
        for _attempt in attempts(_LATE_SECONDS, first_pause=0.2):
            self._await_tasks()
            if new := {upid: outcome for upid, outcome in self._tasks(kind).items() if upid not in earlier}:
                return new
        return {}

    def _start(self) -> None:
        """The start that a rollback asks for is a task of its own. If it failed, a second one says why."""
        if self._runs():
            return
        try:
            self._tracker.when_free(partial(self._perform, "POST", "status", "start"))
        except Failure as failure:
            if failure.code not in ("api_answer_lost", "task_failed") or not self._runs():
                raise
        # For a VM under HA, the task ends as soon as the request is filed.
        if not any(self._runs() for _attempt in attempts(self._timeout, first_pause=0.2)):
            raise Failure(
                "task_timeout",
                f"{self._vm} was rolled back, but has not started after {self._timeout:g} s.",
                fix="See the VM's task history and ha-manager status, or raise timeout.",
            )

    def _runs(self) -> bool:
        self._await_tasks()
        return self._tracker.read().running

    def _notice_race(self, step: SnapshotStep, failure: Failure) -> None:
        """A refusal may only mean that another run got there first, or that the VM has moved."""
        if failure.code not in ("task_failed", "api_refused") or not isinstance(step, Take | RemoveSnapshot):
            return
        node = self._vm.node
        snapshot = self.reread().snapshots.get(step.snapshot.name)
        overtaken = snapshot is None if isinstance(step, RemoveSnapshot) else snapshot is not None and snapshot.complete
        if overtaken or self._vm.node != node:
            raise PlanOutdated(failure.code, failure.cause, fix=failure.fix) from failure

    def _await_tasks(self) -> None:
        await_running_tasks(self._api, self._timeout, self._vm.node, int(self._vm.vmid or 0))

    def _perform(self, method: str, /, *parts: str, **params: Any) -> None:
        """No request about snapshots takes a digest."""
        self._tracker.write(method, vm_path(self._tracker.confirmed(), *parts), **params)


def _is_stopped(vm: Vm) -> bool:
    return vm.status == "stopped"


def _not_newest(history: SnapshotHistory, snapshot: Snapshot) -> Failure:
    names = list(history.snapshots)
    newer = ", ".join(names[names.index(snapshot.name) + 1 :]) if snapshot.name in names else ""
    return Failure(
        "snapshot_not_newest",
        f"The storage of {history.vm} rolls back only to its newest snapshot, and {snapshot.name} has been followed "
        f"by {newer or 'one that was taken on the storage itself'}.",
        fix="Remove the newer ones if they can go, then roll back.",
    )


def _parse(entry: dict[str, Any]) -> Snapshot:
    return Snapshot(
        name=entry["name"],
        description=str(entry.get("description", "")).rstrip(),
        ram=bool(int(entry.get("vmstate", 0))),
        parent=entry.get("parent"),
        time=int(entry.get("snaptime", 0)),
        complete="snapstate" not in entry,
    )


def _depth(name: str, entries: dict[str, Any]) -> int:
    """Orders snapshots that were taken in the same second."""
    seen = set()
    while name in entries and name not in seen:
        seen.add(name)
        name = entries[name].get("parent")
    return len(seen)
