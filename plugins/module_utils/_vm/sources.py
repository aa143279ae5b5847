"""Finds what a VM is cloned from."""

from __future__ import annotations

from .._core.errors import Failure
from .._core.options import Params
from .._pve.cluster import Cluster
from .._pve.guest.lookup import Lookup, ambiguous, vm_path
from .._pve.guest.model import Vm
from .._pve.refusals import Refused, is_node_down
from .fitness import source_for
from .placement import Placement


class CloneSources:
    def __init__(self, cluster: Cluster, lookup: Lookup, params: Params) -> None:
        self._cluster = cluster
        self._lookup = lookup
        self._params = params

    def linkable(self, source: Vm | None) -> bool | None:
        """Only Proxmox knows, since it depends on each volume and its storage. None if it does not matter."""
        if source is None or not source.template or self._params["full_clone"] is not None or self._params["storage"]:
            return None
        api, question = self._cluster.api, f"linkable {source.vmid} {source.config.get('digest')}"
        answer = api.sharing.answer(question, lambda: api.get(vm_path(source, "feature"), feature="clone"))
        return bool(int(answer["hasFeature"]))

    def source(self, picked: str | None = None) -> Vm:
        """`picked` is the node that the fleet's plan has for the clone."""
        if node := self._params["node"]:
            found = self.candidates(node)
            return self._distinct([vm for vm in found if vm.node == node] or found, per_node=False)[0]
        found = self.usable(picked)
        if len(found) == 1:
            return found[0]
        return source_for(found, picked or Placement(self._cluster, self._params).for_new(found))

    def usable(self, node: str | None = None) -> list[Vm]:
        """The one source, or the templates of that name, each on a node of its own."""
        return self._distinct(self.candidates(node), per_node=True)

    def candidates(self, node: str | None = None) -> list[Vm]:
        """All that `clone` may mean. With `node`, those elsewhere may be left out if it has one."""
        wanted = self._params["clone"].strip()
        found = self._lookup.templates(f"templates {wanted}", lambda: self._search(wanted), node)
        # Clusters without shared storage often keep a template of the same name on every node.
        return [vm for vm in found if vm.template] or found

    def _distinct(self, found: list[Vm], *, per_node: bool) -> list[Vm]:
        if not found:
            raise self._no_template(self._params["clone"].strip())
        if len(found) > 1 and not (per_node and len({vm.node for vm in found if vm.template}) == len(found)):
            raise ambiguous(found, fix="Give the template's id in clone, or a node that has one of them.")
        return found

    def _search(self, wanted: str) -> list[Vm]:
        vm = self._lookup.by_id(int(wanted)) if wanted.isdecimal() else None
        if vm:
            return [vm]
        try:
            return self._lookup.by_name(wanted)
        except Refused as refused:
            # The other nodes' copies are there for this.
            if is_node_down(refused) and (copies := [vm for vm in self._lookup.within_reach(wanted) if vm.template]):
                return copies
            raise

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
