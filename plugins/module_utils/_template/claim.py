"""Which of several runs builds a template. They share nothing but the cluster, so the claim is the VM itself.

A run makes the VM without a disk before it downloads anything. While that VM is no template, the others watch its
node for signs of work, and one of them takes over when there are none.
"""

from __future__ import annotations

import secrets
import time

from .._core.errors import Failure
from .._core.waiting import attempts
from .._pve.api import path
from .._pve.cluster import ALL_TASKS, Cluster
from .._pve.guest.building import BUILDING
from .._pve.guest.lookup import Lookup, ambiguous, refuse_other_name, vm_path
from .._pve.guest.mark import described, image_of, notes_of, owner_of
from .._pve.guest.model import Vm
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
        found = [vm for vm in [self._lookup.by_id(vmid)] if vm] if vmid else self._lookup.by_name(name)
        for vm in found:
            refuse_other_name(vm, name)
            if owner_of(vm) != self._template.owner:
                raise foreign_template(vm, self._template.owner)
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
        return not self._template.vmid and bool(self._lookup.namesakes(vm))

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
        description = described(building_note(), self._template.owner, vm.vmid, vm.uuid, image=image_of(vm))
        try:
            self._api.request("PUT", vm_path(vm, "config"), description=description, digest=vm.config["digest"])
        except Refused as refused:
            if not (refused.stale_digest or refused.busy or refused.no_such_vm):
                raise
            return False
        return True

    def note_image(self, claim: Vm) -> None:
        """Before the import, since whoever finishes an interrupted build may have another declaration."""
        template = self._template
        for _attempt in attempts(self._timeout):
            vm = self._lookup.by_id(int(claim.vmid or 0))
            if vm is None or vm.name != claim.name or owner_of(vm) != template.owner:
                raise Failure("vm_vanished", f"{claim} was removed while it was being built.", fix="Run again.")
            if image_of(vm) == template.fingerprint or "scsi0" in vm.config:
                return
            description = described(notes_of(vm), template.owner, vm.vmid, vm.uuid, image=template.fingerprint)
            try:
                self._api.request("PUT", vm_path(vm, "config"), description=description, digest=vm.config["digest"])
            except Failure as failure:
                passing = isinstance(failure, Refused) and (failure.stale_digest or failure.busy or failure.no_such_vm)
                if not passing and failure.code != "api_answer_lost":
                    raise
        raise unfinished(claim.name, self._timeout)

    def _has_task(self, vm: Vm) -> bool:
        # The stored image may have another ending than the one declared.
        image = str(self._template.image_options()["name"]).rpartition(".")[0]
        return any(_works_on(task, str(vm.vmid), image) for task in self._tasks(vm))

    def _tasks(self, vm: Vm, **filters: object) -> list[dict[str, str]]:
        tasks = self._api.get(path("nodes", vm.node, "tasks"), source="active", limit=ALL_TASKS, **filters)
        return [task for task in tasks if "endtime" not in task]


def unfinished(name: str, seconds: float) -> Failure:
    return Failure(
        "template_not_ready",
        f"Another run is still building the template {name} after {seconds:g} s.",
        fix="Let it finish and run again, or raise image.timeout or vm.timeout in cloud_templates.",
    )


def _works_on(task: dict[str, str], vmid: str, image: str) -> bool:
    subject = str(task.get("id") or "")
    if task["type"] == "download":
        return subject.startswith(image)
    return subject == vmid and task["type"].startswith(("qm", "resize"))
