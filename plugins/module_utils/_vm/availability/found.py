"""Reads what HA has about one VM. Each request is for a list, so a fleet's plan makes it once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..._core.options import Params
from ..._pve.cluster import Cluster
from ..._pve.guest.model import Vm
from ..._pve.ha import HaResource, HaRule, commented_with, has_rules, listed_resource, read_resource, read_rules, sid_of
from ..._pve.refusals import Refused
from ..roster import is_for_a_host
from .names import CONVERTED, OwnRule, purpose_of, spread_rule, wanted_rules


@dataclass(frozen=True)
class FoundHa:
    resource: HaResource | None
    nodes: tuple[str, ...]  # those that the VM may run on
    rules: tuple[HaRule, ...] = ()  # that it is in
    wanted: tuple[OwnRule, ...] = ()
    has_rules: bool = False  # rather than groups
    has_company: bool = False  # whether another resource is in its spread group
    is_readable: bool = True  # if not, only whether it is a resource is known

    @property
    def own_home(self) -> HaRule | None:
        """Our rule about nodes that confines it now."""
        homes = (rule for rule in self.rules if rule.kind == "nodes" and rule.strict and not rule.disabled)
        return next((rule for rule in homes if purpose_of(rule.name)), None)

    @property
    def gained(self) -> set[str]:
        """The nodes that it may run on, and that HA could not have started it on so far."""
        if self.resource is None:
            return set(self.nodes)
        return set(self.nodes) - self.own_home.nodes.keys() if self.own_home else set()

    @property
    def foreign_home(self) -> HaRule | None:
        """A resource can be in only one rule about nodes, so someone else's takes the place of ours."""
        homes = (rule for rule in self.rules if rule.kind == "nodes" and not rule.disabled)
        return next((rule for rule in homes if not purpose_of(rule.name)), None)


def find_ha(cluster: Cluster, params: Params, vm: Vm | None) -> FoundHa | None:
    """Where `ha` is left out, it is None and nothing is asked, unless a host's VM may have rules to leave."""
    if params["ha"] is None and not (vm and speaks_for_rules(params) and is_managed(cluster, vm)):
        return None
    api, nodes = cluster.api, tuple(sorted(set(params.get("nodes") or cluster.nodes)))
    try:
        resource = read_resource(api, vm.vmid) if vm else None
    except Refused as refused:
        if refused.code != "permission_denied":
            raise
        return FoundHa(listed_resource(api, vm.vmid if vm else None), nodes, is_readable=False)
    if params["ha"] and not speaks_for_rules(params):
        return FoundHa(resource, nodes)
    rules = tuple(rule for rule in read_rules(api) if resource.sid in rule.members) if resource else ()
    wanted = wanted_rules(params, has_rules=has_rules(api)) if params["ha"] is not False else ()
    if params["ha"] is None and not any(each.nodes and _is_among(each, rules) for each in wanted):
        nodes = tuple(cluster.nodes)  # It joins no rule that would confine it.
    spreads = (rule for rule in wanted if not rule.nodes)
    company = resource is not None and any(commented_with(api, rule.name) - {resource.sid} for rule in spreads)
    return FoundHa(resource, nodes, rules, wanted, has_rules(api), company)


def speaks_for_rules(params: Params) -> bool:
    """Only a host's whole declaration does. A task of the vm module, a restart and a rebuild know of no spread."""
    is_whole = is_for_a_host(params) if params["ha"] is None else "spread" in params
    return is_whole and not params.get("keep_ha_rules")


def is_managed(cluster: Cluster, vm: Vm) -> bool:
    """The status says nothing of a VM that HA ignores, and was not read if the guest agent stood in for it."""
    return bool(vm.ha_state) or any(each.in_ha and each.vmid == vm.vmid for each in cluster.hints())


def _is_among(wanted: OwnRule, rules: Sequence[HaRule]) -> bool:
    return any(rule.name.removeprefix(CONVERTED) == wanted.name for rule in rules)


def seats_taken(cluster: Cluster, params: Params) -> dict[int, str]:
    """By id, the node of each member of the spread's rule, whether the inventory still has it or not."""
    api = cluster.api
    if not (params["ha"] and params.get("spread") and has_rules(api)):
        return {}
    try:
        members = commented_with(api, spread_rule(params).name)
    except Refused as refused:
        if refused.code != "permission_denied":
            raise
        return {}
    return {guest.vmid: guest.node for guest in cluster.guests() if sid_of(guest.vmid) in members} if members else {}


def ha_hazards(cluster: Cluster, params: Params, vm: Vm) -> Iterator[str]:
    """Where `ha: true` holds, and HA does less than the declaration says."""
    found = find_ha(cluster, params, vm) if params["ha"] and vm.vmid else None
    if found is None or found.resource is None:
        return
    if found.resource.state == "ignored":
        yield (
            f"HA is set to ignore {vm}, so it would not fail over. To end that: ha-manager set vm:{vm.vmid} --state"
            f" {'started' if vm.running else 'stopped'}"
        )
    if not found.is_readable and (params.get("spread") or params.get("nodes")):
        yield f"HA's rules for {vm} were not looked at, since {cluster.api.login.identity} lacks Sys.Audit on /."
    home = found.foreign_home
    if home and params.get("nodes") and not (home.strict and home.nodes.keys() <= set(found.nodes)):
        yield f"HA goes by {home.name} for {vm}, which lets it run on nodes that are not among its provision_nodes."
    for rule in found.rules:
        if purpose_of(rule.name) and (rule.disabled or (rule.dropped and len(rule.members) > 1)):
            why = "is disabled" if rule.disabled else "contradicts another, as ha-manager rules config shows"
            yield f"The HA rule {rule.name} of {vm} has no effect: it {why}."
