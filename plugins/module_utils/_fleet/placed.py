"""Plans a host's VM for the node that the fleet's plan has picked and checked, or else picks one with its spread."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from .._core.errors import Failure
from .._pve.session import Session
from .._vm.finding import refuse_unbootable
from .._vm.host_options import SpreadMember
from .._vm.managed import ManagedVm
from .._vm.plan import VmPlan
from .entrants import Entrant, entrant_of
from .placing import Placer
from .plan import PlannedVm
from .spreads import is_at_rest, read_member, unseen_members


def plan_as_placed(session: Session, vm: ManagedVm) -> VmPlan:
    if vm.params["state"] == "absent":
        return vm.plan()
    if vm.is_new:
        refuse_unbootable(session.cluster, vm.params)
    planned: PlannedVm | None = vm.params.get("planned")
    entrant, at = entrant_of(session.cluster, vm), vm.before.node if vm.before else None
    if planned and planned["planned"] and (vm.before or planned["action"] == "create"):
        # A VM that another run has made since stays where that put it.
        is_picked = planned["placed"] and vm.is_new == (planned["action"] == "create")
        node = planned["node"] if is_picked else at
        if is_picked and vm.is_new and node and not vm.params["node"] and not session.cluster.answers(node):
            node = _among_its_spread(session, entrant)
    else:
        node = _among_its_spread(session, entrant)
    if node and node != at and not vm.params["node"]:
        _refuse_closed(session, entrant, node)
    if vm.is_new and (warning := unseen_members(vm.params)):
        session.warn(warning)
    return vm.plan(vm.survey.situation(vm.before, node=node))


def _refuse_closed(session: Session, entrant: Entrant, node: str) -> None:
    session.cluster.require_node(node)
    if node in session.cluster.in_maintenance:
        cause = f"{node} has gone into maintenance since it was picked for {entrant.label}. Nothing was done to it."
        raise Failure("plan_outdated", cause, fix="Run again, and it gets another node.")


def _among_its_spread(session: Session, own: Entrant) -> str | None:
    """The first fork of a task places the whole spread. A fork that cannot share that works out the same."""
    members: list[SpreadMember] = own.params.get("spread_members") or []
    if is_at_rest(session.cluster, [own]) or not (members or own.vm):
        return None
    work_out = partial(_seats, session, own, members)
    seats: Mapping[str, Mapping[str, Any]] = {}
    if members:
        names = " ".join(sorted([own.label, *own.params["spread_peers"]]))
        seats = session.cluster.api.sharing.answer(f"spread {members[0]['group']}", work_out, as_long_as=names)
    seats = seats if own.label in seats else work_out()
    if failure := seats[own.label]["failure"]:
        raise Failure.from_result(failure)
    node: str = seats[own.label]["node"]
    for name in (name for name, seat in seats.items() if seat["at"] == node and name != own.label):
        session.warn(f"{own.label} shares {node} with {name} of its spread, until the task of {name} has moved that.")
    return node


def _seats(session: Session, own: Entrant, members: list[SpreadMember]) -> Mapping[str, Mapping[str, Any]]:
    """By name. A member that this run does not provision, or cannot read, counts where it is."""
    entrants, outside = [own], []
    for member in members:
        with suppress(Failure):
            if member["in_run"]:
                entrants.append(entrant_of(session.cluster, read_member(session, member, own.params["timeout"])))
                continue
        outside.append(member)
    entrants.sort(key=lambda each: each.label)
    entrants = [replace(each, params={**each.params, "spread_members": outside}) for each in entrants]
    picks = Placer(session, by_load=False).place(entrants)
    return {
        each.label: {
            "at": each.vm and each.vm.node,
            "node": pick.node or (each.vm and each.vm.node),
            "failure": pick.failure and pick.failure.as_result(),
        }
        for each, pick in zip(entrants, picks, strict=True)
    }
