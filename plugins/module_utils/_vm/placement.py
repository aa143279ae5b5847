"""Picks the node of one VM."""

from __future__ import annotations

from .._core.options import Params
from .._core.properties import MIB
from .._pve.cluster import Cluster
from .._pve.guest.model import Vm
from .checks import owner_of_volume
from .creation import is_portable, rank_nodes
from .seed.model import local_snippets
from .settings import mebibytes


class Placement:
    def __init__(self, cluster: Cluster, params: Params) -> None:
        self._cluster = cluster
        self._params = params

    def node_for(self, vm: Vm | None, source: Vm | None, picked: str | None) -> str:
        """`picked` is the node that the fleet's plan has for it."""
        return str(self._params["node"] or (vm.node if vm else picked or self._choose_node(source)))

    def _choose_node(self, source: Vm | None) -> str:
        if source and (
            not is_portable(source, self._cluster.storages) or local_snippets(source, self._cluster.storages)
        ):
            return source.node
        params = self._params
        imports = (disk["import_from"] for disk in params["disks"] or () if disk["import_from"])
        for owner in filter(None, (owner_of_volume(self._cluster, volume) for volume in imports)):
            self._cluster.require_node(owner.node)
            return owner.node
        inherited = source.fields("memory").get("current", 512) if source else 2048
        memory = mebibytes("memory", params["memory"] or inherited) * MIB
        ranked = rank_nodes(params["name"], self._cluster.free_memory(), memory)
        storages = {params["storage"], *(disk["storage"] for disk in params["disks"] or ())}
        storages |= {drive.storage for drive in source.drives.values()} if source else set()
        bridges = {slot: nic.get("bridge") for slot, nic in source.nics.items()} if source else {}
        bridges |= {nic["slot"]: nic["bridge"] for nic in params["nics"] or () if nic["bridge"]}
        known = [storage for name, storage in self._cluster.storages.items() if name in storages]
        for node in ranked:
            if all(storage.serves(node) for storage in known) and self._has_bridges(node, set(bridges.values())):
                return node
        # No node fits, and the checks will say why.
        return source.node if source else ranked[0]

    def _has_bridges(self, node: str, bridges: set[str | None]) -> bool:
        return not any(bridges) or bridges <= {None, *self._cluster.bridges(node, bridges)}
