"""Making sure that the volumes which a step deletes are gone. Proxmox only logs one that it could not free."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from .._core.errors import Failure
from .._pve.api import path
from .._pve.cluster import Cluster
from .._pve.guest.model import Vm
from .._pve.guest.tracker import Gone
from .._pve.refusals import Refused
from .._pve.tasks import task_log, tasks_of

_NOT_FREED = re.compile(r"Could not remove disk '([^']+)'")


@contextmanager
def turn_to_free(cluster: Cluster, vm: Vm) -> Iterator[None]:
    """A volume is freed under its storage's lock, which Proxmox waits for only 10 s."""
    with ExitStack() as turns:
        for storage in sorted({volume.partition(":")[0] for volume in vm.own_volumes.values()}):
            known = cluster.storages.get(storage)
            place = storage if known is None or known.shared else f"{storage} on {vm.node}"
            turns.enter_context(cluster.api.sharing.turn(f"freeing {place}", 1))
        yield


class Freeing:
    def __init__(self, cluster: Cluster) -> None:
        self._api = cluster.api
        self._left: dict[str, str] = {}  # the node of each volume

    @contextmanager
    def destroying(self, vm: Vm) -> Iterator[None]:
        """Around the request. A VM that is found gone is a success if a task of ours did that."""
        earlier = self._destroy_tasks(vm)
        try:
            yield
        except Gone:
            if not self._destroy_tasks(vm) - earlier:
                raise
        for task in self._destroy_tasks(vm) - earlier:
            self._left |= dict.fromkeys(_NOT_FREED.findall("\n".join(task_log(self._api, task))), vm.node)

    def note_if_kept(self, node: str, volume: str) -> None:
        """After a move, whose log has no fixed words for it."""
        with suppress(Refused):
            listing = self._api.get(path("nodes", node, "storage", volume.partition(":")[0], "content"))
            if any(entry["volid"] == volume for entry in listing):
                self._left[volume] = node

    def refuse_left_behind(self) -> None:
        """Called last, so that the other steps are not held up."""
        if self._left:
            raise Failure(
                "disk_left_behind",
                f"Every step was taken, but Proxmox VE could not delete {', '.join(self._left)}, so that data "
                "is still on the storage. The task's log says why.",
                fix="Run " + "; ".join(f"on {node}: pvesm free {volume}" for volume, node in self._left.items()),
            )

    def _destroy_tasks(self, vm: Vm) -> set[str]:
        tasks = tasks_of(self._api, vm.node, int(vm.vmid or 0), "qmdestroy")
        ours = (task for task in tasks if task.endswith(f":{self._api.login.identity}:"))
        return {task for task in ours if tasks[task].startswith(("OK", "WARNINGS", "RUNNING"))}
