"""Every VM with its live name and state, from one request per node."""

from __future__ import annotations

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from .._core.errors import Failure
from .._pve.client import CONNECTIONS
from .._pve.cluster import Cluster
from .._pve.guest.model import Vm
from .._pve.guest.values import split_tags
from .._pve.refusals import is_node_down
from .model import VmEntry

_TRIES = 3


@dataclass(frozen=True)
class Listing:
    entries: list[VmEntry]  # by id
    offline: frozenset[str]


def list_vms(cluster: Cluster, only_nodes: Collection[str] | None) -> Listing:
    """The cluster's listing lags, so it gives only the pools, and the VMs of nodes that cannot speak for themselves."""
    nodes = [node for node in cluster.nodes if only_nodes is None or node in only_nodes]
    offline = {node for node in nodes if not cluster.is_online(node)}
    for _try in range(_TRIES):
        resources = [each for each in cluster.api.get("cluster/resources", type="vm") if each["type"] == "qemu"]
        known = {int(each["vmid"]): _parse(each, each["node"]) for each in resources if each["node"] in nodes}
        live: dict[int, VmEntry] = {}
        asked = sorted(set(nodes) - offline)
        # Side by side, since a QEMU that hangs holds up its node's answer for 3 s.
        with ThreadPoolExecutor(CONNECTIONS) as threads:
            for node, here in zip(asked, threads.map(partial(_vms_on, cluster), asked), strict=True):
                if here is None:
                    offline.add(node)
                live.update((entry.vmid, entry) for entry in here or ())
        # A VM that migrates between two of these requests is in neither answer.
        if all(entry.vmid in live or entry.node in offline for entry in known.values()):
            break
    stranded = {vmid: unknown(entry) for vmid, entry in known.items() if entry.node in offline}
    pools = {int(each["vmid"]): each.get("pool") for each in resources}
    entries = [replace(entry, pool=pools.get(vmid)) for vmid, entry in sorted({**stranded, **live}.items())]
    return Listing(entries, frozenset(offline))


def unknown(entry: VmEntry) -> VmEntry:
    return replace(entry, status="unknown", uptime=0)


def _vms_on(cluster: Cluster, node: str) -> list[VmEntry] | None:
    """None for a node that has gone down without the cluster noticing yet. Only `full` asks QEMU for its state."""
    try:
        return [_parse(each, node) for each in cluster.listing_of(node, full=1)]
    except Failure as failure:
        if is_node_down(failure):
            return None
        raise


def _parse(listed: dict[str, Any], node: str) -> VmEntry:
    vmid, name = int(listed["vmid"]), listed.get("name")
    return VmEntry(
        vmid=vmid,
        node=node,
        name=None if name in (None, f"VM {vmid}") else str(name),
        status=Vm(vmid, node, {}).with_status(listed).status,
        template=bool(int(listed.get("template") or 0)),
        tags=tuple(split_tags(str(listed.get("tags", "")), keep_case=True)),
        pool=None,
        lock=listed.get("lock"),
        uptime=int(listed.get("uptime") or 0),
    )
