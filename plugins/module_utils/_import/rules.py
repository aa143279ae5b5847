"""Reads our HA rules back into the variables that they were made from. The planner has the last word on each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._pve.api import Api
from .._pve.guest.mark import owner_of
from .._pve.guest.model import Vm
from .._pve.ha import HaResource, HaRule, has_rules, read_resources, read_rules, sid_of
from .._pve.refusals import Refused
from .._vm.availability.found import FoundHa
from .._vm.availability.names import claimed_by, purpose_of, spread_named, wanted_rules
from .._vm.availability.plan import plan_joining, plan_leaving
from .._vm.placement import may_stay

KEEP = "provision_keep_ha_rules"


@dataclass(frozen=True)
class _HaConfig:
    resources: Sequence[HaResource]
    rules: Sequence[HaRule]
    has_rules: bool


def rule_variables(api: Api, owner: str, vms: Sequence[Vm]) -> dict[int | None, dict[str, Any]]:
    """By id. Where no values would leave a VM and its rules as they are, its host is told to keep the rules."""
    managed = [vm for vm in vms if vm.ha_state]
    if not managed:
        return {}
    try:
        config = _HaConfig(read_resources(api), read_rules(api), has_rules(api))
    except Refused as refused:
        if refused.code != "permission_denied":
            raise
        return {vm.vmid: {KEEP: True} for vm in managed if owner_of(vm)}
    found = {vm.vmid: _variables(vm, owner, config) for vm in managed}
    seats = {vm.vmid: (spread, vm.node) for vm in managed if (spread := found[vm.vmid].get("provision_spread"))}
    crowds = Counter(seats.values())
    # Placement would move one of two members that share a node.
    return found | {vmid: {KEEP: True} for vmid, seat in seats.items() if crowds[seat] > 1}


def _variables(vm: Vm, owner: str, config: _HaConfig) -> dict[str, Any]:
    resource = next((each for each in config.resources if each.sid == sid_of(vm.vmid)), None)
    if resource is None:
        return {}
    rules = tuple(rule for rule in config.rules if resource.sid in rule.members)
    comments = {rule.name: rule.comment for rule in rules}
    claim = min((name for name in claimed_by(resource) if purpose_of(name) == "spread"), default=None)
    values = {
        "spread": claim and spread_named(claim, comments.get(claim, ""), owner),
        "nodes": next((sorted(rule.nodes) for rule in rules if purpose_of(rule.name) == "nodes"), None),
    }
    params = {**values, "owner": owner, "ha": True, "node": None, "state": "present"}
    wanted = wanted_rules(params, has_rules=config.has_rules)
    company = any(claim in claimed_by(each) for each in config.resources if each is not resource)
    found = FoundHa(resource, (), rules, wanted, config.has_rules, company)
    if not may_stay(params, vm.node) or any(_steps(params, found, vm)):
        return {KEEP: True}
    return {f"provision_{name}": value for name, value in values.items() if value}


def _steps(params: dict[str, Any], found: FoundHa, vm: Vm) -> list[object]:
    return [*plan_leaving(params, found, vm, powers=False), *plan_joining(params, found, vm, is_new=False)]
