"""Applies a roll's steps to the real VM."""

from __future__ import annotations

from .._core.errors import Failure
from .._core.options import Params
from .._pve.guest.model import Vm
from .._pve.guest.tracker import vanished
from .._pve.refusals import Refused
from .._pve.session import Session
from .._runner import Overtaken
from .._vm.managed import ManagedVm
from .._vm.plan import check_owner
from .._vm.steps import DestroyDisk, VmStep
from .options import as_params, identifying
from .record import roll_of
from .spare import drop_spare
from .steps import DropSpare, DropVolume, Exchange


class RolledVm:
    def __init__(self, session: Session, params: Params, *, force_stop: bool = False) -> None:
        self._session = session
        self._timeout = params["timeout"]
        forced = {"force_stop": True} if force_stop else {}
        # Not `started`, with which a step that fails would start the VM on whatever disk it has then.
        self.managed = ManagedVm(session, as_params({**identifying(params), **forced, "state": "stopped"}))
        if self.managed.before is None:
            raise vanished(f"VM {params['vmid']}")
        self.vm = self.managed.before
        check_owner(self.managed.params, self.vm)
        self.roll = roll_of(self.vm)

    def apply(self, step: VmStep) -> None:
        match step:
            case DropSpare():
                drop_spare(self._session, step.vm, self._timeout)
            case DropVolume():
                self._drop(step)
            case Exchange():
                self._check_exchange(step, self.managed.current(anew=True))
                self.managed.apply(step)
            case _:
                self.managed.apply(step)

    def _check_exchange(self, step: Exchange, vm: Vm) -> None:
        arriving = vm.with_config({edit.key: edit.render(vm) for edit in step.edits}).drives
        for slot, volumes in step.expected.items():
            if vm.running:
                raise _changed(vm, "it has been started")
            if vm.volumes.get(slot) not in volumes:
                raise _changed(vm, f"{slot} holds {vm.volumes.get(slot) or 'no disk'}")
            waiting = [volume for key, volume in vm.volumes.items() if key == slot or key.startswith("unused")]
            if slot in arriving and (
                arriving[slot].volume not in waiting or self._may_be_renamed(vm, arriving[slot].volume)
            ):
                raise _changed(vm, f"{arriving[slot].volume} is no longer known to be among its unused disks")

    def _drop(self, step: DropVolume) -> None:
        vm = self.managed.current()
        slot = next((key for key, each in vm.volumes.items() if each == step.volume and key.startswith("unused")), None)
        if self._may_be_renamed(vm, step.volume):
            self._session.warn(
                f"{vm} has moved during its rebuild, which can rename a disk. So {step.volume} is not destroyed: "
                "look for it among the VM's unused disks."
            )
            raise Overtaken
        if slot is None:
            raise Overtaken
        try:
            self.managed.apply(DestroyDisk(slot, step.volume))
        except Refused as refused:
            if not step.is_new:
                raise
            self._session.warn(f"{step.volume} stays with {vm} as {slot}. {refused.cause}")
            raise Overtaken from refused

    def _may_be_renamed(self, vm: Vm, volume: str) -> bool:
        if self.roll is None or self.roll.node in (None, vm.node):
            return False
        storage = self._session.cluster.storages.get(volume.partition(":")[0])
        return storage is None or not storage.shared


def _changed(vm: Vm, how: str) -> Failure:
    return Failure(
        "vm_changed",
        f"{vm} was changed during its rebuild: {how}. No disk was exchanged.",
        fix="Undo that and run again. Or put its disks in order by hand, and delete "
        "the line 'drawbridge.proxmox roll' from its notes.",
    )
