"""Picks the node of one VM, without knowing what other forks are about to pick."""

from __future__ import annotations

from collections.abc import Sequence

from .._core.errors import Failure, invalid_option
from .._core.options import Params
from .._pve.capacity import committed_memory
from .._pve.cluster import Cluster
from .._pve.guest.model import Vm
from .creation import rank_nodes
from .fitness import Fitness, Prospects, no_node_fits
from .footprint import memory_of

_UNKNOWN_SIZE = 1 << 44


class Placement:
    def __init__(self, cluster: Cluster, params: Params) -> None:
        self._cluster = cluster
        self._params = params

    def node_for(self, vm: Vm | None, source: Vm | None, picked: str | None) -> str:
        """`picked` is the node that the fleet's plan has for it."""
        params = self._params
        check_nodes(self._cluster, params)
        if vm is None and params["node"] and params["node"] in self._cluster.in_maintenance:
            self._cluster.api.warn(f"{params['node']} is in maintenance. {params['name']} goes there, as node says.")
        if node := params["node"] or picked:
            return str(node)
        if vm is None:
            return self.for_new([source] if source else [])
        return vm.node if may_stay(params, vm.node) else self._best(Fitness(self._cluster).of_existing(params, vm))

    def for_new(self, sources: Sequence[Vm]) -> str:
        return self._best(Fitness(self._cluster).of_new(self._params, sources))

    def _best(self, prospects: Prospects) -> str:
        if not prospects.nodes:
            raise no_node_fits(prospects)
        ranked = by_lot(self._cluster, self._params, prospects)
        return min(ranked, key=lambda node: node in prospects.awkward)


def by_lot(cluster: Cluster, params: Params, prospects: Prospects) -> list[str]:
    """The nodes that fit, best first."""
    committed, sizes = committed_memory(cluster), node_sizes(cluster)
    free = {node: sizes[node] - committed[node] for node in prospects.nodes}
    return rank_nodes(str(params["name"] or params["vmid"]), free, memory_of(params, prospects.final))


def node_sizes(cluster: Cluster) -> dict[str, int]:
    """Bytes of memory. A node whose figure is hidden counts as average. If all are, each counts as ample."""
    known = {node: size for node in cluster.nodes if (size := cluster.memory_of(node))}
    usual = sum(known.values()) // len(known) if known else _UNKNOWN_SIZE
    return {node: known.get(node, usual) for node in cluster.nodes}


def may_stay(params: Params, node: str) -> bool:
    return node in (params.get("nodes") or [node])


def check_nodes(cluster: Cluster, params: Params) -> None:
    listed = params.get("nodes")
    if listed is None:
        return
    if not listed or not all(listed):
        fix = "Name the nodes that the VM may be on. For any node, leave it out or set it to null."
        raise invalid_option("provision_nodes is empty, or has an empty entry.", fix=fix)
    if unknown := [node for node in listed if node not in cluster.nodes]:
        cause = f"provision_nodes has {', '.join(unknown)}, and the cluster has no such node."
        raise Failure("node_not_found", cause, fix=f"Use some of: {', '.join(cluster.nodes)}.")
    if params["node"] and params["node"] not in listed:
        raise invalid_option(
            f"node is {params['node']}, which is not in provision_nodes ({', '.join(listed)}).",
            fix="Leave node out, or add it to provision_nodes.",
            about=("node",),
        )
