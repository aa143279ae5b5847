"""The stages that only a patch has. Each goes on only while the VM's record names this run's snapshot."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ..._core.errors import Failure
from ..._core.options import Params
from ..._pve.guest.lookup import vm_path
from ..._pve.guest.model import Vm
from ..._pve.guest.records import BOOT, CLOUD, ROLL, TAGS
from ..._pve.guest.signs import await_signs
from ..._pve.guest.volumes import belongs_to
from ..._pve.refusals import Refused
from ..._pve.session import Session
from ..._runner import Overtaken, Plan, Step, without_steps
from ..._snapshot.model import RemoveSnapshot, Snapshot, SnapshotHistory, SnapshotStep, Start, Take
from ..._snapshot.plan import plan_rollback
from ..._snapshot.remote import RemoteSnapshots, history_of
from ..._vm.edits import Put, SetRecords
from ..._vm.steps import VmStep
from ..look import look
from ..plan import CHECKED
from ..record import DRAIN, PASSED, ROLLBACK, TASKS, Patch, Roll, roll_of
from ..remote import RolledVm
from ..steps import Keep, keep
from .marks import of_patches, to_take, way_back

# They describe the disks and the config that a rollback takes back, while it leaves the notes as they are.
_TAKEN_BACK = (BOOT, CLOUD, TAGS)


@dataclass(frozen=True)
class _Action:
    summary: str
    perform: Callable[[], None]


def spent(session: Session, history: SnapshotHistory, patch: Patch | None) -> list[Snapshot]:
    """The snapshot of an interrupted run, if it is the way back from nothing."""
    snapshot = of_patches(history).get(patch.snapshot) if patch else None
    if patch is None or snapshot is None:
        return []
    if patch.stage == ROLLBACK and snapshot.complete and history.current == snapshot.name:
        # A rollback gives the VM a new generation id.
        saved = session.cluster.api.get(vm_path(history.vm, "snapshot", snapshot.name, "config"))
        return [snapshot] if saved.get("vmgenid") != history.vm.config.get("vmgenid") else []
    return [snapshot] if patch.stage in (DRAIN, PASSED) or not snapshot.complete else []


class PatchedVm:
    def __init__(self, session: Session, params: Params, rolled: RolledVm) -> None:
        self._session = session
        self._params = params
        self._rolled = rolled
        self._name: str = params["snapshot"]
        self._remote = RemoteSnapshots(session, rolled.vm, params["timeout"], params["owner"])

    def tidying(self) -> list[Step]:
        """Before this run's record replaces that of an interrupted one."""
        if not (former := self._rolled.roll and self._rolled.roll.patch):
            return []
        return list(map(self._removal, spent(self._session, self._remote.read_settled(former.snapshot), former)))

    def snapshot(self) -> Plan[Step]:
        vm, roll = self._rolled.vm, self._own_record()
        _refuse_borrowed_disks(vm)
        take = Take(to_take(self._name, history_of(self._session.cluster.api, vm)))
        records = {kind.name: kind.of(vm) for kind in _TAKEN_BACK}
        saved = {"records": records, "pending": {key: vm.config.get(key) for key in vm.pending}}
        return self._plan([take, keep(self._at(roll, TASKS))], {"saved": saved})

    def patched(self) -> Plan[Step]:
        """The tasks may have restarted the guest, or left it dead without a failure of their own."""
        await_signs(self._session, self._rolled.vm, self._own_record().signs, self._params["timeout"])
        vm = self._rolled.managed.current(anew=True)
        if vm.status != "running":
            fix = "See its console and task history for why. If the tasks restart the guest, have them wait for it."
            raise Failure("vm_not_running", f"{vm} is {vm.status} after patch_tasks.", fix=fix)
        return without_steps({**look(self._session, self._params, vm), "new": False})

    def finish(self) -> Plan[Step]:
        passed = keep(self._at(self._own_record(), PASSED), CHECKED)
        ours = of_patches(history_of(self._session.cluster.api, self._rolled.vm)).values()
        return self._plan([passed, *map(self._removal, reversed(ours)), keep(None)])

    def roll_back(self) -> Plan[Step]:
        roll, history = self._own_record(), self._remote.read_settled(self._name)
        snapshot = of_patches(history).get(self._name)
        if snapshot is None or not snapshot.complete:
            raise Failure(
                "snapshot_not_found",
                f"The snapshot {self._name} of {history.vm} has been removed, or has lost its mark.",
                fix="Mend the guest by hand, or restore it from a backup.",
            )
        records = {kind: self._params["saved"]["records"][kind.name] for kind in _TAKEN_BACK}
        marked = replace(self._at(roll, ROLLBACK), repair=history.vm.windows)
        steps: list[Step] = [Keep((SetRecords({**records, ROLL: marked.as_fields()}),), {})]
        return self._plan([*steps, *(each for each in plan_rollback(True, history, snapshot, {}) if each != Start())])

    def resume(self) -> Plan[Step]:
        """Waits for the start that the rollback has asked for."""
        steps: list[Step] = [Start()]
        if pending := self._params["saved"]["pending"]:
            steps.append(_Action(f"set the pending {', '.join(pending)} again", partial(self._put_back, pending)))
        return self._plan(steps)

    def release(self) -> Plan[Step]:
        """After a failure, once the guest is as it was. It still owes its checks."""
        roll = self._rolled.roll
        if roll is None or not self._is_own(roll):
            return self._plan([], {"left": ""})
        ours = of_patches(self._remote.read_settled(self._name))
        removal = [self._removal(ours.pop(self._name))] if self._name in ours else []
        oldest = next((each for each in ours.values() if each.complete), None)
        left = way_back(self._rolled.vm, oldest, time.time()) if oldest else ""
        return self._plan([*removal, keep(replace(roll, patch=None))], {"left": left})

    def apply(self, step: Step) -> None:
        if isinstance(step, _Action):
            step.perform()
        elif isinstance(step, VmStep):
            # The write carries the digest of this reading.
            if not self._is_own(roll_of(vm := self._rolled.managed.current(anew=True))):
                raise _taken_over(vm)
            self._rolled.apply(step)
        elif isinstance(step, SnapshotStep):
            self._remote.apply(step)

    def _own_record(self) -> Roll:
        roll = self._rolled.roll
        if roll is None or not self._is_own(roll):
            raise _taken_over(self._rolled.vm)
        return roll

    def _is_own(self, roll: Roll | None) -> bool:
        return bool(roll and roll.patch and roll.patch.snapshot == self._name)

    def _at(self, roll: Roll, stage: str) -> Roll:
        return replace(roll, patch=Patch(stage, self._name))

    def _removal(self, snapshot: Snapshot) -> Step:
        step = RemoveSnapshot(snapshot)
        return _Action(step.summary, partial(self._remove, step))

    def _remove(self, step: RemoveSnapshot) -> None:
        """Replication can still need a snapshot, and a TPM can hold it. Proxmox says so before it touches anything."""
        try:
            self._remote.apply(step)
        except Refused as refused:
            history = self._remote.reread()
            kept = history.snapshots.get(step.snapshot.name)
            if kept is None or not kept.complete or "lock" in history.vm.config:
                raise
            self._session.warn(f"The snapshot {kept.name} of {history.vm} stays until its next patch. {refused.cause}")
            raise Overtaken from refused

    def _put_back(self, pending: Mapping[str, str | None]) -> None:
        """A snapshot has no pending changes, and a rollback drops them."""
        try:
            self.apply(Keep(tuple(Put(key, value) for key, value in pending.items()), {}))
        except Refused as refused:
            self._session.warn(f"{self._rolled.vm} has lost the pending {', '.join(pending)}. {refused.cause}")
            raise Overtaken from refused

    def _plan(self, steps: list[Step], result: dict[str, Any] | None = None) -> Plan[Step]:
        return replace(without_steps(result or {}), steps=steps, apply=self.apply)


def _refuse_borrowed_disks(vm: Vm) -> None:
    """Not before the drain, which may take them away, as it does a Kubernetes node's volumes."""
    for slot, drive in vm.as_running().drives.items():
        if drive.holds_data and not belongs_to(drive.volume, vm.vmid):
            raise Failure(
                "disk_not_owned",
                f"{drive.volume} in {slot} does not belong to {vm}. A rollback would undo what others write to it.",
                fix="Detach it in roll_before, or leave the host out with --limit.",
            )


def _taken_over(vm: Vm) -> Failure:
    return Failure(
        "vm_changed",
        f"The roll record of {vm} is no longer this run's: another patch has begun, or its notes were edited.",
        fix="Let the other run end. Then run again.",
    )
