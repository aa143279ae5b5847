"""Which of several runs builds a template. They share nothing but the cluster, so the claim is the VM itself.

A run makes the VM without a disk before it downloads anything. While that VM is no template, the others watch its
node for signs of work, and one of them takes over when there are none. Windows Setup runs for long without a task, so
there the others end up watching it too, and `advance` picks the one that goes on.
"""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterator, Mapping

from .._core.errors import Failure
from .._core.waiting import attempts
from .._pve.api import path
from .._pve.cluster import ALL_TASKS, Cluster
from .._pve.guest.building import BUILDING
from .._pve.guest.lookup import Lookup, ambiguous, refuse_other_name, vm_path
from .._pve.guest.mark import described, image_of, notes_of, owner_of
from .._pve.guest.model import Vm
from .._pve.guest.records import BUILD, with_records
from .._pve.refusals import Refused
from .declaration import Template, foreign_template

# A run that is alive is never this long between two of its Proxmox tasks.
IDLE_SECONDS = 20.0


def building_note() -> str:
    """It differs each time, so that writing it changes the config's digest."""
    return f"{BUILDING} (attempt {secrets.token_hex(4)})."


class BuildClaim:
    def __init__(self, cluster: Cluster, template: Template, timeout: float) -> None:
        self._api = cluster.api
        self._lookup = Lookup(cluster, timeout)
        self._template = template
        self._timeout = timeout
        self._seen: tuple[int | None, str | None] | None = None
        self._last_sign = 0.0

    def find(self) -> Vm | None:
        name, vmid = self._template.name, self._template.vmid
        found = [vm for vm in [self._lookup.by_id(vmid)] if vm] if vmid else self._by_name()
        for vm in found:
            refuse_other_name(vm, name)
            if owner_of(vm) != self._template.owner:
                raise foreign_template(vm, self._template.owner)
        found = [vm for vm in found if not self._template.is_a_copy or vm.node == self._template.node]
        templates = [vm for vm in found if vm.template]
        if len(templates) > 1:
            raise ambiguous(templates, fix="Remove all but one, or give its vm.vmid in cloud_templates.")
        return min(templates or found, key=lambda vm: vm.vmid or 0, default=None)

    def id_to_claim(self) -> int | None:
        """The id for a template that is missing, or None if it has appeared.

        Proxmox lets one request create a given id. The free id is read before the search, so a rival that comes
        after the search is told the same id, and one that came before is found.
        """
        vmid = self._template.vmid or int(self._api.get("cluster/nextid"))
        return None if self.find() else vmid

    def has_rival(self, vm: Vm) -> bool:
        """Two runs are told different ids if a lower one is freed between them."""
        node = self._template.node if self._template.is_a_copy else None
        return not self._template.vmid and bool(self._lookup.namesakes(vm, node))

    def await_conversion(self, vm: Vm) -> None:
        """Proxmox flags a VM as a template before its disks can be linked to."""
        for _attempt in attempts(self._timeout, tell=self._api.waiting_for(f"{vm} to become a template")):
            if not self._tasks(vm, vmid=vm.vmid, typefilter="qmtemplate"):
                return
        raise unfinished(vm.name, self._timeout)

    def take_over(self, vm: Vm) -> bool:
        """Look once at an unfinished template. True if it was abandoned, and is now this run's to finish."""
        state = (vm.vmid, vm.config.get("digest"))
        if state != self._seen or self._has_task(vm):
            self._seen, self._last_sign = state, time.monotonic()
        if time.monotonic() - self._last_sign < IDLE_SECONDS:
            return False
        return self._describe(vm, building_note(), image_of(vm), BUILD.of(vm))

    def note_image(self, claim: Vm, record: Mapping[str, str] | None = None) -> None:
        """Before the disk is filled, since whoever finishes an interrupted build may have another declaration."""
        wanted = (self._template.fingerprint, record or {})
        for vm in self._readings(claim):
            if (image_of(vm), BUILD.of(vm)) == wanted or "scsi0" in vm.config:
                return
            self._describe(vm, notes_of(vm), *wanted)

    def advance(self, claim: Vm, stage: str, /, **record: str) -> bool:
        """Of all the runs that see the build leave `stage`, one gets True and goes on with it."""
        record["by"] = secrets.token_hex(4)  # This tells a write of ours whose answer was lost.
        for vm in self._readings(claim):
            if BUILD.of(vm).get("stage") != stage:
                break
            if self._describe(vm, notes_of(vm), image_of(vm), {**BUILD.of(vm), **record}):
                return True
        return BUILD.of(vm).get("by") == record["by"]

    def _by_name(self) -> list[Vm]:
        name = self._template.name
        return self._lookup.within_reach(name) if self._template.is_a_copy else self._lookup.by_name(name)

    def _readings(self, claim: Vm) -> Iterator[Vm]:
        for _attempt in attempts(self._timeout):
            vm = self._lookup.by_id(int(claim.vmid or 0))
            is_another = vm and (vm.name != claim.name or claim.uuid not in (None, vm.uuid))
            if vm is None or is_another or owner_of(vm) != self._template.owner:
                raise Failure("vm_vanished", f"{claim} was removed while it was being built.", fix="Run again.")
            yield vm
        raise unfinished(claim.name, self._timeout)

    def _describe(self, vm: Vm, notes: str, image: str | None, record: Mapping[str, str]) -> bool:
        """True if the VM was still as it was read, and the write is known to have landed."""
        lines = described(notes, self._template.owner, vm.vmid, vm.uuid, image=image)
        description = with_records(lines, {BUILD: record}, vm.vmid, vm.uuid)
        try:
            self._api.request("PUT", vm_path(vm, "config"), description=description, digest=vm.config["digest"])
        except Failure as failure:
            passing = isinstance(failure, Refused) and (failure.stale_digest or failure.busy or failure.no_such_vm)
            if not passing and failure.code != "api_answer_lost":
                raise
            return False
        return True

    def _has_task(self, vm: Vm) -> bool:
        # The stored image may have another ending than the one declared.
        files = tuple(str(each["name"]).rpartition(".")[0] for each in self._template.downloads().values())
        return any(_works_on(task, str(vm.vmid), files) for task in self._tasks(vm))

    def _tasks(self, vm: Vm, **filters: object) -> list[dict[str, str]]:
        tasks = self._api.get(path("nodes", vm.node, "tasks"), source="active", limit=ALL_TASKS, **filters)
        return [task for task in tasks if "endtime" not in task]


def unfinished(name: str, seconds: float) -> Failure:
    return Failure(
        "template_not_ready",
        f"Another run is still building the template {name} after {seconds:g} s.",
        fix="Let it finish and run again, or raise image.timeout or vm.timeout in cloud_templates.",
    )


def _works_on(task: dict[str, str], vmid: str, files: tuple[str, ...]) -> bool:
    subject = str(task.get("id") or "")
    if task["type"] == "download":
        return subject.startswith(files)
    return subject == vmid and task["type"].startswith(("qm", "resize"))
