"""Reads what a plan needs, and no more."""

from __future__ import annotations

import re
from dataclasses import replace

from .._core.options import Params
from .._pve.api import Api
from .._pve.cluster import Cluster
from .._pve.guest.cloud_record import CloudRecord
from .._pve.guest.lookup import Lookup, vm_path
from .._pve.guest.model import Vm
from .arrival.evidence import known_record
from .availability.found import FoundHa, find_ha
from .creation import with_defaults
from .finding import check_creatable
from .formats import new_slots
from .moving.checks import replication_targets
from .placement import Placement
from .plan import Situation
from .seed.files import SeedFiles
from .sources import CloneSources

_QCOW2_TPM = (9, 1)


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
        if vm and vm.node != node:
            self._cluster.require_node(node)
            vm = self._with_ha_state(vm)
        ha = find_ha(self._cluster, self._params, vm)
        may_fail_over = ha is not None and self._params["ha"] is not False
        wants_storages = vm is None or vm.node != node or may_fail_over or new_slots(self._params, vm)
        storages = self._cluster.storages if wants_storages else {}
        joins = bool(ha and self._params["ha"] and ha.resource is None)
        seed = self._seed_files.find(vm, node, joins_ha=joins)
        if seed or (self._params["cloud_init"] or {}).get("password") is not None:
            vm, source = (each and with_password(self._cluster.api, each) for each in (vm, source))
        origin = vm or source
        copies = self._seed_files.left_behind(origin, node) if origin and origin.node != node else []
        replicated = bool(vm and ha and may_fail_over and self._is_replicated(vm, ha))
        linkable = self.sources.linkable(source)
        return Situation(
            vm,
            node,
            planned or source,
            storages,
            seed,
            copies,
            linkable,
            ha,
            replicated,
            self._has_qcow2_tpm(vm, vm or planned or source),
            known_record(self._cluster.api, vm) if vm else CloudRecord(),
        )

    def _has_qcow2_tpm(self, vm: Vm | None, origin: Vm | None) -> bool:
        params = self._params if origin else with_defaults(self._params)
        if params["tpm"] is None or (vm and "tpmstate0" in vm.config):
            return False
        release = re.findall(r"\d+", str(self._cluster.api.get("version")["version"]))
        return tuple(map(int, release[:2])) >= _QCOW2_TPM

    def _with_ha_state(self, vm: Vm) -> Vm:
        """An answer of the guest agent stood in for the status, and says nothing of HA."""
        if vm.interfaces is None:
            return vm
        return replace(vm, ha_state=vm.with_status(self._cluster.api.get(vm_path(vm, "status", "current"))).ha_state)

    def _is_replicated(self, vm: Vm, ha: FoundHa) -> bool:
        """To every node that it may fail over to. A resource is taken to be, for the nodes that it has so far."""
        homes = (self._cluster.storages.get(drive.storage) for drive in vm.drives.values() if drive.holds_data)
        if not any(home and home.type == "zfspool" for home in homes):
            return False
        return not ha.gained or ha.gained <= {vm.node, *replication_targets(self._cluster, vm)}


def with_password(api: Api, vm: Vm) -> Vm:
    """The config masks the cloud-init password, but the generated user-data shows it."""
    if "cipassword" not in vm.config:
        return vm
    match = re.search(r"^password: (.*)$", api.get(vm_path(vm, "cloudinit", "dump"), type="user"), re.MULTILINE)
    return replace(vm, password=match[1] if match and match[1].strip("*") else None)
