"""Reads what a plan needs, and no more."""

from __future__ import annotations

import re
from dataclasses import replace

from .._core.errors import Failure
from .._core.options import Params
from .._core.properties import MIB
from .._pve.api import Api
from .._pve.cluster import Cluster
from .._pve.guest.lookup import Lookup, ambiguous, vm_path
from .._pve.guest.model import Vm
from .checks import owner_of_volume
from .creation import is_portable, rank_nodes
from .finding import check_creatable
from .plan import Situation
from .seed.files import SeedFiles
from .seed.model import local_snippets
from .settings import mebibytes


class Survey:
    def __init__(self, cluster: Cluster, lookup: Lookup, seed_files: SeedFiles, params: Params) -> None:
        self._cluster = cluster
        self._lookup = lookup
        self._seed_files = seed_files
        self._params = params

    def situation(self, vm: Vm | None, planned: Vm | None = None, *, node: str | None = None) -> Situation:
        """For a new VM, `planned` is its source as that will be by then, and `node` has been picked for it."""
        if vm is None:
            check_creatable(self._cluster, self._params)
        if self._params["node"] and (vm is None or vm.node != self._params["node"]):
            self._cluster.require_node(self._params["node"])
        source = self.source() if vm is None and self._params["clone"] and not planned else None
        node = self._params["node"] or (vm.node if vm else node or self.choose_node(planned or source))
        storages = self._cluster.storages if vm is None else {}
        seed = self._seed_files.find(vm, node)
        if seed or (self._params["cloud_init"] or {}).get("password") is not None:
            vm, source = (each and with_password(self._cluster.api, each) for each in (vm, source))
        origin = vm or source
        copies = self._seed_files.left_behind(origin, node) if origin and origin.node != node else []
        return Situation(vm, node, planned or source, storages, seed, copies, self.linkable(source))

    def linkable(self, source: Vm | None) -> bool | None:
        """Only Proxmox knows, since it depends on each volume and its storage. None if it does not matter."""
        if source is None or not source.template or self._params["full_clone"] is not None or self._params["storage"]:
            return None
        api, question = self._cluster.api, f"linkable {source.vmid} {source.config.get('digest')}"
        answer = api.sharing.answer(question, lambda: api.get(vm_path(source, "feature"), feature="clone"))
        return bool(int(answer["hasFeature"]))

    def source(self) -> Vm:
        wanted = self._params["clone"].strip()
        found = self._lookup.templates(f"templates {wanted}", lambda: self._search(wanted), self._params["node"])
        # Clusters without shared storage often keep a template of the same name on every node.
        found = [vm for vm in found if vm.template] or found
        found = [vm for vm in found if vm.node == self._params["node"]] or found
        if len(found) > 1:
            raise ambiguous(found, fix="Give the template's id in clone, or a node that has one of them.")
        if not found:
            raise self._no_template(wanted)
        return found[0]

    def _search(self, wanted: str) -> list[Vm]:
        vm = self._lookup.by_id(int(wanted)) if wanted.isdecimal() else None
        return [vm] if vm else self._lookup.by_name(wanted)

    def _no_template(self, wanted: str) -> Failure:
        listing = self._cluster.api.get("cluster/resources", type="vm")
        names = sorted({entry["name"] for entry in listing if int(entry.get("template", 0)) and "name" in entry})
        identity = self._cluster.api.login.identity
        return Failure(
            "template_not_found",
            f"There is no template {wanted} that {identity} can see.",
            fix=f"Clone one of {', '.join(names)}, or create it."
            if names
            else f"Create it, or give {identity} VM.Audit on it.",
            about=("clone",),
        )

    def choose_node(self, source: Vm | None) -> str:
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


def with_password(api: Api, vm: Vm) -> Vm:
    """The config masks the cloud-init password, but the generated user-data shows it."""
    if "cipassword" not in vm.config:
        return vm
    match = re.search(r"^password: (.*)$", api.get(vm_path(vm, "cloudinit", "dump"), type="user"), re.MULTILINE)
    return replace(vm, password=match[1] if match and match[1].strip("*") else None)
