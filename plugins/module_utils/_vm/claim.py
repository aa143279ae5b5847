"""Bringing a VM into being while other forks, and other controllers, do the same."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._core.errors import Failure
from .._core.waiting import attempts
from .._pve.api import path
from .._pve.cluster import Cluster, Listed
from .._pve.guest.lookup import Lookup, vm_path
from .._pve.guest.mark import owner_of
from .._pve.guest.model import Vm
from .._pve.guest.tracker import Tracker, replaced, vanished
from .._pve.refusals import Refused
from .._pve.tasks import await_running_tasks, write_and_wait
from .._runner import PlanOutdated
from .birth import first_description
from .steps import Clone, Create, NewVm

_WIDEST_SCATTER = 64
# How long the lower of two ids waits for the higher to give way.
_GRACE_SECONDS = 15


class Claim:
    def __init__(self, cluster: Cluster, lookup: Lookup, timeout: float) -> None:
        self._cluster = cluster
        self._api = cluster.api
        self._lookup = lookup
        self._timeout = timeout
        self._spoiled: set[int] = set()  # free ids under which a volume was left behind

    def make(self, step: NewVm) -> Vm:
        source = self._track(step.source) if isinstance(step, Clone) else None
        collisions = 0
        refusals: list[Refused] = []
        for _attempt in attempts(self._timeout, first_pause=0.1, longest_pause=3):
            with self._reserved(step.vmid, collisions) as vmid:
                try:
                    made = self._make_as(step, vmid, source)
                    break
                except Refused as refused:
                    collisions += self._collided(step, vmid, refused)
                    refusals.append(refused)
        else:
            raise refusals[-1]
        return self._keep_one(made) if step.vmid is None else made

    def _collided(self, step: NewVm, vmid: int, refused: Refused) -> bool:
        """Raises where trying again cannot help."""
        if refused.id_taken(vmid) and step.vmid:
            cause = f"The id {vmid} was taken meanwhile, or belongs to a guest that we may not see."
            raise PlanOutdated("vmid_taken", cause, fix="Use another vmid, or none.") from refused
        if refused.volume_exists(vmid):
            cause = f"A former VM {vmid} left a volume behind that is in the way of a new one: {refused.text}."
            fix = f"Find it with pvesm list <storage> --vmid {vmid}, and remove it with pvesm free."
            if step.vmid:
                raise Failure("disk_left_behind", cause, fix=fix) from refused
            self._api.warn(f"{cause} {step.name} gets another id. {fix}")
            self._spoiled.add(vmid)
        elif not refused.id_taken(vmid) and not refused.busy:
            raise refused
        return refused.id_taken(vmid)

    @contextmanager
    def _reserved(self, wanted: int | None, collisions: int) -> Iterator[int]:
        """nextid reserves nothing and tells every caller the same.

        So the forks of one run each hold an id until their VM has it, and whoever met another controller scatters.
        """
        if wanted:
            yield wanted
            return
        lowest = int(self._api.get("cluster/nextid"))
        listed: set[int] | None = None
        for vmid in itertools.count(lowest + random.randrange(min(4**collisions, _WIDEST_SCATTER))):
            if vmid in self._spoiled or vmid in (listed or ()):
                continue
            with self._api.sharing.reservation(f"id {vmid}") as ours:
                if ours and self._cluster.is_free(vmid):
                    yield vmid
                    return
            if ours and listed is None:
                listed = {guest.vmid for guest in self._cluster.guests()}

    def _make_as(self, step: NewVm, vmid: int, source: Tracker | None) -> Vm:
        try:
            self._send(step, vmid, source)
        except Failure as failure:
            if failure.code != "api_answer_lost":
                raise
            node, worker = (source.last.node, source.last.vmid) if source else (step.node, vmid)
            await_running_tasks(self._api, self._timeout, node, int(worker or 0))
            vm = self._lookup.by_id(vmid)
            if vm and _is_born_of(vm, step):
                return vm
            self._send(step, vmid, source)
        vm = self._lookup.read(Listed(vmid, step.node, step.name, None, pool=step.pool))
        if vm is None:
            raise vanished(step.name)
        if not _is_born_of(vm, step):
            raise replaced(step.name, vm)
        return vm

    def _send(self, step: NewVm, vmid: int, source: Tracker | None) -> None:
        where, params = _request(step, vmid, source.confirmed() if source else None)
        write_and_wait(self._api, self._timeout, "POST", where, **params)

    def _keep_one(self, vm: Vm) -> Vm:
        """Names are not unique, so two controllers can each make the VM. Whoever finishes second sees both.

        The higher id gives way at once. The lower gives way too if the higher stays, which means that its maker had
        already looked and gone on.
        """
        for _attempt in attempts(_GRACE_SECONDS, first_pause=0.2):
            others = self._lookup.namesakes(vm)
            if not others:
                return vm
            if others[0] < int(vm.vmid or 0):
                break
        copy = self._track(vm)
        copy.when_free(lambda: _discard(copy))
        cause = f"Another run made {vm.name} at the same time, as VM {others[0]}, so this run removed its own copy."
        raise PlanOutdated("vm_name_taken", cause, fix="Run again.")

    def _track(self, vm: Vm) -> Tracker:
        return Tracker(self._api, self._lookup, vm, self._timeout)


def _discard(copy: Tracker) -> None:
    if (vm := copy.confirmed()).flag("protection"):
        copy.write("PUT", vm_path(vm, "config"), delete="protection", digest=vm.config["digest"])
        vm = copy.confirmed()
    copy.write("DELETE", vm_path(vm))


def _is_born_of(vm: Vm, step: NewVm) -> bool:
    """Until it has been read once, a new VM is known only by what its request gave it."""
    return vm.name == step.name and owner_of(vm) == step.owner


def _request(step: NewVm, vmid: int, source: Vm | None) -> tuple[str, dict[str, Any]]:
    description = first_description(step, vmid)
    common = {"name": step.name, "pool": step.pool}
    if isinstance(step, Clone) and source:
        # Proxmox keeps the source's description, and its mark, unless it is given one that is not empty.
        description = description or (" " if "description" in source.config else "")
        target = step.node if step.node != source.node else None
        params = {"newid": vmid, "full": step.full, "storage": step.storage, "format": step.format, "target": target}
        return vm_path(source, "clone"), {**common, **params, "description": description or None}
    config = step.config if isinstance(step, Create) else {}
    return path("nodes", step.node, "qemu"), {**config, **common, "vmid": vmid, "description": description or None}
