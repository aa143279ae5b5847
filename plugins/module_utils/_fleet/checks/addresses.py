"""The addresses that the fleet's plans bring into use, against the guests that the cluster has."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from ..._pve.client import CONNECTIONS
from ..._pve.guest.knocking import refuse_twin
from ..._pve.guest.sight import sees_every_vm
from ..._pve.session import Session
from ..._vm.intents import Intent, announce
from ..._vm.neighbours import Neighbours, boots, taken_by
from ..examine import Examined
from .clashes import declared_addresses


def check_addresses(session: Session, fleet: Sequence[Examined]) -> None:
    """Adds to the failures of each VM."""
    cluster = session.cluster
    intents = {each.declared.label.lower(): _intent(each) for each in fleet}
    announce(cluster.api.sharing, intents)
    neighbours = Neighbours(cluster, intents)

    def check(found: Examined) -> None:
        params, before, plan = found.declared.params, found.before, found.plan
        if plan is None or plan.vm is None or not (taken := taken_by(params, before, plan)):
            return
        with found.noting():
            if found.is_new:
                neighbours.refuse_renamed(params, plan.vm, taken)
            if params["state"] != "stopped":
                found.warnings += neighbours.check(plan.vm, taken, boots=boots(params, before))
            if found.is_new and not sees_every_vm(cluster):
                refuse_twin(session.gateway, cluster.api.login.identity, plan.vm, neighbours.unexplained(taken))

    with ThreadPoolExecutor(CONNECTIONS) as threads:
        list(threads.map(check, (each for each in fleet if each.plan and each.plan.steps)))


def _intent(found: Examined) -> Intent:
    params = found.declared.params
    return Intent(found.before.vmid if found.before else None, params["state"], declared_addresses(params))
