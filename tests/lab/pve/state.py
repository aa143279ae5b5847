"""Everything that the cluster remembers, and the lock that guards it."""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..machine import Hypervisor
from .access import Access
from .errors import ApiError
from .hardware import Hardware
from .storage import Storages
from .vm import Vm


@dataclass(frozen=True)
class NodeSpec:
    name: str
    address: str
    local_dir: Path  # the real directory behind the storage `local` on this node


BRIDGES = ("vmbr0", "vmbr1")
# Seconds. A task type, such as `qmclone`, may be added to give it a duration of its own.
TIMING = {
    "task": 0.05,  # the work of a task
    "fork": 0.01,  # from handing out a UPID to the worker's first step: the window of the id race
    "stats": 10.0,  # pvestatd's cycle
    "lock": 10.0,  # the wait for a VM's file lock
    "clone_lock": 1.0,  # the same, in a clone or a create
    "unauthorized": 3.0,  # the delay of a 401
    "agent_ping": 3.0,  # until a silent guest agent counts as not running
    "shutdown": 1.0,  # at most this much of a shutdown's timeout is really waited
    "ha": 1.0,  # until the HA manager acts on a request
    "corosync": 5.0,  # until a node that has lost its power is listed as offline
    "keep_alive": 5.0,  # until an idle connection is closed
}


@dataclass
class Task:
    upid: str
    node: str
    type: str
    id: str
    user: str
    pid: int
    started: int
    log: list[str] = field(default_factory=list)
    ended: int | None = None
    result: str | None = None


@dataclass
class State:
    """Requests and workers run one at a time, and give way only inside `unlocked` and `changed.wait`."""

    version: int
    nodes: dict[str, NodeSpec]
    storages: Storages
    access: Access
    hypervisor: Hypervisor | None
    vms: dict[int, Vm] = field(default_factory=dict)
    offline: set[str] = field(default_factory=set)
    lost: dict[str, str] = field(default_factory=dict)  # how each node has gone away: see outages.py
    maintenance: set[str] = field(default_factory=set)  # the nodes that HA keeps its guests off
    ha_groups: dict[str, dict[str, str]] = field(default_factory=dict)
    ha_rules: dict[str, dict[str, str]] = field(default_factory=dict)
    ha_at_work: set[int] = field(default_factory=set)  # the VMs that the manager is busy with
    mapped_on: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of the mappings that not every node has
    tasks: dict[str, Task] = field(default_factory=dict)
    task_failures: dict[str, list[str]] = field(default_factory=dict)
    stuck_volumes: set[str] = field(default_factory=set)  # those that cannot be freed
    timing: dict[str, float] = field(default_factory=TIMING.copy)
    stats: dict[int, dict[str, Any]] = field(default_factory=dict)
    agent_calls: Counter[str] = field(default_factory=Counter)  # in progress, by node
    most_agent_calls: int = 0
    authority: bytes = field(default_factory=lambda: secrets.token_bytes(32))  # its certificate's fingerprint
    tag_style: dict[str, str] = field(default_factory=dict)
    changed: threading.Condition = field(default_factory=lambda: threading.Condition(threading.Lock()))
    bridges: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of the nodes that differ from BRIDGES
    hardware: Hardware = field(default_factory=Hardware)
    _stats_taken: float = 0.0
    _file_locks: dict[tuple[str, int], list[bool]] = field(default_factory=dict)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self.changed:
            self._catch_up()
            yield

    @contextmanager
    def unlocked(self) -> Iterator[None]:
        self.changed.release()
        try:
            yield
        finally:
            self.changed.acquire()
            self._catch_up()

    def bridges_of(self, node: str) -> tuple[str, ...]:
        return self.bridges.get(node, BRIDGES)

    def pause(self, seconds: float) -> None:
        with self.unlocked():
            time.sleep(seconds)

    def _catch_up(self) -> None:
        # Nothing changes while nobody holds the lock, so a cycle that fell due meanwhile would have seen this state.
        cycle = self.timing["stats"]
        elapsed = time.monotonic() - self._stats_taken
        if elapsed >= cycle:
            self.take_stats()
            self._stats_taken -= elapsed % cycle if cycle else 0

    def take_stats(self) -> None:
        self._stats_taken = time.monotonic()
        # The entry of a destroyed VM stays, so a reused id shows the old name until the next cycle.
        online = (vm for vm in self.vms.values() if vm.node not in self.offline)
        self.stats |= {vm.vmid: vm.status() | {"status": vm.qmp_status} for vm in online}
        for node in self.nodes.keys() - self.offline:
            self.storages.activate(node)

    @contextmanager
    def file_lock(self, node: str, vmid: int, *, wait: str = "lock", shared: bool = False) -> Iterator[None]:
        """Hold the lock that the API never shows. Each node has its own."""
        holders = self._file_locks.setdefault((node, vmid), [])
        if not self.changed.wait_for(lambda: all(holders) if shared else not holders, self.timing[wait]):
            raise ApiError(f"can't lock file '/var/lock/qemu-server/lock-{vmid}.conf' - got timeout")
        holders.append(shared)
        try:
            yield
        finally:
            holders.remove(shared)
            self.changed.notify_all()

    def vm(self, node: str, vmid: int) -> Vm:
        vm = self.vms.get(vmid)
        if vm is None or vm.node != node:
            raise ApiError(f"Configuration file 'nodes/{node}/qemu-server/{vmid}.conf' does not exist")
        return vm

    @property
    def quorate(self) -> bool:
        return 2 * len(self.offline) < len(self.nodes)

    def check_quorum(self) -> None:
        if not self.quorate:
            raise ApiError("cluster not ready - no quorum?")

    def check_node(self, name: str) -> None:
        if name not in self.nodes:
            raise ApiError(f"no such cluster node '{name}'")

    def free_volume(self, node: str, volid: str) -> None:
        if volid in self.stuck_volumes:
            raise ApiError(f"cfs-lock 'storage-{volid.partition(':')[0]}' error: got lock request timeout")
        volume = self.storages.free(node, volid)
        if volume and self.hypervisor:
            self.hypervisor.discard(volume.disk_id)
