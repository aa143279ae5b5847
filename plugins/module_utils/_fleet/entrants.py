"""A VM as placement takes it, and what placement says of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from .._core.errors import Failure
from .._core.options import Params
from .._pve.cluster import Cluster
from .._pve.guest.model import Vm
from .._vm.managed import ManagedVm
from .._vm.placement import check_nodes, may_stay
from .._vm.plan import check_owner


@dataclass(frozen=True)
class Entrant:
    params: Params = field(repr=False)
    vm: Vm | None  # None for a new one
    sources: Callable[[], Sequence[Vm]] = tuple  # what a new one may be cloned from
    refusal: Callable[[str], Failure | None] = lambda _node: None  # why one that exists cannot migrate to a node

    @property
    def label(self) -> str:
        return str(self.params["name"] or (self.vm and self.vm.name) or self.params["vmid"])

    @property
    def spread(self) -> str | None:
        """Two owners' spreads of one name are two spreads."""
        return f"{self.params['spread']} {self.params['owner']}" if self.params.get("spread") else None

    @property
    def needs_a_node(self) -> bool:
        """Whatever the other VMs do."""
        if self.vm is None:
            return True
        return self.params["node"] not in (None, self.vm.node) or not may_stay(self.params, self.vm.node)


@dataclass(frozen=True)
class Pick:
    node: str | None = None  # None if there was nothing to decide, or no node fits
    failure: Failure | None = None


def entrant_of(cluster: Cluster, vm: ManagedVm) -> Entrant:
    """Raises what would keep the VM from being planned on any node."""
    params = vm.params
    if vm.before:
        check_owner(params, vm.before)
    check_nodes(cluster, params)
    if params["node"] and params["node"] not in cluster.nodes:
        cluster.require_node(params["node"])

    def sources() -> list[Vm]:
        # The VM's own plan says what is wrong with its source.
        with suppress(Failure):
            return vm.survey.sources.usable() if params["clone"] else []
        return []

    def refusal(node: str) -> Failure | None:
        try:
            vm.check(vm.plan(vm.survey.situation(vm.before, node=node)))
        except Failure as failure:
            return failure if failure.code == "migration_blocked" else None
        return None

    return Entrant(params, vm.before, sources, refusal)
