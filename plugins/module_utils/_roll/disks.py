"""Gets a VM its new disks while it still runs. They wait among its unused ones."""

from __future__ import annotations

import secrets
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from .._core.errors import Failure, invalid_option
from .._core.options import Params
from .._core.waiting import attempts
from .._pve.api import path
from .._pve.cluster import ALL_TASKS
from .._pve.guest.lookup import Lookup, vm_path
from .._pve.guest.model import Vm
from .._pve.guest.records import SOURCE
from .._pve.guest.values import fields_of, value_of
from .._pve.refusals import Refused
from .._pve.session import Session
from .._pve.tasks import write_and_wait
from .._vm.managed import ManagedVm
from .._vm.sources import CloneSources
from .._vm.steps import DestroyDisk
from .._vm.volume_guards import check_volumes
from .plan import in_order
from .record import READY, SPARE, TAKE, Roll, Side
from .slots import FIRMWARE, refuse_other_kind, refuse_unfit, replaced_slots
from .spare import converge, drop_spare, spare_of, spare_options
from .steps import MakeDisks, keep

_OF_THE_VOLUME = ("file", "size", "format")
# Proxmox gives a detached disk the lowest free one.
_PARKING = [f"unused{index}" for index in reversed(range(256))]


@dataclass(frozen=True)
class _Replace(DestroyDisk):
    @property
    def summary(self) -> str:
        return f"replace {self.slot}"


def check_replaceable(session: Session, params: Params, vm: Vm, slots: list[str]) -> None:
    refuse_unfit(params, vm, slots)
    check_volumes(session.cluster, vm, [_Replace(slot, vm.volumes[slot]) for slot in slots if slot in vm.volumes])


class NewDisks:
    def __init__(self, session: Session, params: Params, vm: Vm, roll: Roll, planned: Vm | None = None) -> None:
        """`planned` is the template, if the run has yet to build it."""
        self._session = session
        self._api = session.cluster.api
        self._params = params
        self._timeout = params["timeout"]
        self._vm = vm
        self._roll = roll
        self._planned = planned

    def step(self) -> MakeDisks | None:
        """None if they are ready. Refuses a VM that is not to be rebuilt."""
        roll = self._roll
        if roll.stage == TAKE:
            return MakeDisks(in_order(list(roll.parked)), roll.new.source.get("name", "its template"))
        if roll.stage != SPARE:
            return None
        refuse_other_kind(self._params, self._vm, self.template)
        check_replaceable(self._session, self._params, self._vm, list(self.slots))
        return MakeDisks(tuple(self.slots), self.template.name)

    @cached_property
    def template(self) -> Vm:
        if not self._params["clone"]:
            raise invalid_option(f"{self._vm} has no clone to be rebuilt from.", fix="Give clone in its provision_vm.")
        cluster = self._session.cluster
        sources = CloneSources(cluster, Lookup(cluster, self._timeout), {**self._params, "node": None})
        return self._planned or sources.source(self._vm.node)

    @cached_property
    def slots(self) -> dict[str, str]:
        return replaced_slots(self._vm, self.template)

    @cached_property
    def options(self) -> dict[str, Any]:
        return spare_options(self._params, self._vm, self.template, self.slots, self._session.cluster.storages)

    def spare(self) -> ManagedVm:
        return spare_of(self._session, self._vm, self._timeout, vmid=self._params.get("spare_vmid"), **self.options)

    def make(self, target: ManagedVm) -> None:
        roll = self._roll
        if roll.stage == SPARE:
            # One that a run has left may be half made, or of another template.
            drop_spare(self._session, self._vm, self._timeout)
            converge(spare := self.spare())
            roll = self._taking(roll, spare.current(), target.current(anew=True))
            target.apply(keep(roll))
        for slot, unused in roll.parked.items():
            self._take(target, roll.new.volumes[slot], unused)
        drop_spare(self._session, self._vm, self._timeout)
        volumes = target.current(anew=True).volumes
        drives = {
            slot: value_of(slot, {**fields_of(slot, value), "file": volumes[roll.parked[slot]]})
            for slot, value in roll.new.drives.items()
        }
        target.apply(keep(replace(roll, stage=READY, node=self._vm.node, parked={}, new=Side(drives, roll.new.source))))

    def _taking(self, roll: Roll, spare: Vm, vm: Vm) -> Roll:
        drives = {slot: _successor(slot, vm.fields(slot), spare.fields(theirs)) for slot, theirs in self.slots.items()}
        parked = dict(zip(drives, (slot for slot in _PARKING if slot not in vm.config), strict=False))
        return replace(
            roll, stage=TAKE, parked=parked, new=Side(drives, SOURCE.of(spare) | {"disk": secrets.token_hex(4)})
        )

    def _take(self, target: ManagedVm, volume: str, unused: str) -> None:
        """Both digests go with the request, so it is safe to send again."""
        failure: Failure | None = None
        for _attempt in attempts(self._timeout, first_pause=0.2):
            spare = spare_of(self._session, self._vm, self._timeout).before
            if spare and self._is_handing_over(spare):
                continue
            if unused in (vm := target.current(anew=True)).config:
                return
            slot = next((slot for slot, each in (spare.volumes if spare else {}).items() if each == volume), None)
            if spare is None or slot is None:
                cause = f"The new disk {volume} for {vm} is gone from its spare VM."
                raise Failure("vm_changed", cause, fix="Run again, which makes it anew.")
            to = {"target-vmid": vm.vmid, "target-disk": unused, "target-digest": vm.config["digest"]}
            try:
                where, digest = vm_path(spare, "move_disk"), spare.config["digest"]
                write_and_wait(self._api, self._timeout, "POST", where, disk=slot, digest=digest, **to)
                return
            except Failure as error:
                if not _may_pass(error):
                    raise
                failure = error
        raise failure or Failure("task_timeout", f"{volume} is still being handed to {self._vm}.", fix="Run again.")

    def _is_handing_over(self, spare: Vm) -> bool:
        """The task's id names both VMs, so no filter finds it."""
        tasks = self._api.get(path("nodes", spare.node, "tasks"), source="active", typefilter="qmmove", limit=ALL_TASKS)
        return any(str(task["id"]).startswith(f"{spare.vmid}-") and "endtime" not in task for task in tasks)


def _may_pass(failure: Failure) -> bool:
    if isinstance(failure, Refused) and (failure.busy or failure.config_modified):
        return True
    return failure.code == "api_answer_lost"


def _successor(slot: str, old: dict[str, str], new: dict[str, str]) -> str:
    """A boot disk keeps its settings. Those of the firmware's disks describe their content."""
    if slot in FIRMWARE:
        return value_of(slot, new)
    settings = {name: text for name, text in old.items() if name not in _OF_THE_VOLUME}
    return value_of(slot, settings | {name: new[name] for name in _OF_THE_VOLUME if name in new})
