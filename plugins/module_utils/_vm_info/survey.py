"""Reads the VMs that pass the filters: one request each for the config, and one for the agent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from .._core.errors import Failure
from .._core.options import Params
from .._pve.api import path
from .._pve.client import CONNECTIONS
from .._pve.cluster import Cluster
from .._pve.guest.mark import owner_of
from .._pve.guest.model import Vm
from .._pve.guest.tags import case_matters
from .._pve.guest.values import split_tags
from .._pve.refusals import Refused, is_node_down
from .agents import Agents
from .facts import facts_of
from .listing import Listing, list_vms, unknown
from .model import Reach, VmEntry, passes, some


@dataclass(frozen=True)
class Surveyed:
    vms: list[dict[str, Any]]  # by id
    offline_nodes: list[str]


def survey(cluster: Cluster, params: Params, warn: Callable[[str], None]) -> Surveyed:
    """`params` holds the options of vm_info."""
    for node in sorted(set(params["node"] or ()) - set(cluster.nodes)):
        cluster.require_node(node)
    listing = list_vms(cluster, params["node"])
    if not case_matters(cluster.api, *(params["tags"] or ()), *(tag for vm in listing.entries for tag in vm.tags)):
        listing, params = _with_lower_case_tags(listing, params)
    reader = _Reader(cluster, params)
    entries = _spread([entry for entry in listing.entries if passes(entry, params)])
    with ThreadPoolExecutor(CONNECTIONS) as threads:
        vms = sorted(filter(None, threads.map(reader.facts, entries)), key=lambda facts: int(facts["vmid"]))
    offline = sorted(listing.offline | reader.offline)
    for notice in (*_notices(listing, offline, params), *sorted(reader.unreadable_marks), *reader.agents.notices()):
        warn(notice)
    return Surveyed(vms, offline)


def _with_lower_case_tags(listing: Listing, params: Params) -> tuple[Listing, Params]:
    entries = [replace(entry, tags=tuple(split_tags(";".join(entry.tags)))) for entry in listing.entries]
    tags = params["tags"] and [tag.lower() for tag in params["tags"]]
    return replace(listing, entries=entries), {**params, "tags": tags}


class _Reader:
    def __init__(self, cluster: Cluster, params: Params) -> None:
        self._cluster = cluster
        self._params = params
        self.agents = Agents(cluster.api, cluster.nodes, params)
        self.offline: set[str] = set()
        self.unreadable_marks: list[str] = []

    def facts(self, entry: VmEntry, *, follow: bool = True) -> dict[str, Any] | None:
        """None for a VM that is gone, or that turns out not to pass the filters."""
        if entry.status == "unknown" or entry.node in self.offline:
            return self._if_wanted(unknown(entry), None)
        try:
            vm = self._read(entry)
        except Refused as refused:
            if is_node_down(refused):
                self.offline.add(entry.node)
                return self.facts(entry)
            # To a caller whose rights came with the VM, a VM that is gone is forbidden.
            if not refused.no_such_vm and refused.code != "permission_denied":
                raise
            moved = next((guest for guest in self._cluster.guests() if guest.vmid == entry.vmid), None)
            if moved and not follow:
                raise
            return self.facts(replace(entry, node=moved.node), follow=False) if moved else None
        return self._if_wanted(entry, vm)

    def _if_wanted(self, entry: VmEntry, vm: Vm | None) -> dict[str, Any] | None:
        owner = self._owner(vm) if vm else None
        if not passes(entry, self._params) or self._params["owner"] not in (None, owner):
            return None
        return facts_of(entry, vm, owner, self.agents.reach(vm) if vm else Reach())

    def _read(self, entry: VmEntry) -> Vm:
        """Unlike Lookup, this takes the state from the listing and never waits for a lock."""
        keys = self._cluster.api.get(path("nodes", entry.node, "qemu", entry.vmid, "pending"))
        return Vm(
            vmid=entry.vmid,
            node=entry.node,
            config={key["key"]: str(key.get("pending", key.get("value"))) for key in keys if not key.get("delete")},
            running=entry.status == "running",
            pending=tuple(sorted(key["key"] for key in keys if "pending" in key or key.get("delete"))),
        )

    def _owner(self, vm: Vm) -> str | None:
        try:
            return owner_of(vm)
        except Failure as failure:
            self.unreadable_marks.append(str(failure))
            return None


def _spread(entries: list[VmEntry]) -> list[VmEntry]:
    """Take the nodes in turn, so that the threads do not all queue for one node's agents."""
    by_node: dict[str, list[VmEntry]] = defaultdict(list)
    for entry in entries:
        by_node[entry.node].append(entry)
    return [entry for row in zip_longest(*by_node.values()) for entry in row if entry]


def _notices(listing: Listing, offline: list[str], params: Params) -> Iterator[str]:
    for node in offline:
        stranded = [entry for entry in listing.entries if entry.node == node]
        yield f"The node {node} is offline" + (f", so {some(stranded)} could not be read." if stranded else ".")
    if not listing.entries and params["node"] is None:
        yield "No VM is visible. If the cluster has some, grant VM.Audit on /vms to the user, and to its token too."
    for pool in sorted(set(params["pool"] or ()) - {entry.pool for entry in listing.entries}):
        yield f"No VM is seen in the pool {pool}. If it has some, grant Pool.Audit on /pool/{pool}."
