"""Plans a host's VM for the node that the fleet's plan has picked and checked."""

from __future__ import annotations

from .._pve.session import Session
from .._vm.finding import refuse_unbootable
from .._vm.managed import ManagedVm
from .._vm.plan import VmPlan


def plan_as_placed(session: Session, vm: ManagedVm) -> VmPlan:
    if not vm.is_new:
        return vm.plan()
    refuse_unbootable(session.cluster, vm.params)
    planned = vm.params["planned"]
    return vm.plan(vm.survey.situation(None, node=planned["node"] if planned and planned["placed"] else None))
