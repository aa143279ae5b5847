"""Where the members of a spread are that a plan does not have, and why a spread cannot be met."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from .._core.errors import Failure
from .._core.options import Params
from .._pve.cluster import Cluster, Listed, same_name
from .._pve.session import Session
from .._vm.fitness import Prospects
from .._vm.host_options import SpreadMember
from .._vm.managed import ManagedVm
from .._vm.placement import may_stay
from .._vm.plan import check_owner
from .._vm.validation import parse_options
from .entrants import Entrant

_FIX = (
    "Make another node fit, or take a host out of provision_spread. To let them share a node for now, add "
    "spread_unmet to preflight_ignore."
)


def is_at_rest(cluster: Cluster, entrants: Sequence[Entrant]) -> bool:
    """Whether the listing alone shows that a spread is met, so that no other member has to be read."""
    vms = [each.vm for each in entrants if each.vm and not each.needs_a_node]
    nodes = [vm.node for vm in vms]
    members: list[SpreadMember] = entrants[0].params.get("spread_members") or []
    if len(vms) < len(entrants) or not members:
        return len(set(nodes)) == len(entrants)
    known = {vm.vmid for vm in vms}
    guests = [guest for guest in cluster.hints() or cluster.guests() if guest.vmid not in known]
    for member in members:
        options = member["options"]
        places = [member["node"]] if member["node"] else [guest.node for guest in _listed_as(options, guests)]
        will_stay = len(places) == 1 and options.get("node") in (None, places[0]) and may_stay(options, places[0])
        if member["in_run"] and not will_stay:
            return False
        nodes += places
    # The listing has a new VM's name only after some seconds.
    return len(set(nodes)) == len(nodes) and not any(guest.name is None and guest.node in nodes for guest in guests)


def nodes_taken(session: Session, entrant: Entrant) -> dict[str, str]:
    """By node, the name of a member that the entrant's options name."""
    members: list[SpreadMember] = entrant.params.get("spread_members") or []
    return {
        node: str(member["options"].get("name") or member["host"])
        for member in members
        for node in _nodes_of(session, member, entrant.params["timeout"])
    }


def read_member(session: Session, member: SpreadMember, timeout: float) -> ManagedVm:
    params, failures = parse_options(member["options"])
    if params is None:
        raise failures[0]
    return ManagedVm(session, {**params, "timeout": timeout})


def _nodes_of(session: Session, member: SpreadMember, timeout: float) -> Iterator[str]:
    """One that cannot be read, as under a lock, is where the listing has its name."""
    if member["node"]:
        yield member["node"]
        return
    try:
        vm = read_member(session, member, timeout)
    except Failure:
        yield from (guest.node for guest in _listed_as(member["options"], session.cluster.guests()))
        return
    # Another owner's VM of that name is no member.
    with suppress(Failure):
        if vm.before:
            check_owner(vm.params, vm.before)
            yield vm.before.node


def _listed_as(options: Params, guests: Sequence[Listed]) -> list[Listed]:
    if options.get("vmid"):
        return [guest for guest in guests if str(guest.vmid) == str(options["vmid"])]
    names = [str(options[key]) for key in ("name", "renamed_from") if options.get(key)]
    return [guest for guest in guests if not guest.container and any(same_name(guest.name, name) for name in names)]


def spread_unmet(short: Sequence[tuple[Entrant, Prospects]]) -> Failure:
    """`short` has the members that can take fewer nodes than there are of them."""
    names = [entrant.label for entrant, _prospects in short]
    fitting = sorted({node for _entrant, prospects in short for node in prospects.nodes})
    reasons: dict[str, list[str]] = {}
    for entrant, prospects in short:
        for node in prospects.unfit.keys() - fitting:
            reasons.setdefault(f"{node} {prospects.unfit[node]}", []).append(entrant.label)
    why = [text if whose == names else f"for {', '.join(whose)}, {text}" for text, whose in sorted(reasons.items())]
    need = f"{names[0]} needs a node of its own" if len(names) == 1 else f"{', '.join(names)} each need a node"
    have = f"only {', '.join(fitting)} fit{'s' * (len(fitting) == 1)}" if fitting else "none is left"
    return Failure(
        "spread_unmet",
        f"The spread {short[0][0].params['spread']} cannot be met: {need}, and {have}. "
        + (f"Of the others: {'; '.join(why)}." if why else "The cluster has no other."),
        fix=" ".join([*dict.fromkeys(fix for _entrant, prospects in short for fix in prospects.fixes), _FIX]),
    )


def unseen_members(params: Params) -> str | None:
    """A warning for a new VM whose spread may have members that this run does not know of."""
    if not params.get("spread") or params.get("spread_peers") is None:
        return None
    start = f"{params['name']} is kept apart only from the hosts with the spread {params['spread']} that this run has"
    if params.get("may_be_sliced"):
        return f"{start}. If this job is a slice, it lacks some: run up once more without slices."
    return None if params["spread_peers"] else f"{start} in its inventory, and there is no other."
