"""Reads what a plan needs, and no more."""

from __future__ import annotations

import re
from dataclasses import replace

from .._core.options import Params
from .._pve.api import Api
from .._pve.cluster import Cluster
from .._pve.guest.lookup import Lookup, vm_path
from .._pve.guest.model import Vm
from .finding import check_creatable
from .placement import Placement
from .plan import Situation
from .seed.files import SeedFiles
from .sources import CloneSources


class Survey:
    def __init__(self, cluster: Cluster, lookup: Lookup, seed_files: SeedFiles, params: Params) -> None:
        self._cluster = cluster
        self._seed_files = seed_files
        self._params = params
        self.sources = CloneSources(cluster, lookup, params)

    def situation(self, vm: Vm | None, planned: Vm | None = None, *, node: str | None = None) -> Situation:
        """For a new VM, `planned` is its source as that will be by then, and `node` has been picked for it."""
        if vm is None:
            check_creatable(self._cluster, self._params)
        if self._params["node"] and (vm is None or vm.node != self._params["node"]):
            self._cluster.require_node(self._params["node"])
        source = self.sources.source(node) if vm is None and self._params["clone"] and not planned else None
        node = Placement(self._cluster, self._params).node_for(vm, planned or source, node)
        storages = self._cluster.storages if vm is None else {}
        seed = self._seed_files.find(vm, node)
        if seed or (self._params["cloud_init"] or {}).get("password") is not None:
            vm, source = (each and with_password(self._cluster.api, each) for each in (vm, source))
        origin = vm or source
        copies = self._seed_files.left_behind(origin, node) if origin and origin.node != node else []
        return Situation(vm, node, planned or source, storages, seed, copies, self.sources.linkable(source))


def with_password(api: Api, vm: Vm) -> Vm:
    """The config masks the cloud-init password, but the generated user-data shows it."""
    if "cipassword" not in vm.config:
        return vm
    match = re.search(r"^password: (.*)$", api.get(vm_path(vm, "cloudinit", "dump"), type="user"), re.MULTILINE)
    return replace(vm, password=match[1] if match and match[1].strip("*") else None)
