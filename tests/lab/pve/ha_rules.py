"""Where HA lets a resource run: by its group on 8, and by the rules on 9."""

from collections.abc import Iterator, Mapping

from .schema.formats import split_list
from .state import State
from .vm import Vm

Section = dict[str, str]


def members(rule: Section) -> set[str]:
    return set(split_list(rule["resources"]))


def priorities(section: Section) -> dict[str, int]:
    entries = (entry.partition(":") for entry in split_list(section["nodes"]))
    return {node: int(priority or 0) for node, _colon, priority in entries}


def _kind(rule: Section) -> str:
    return rule.get("affinity", "node")


def flaws(state: State, rules: Mapping[str, Section], name: str) -> list[str]:
    """Return why the manager would drop a rule. One that is disabled is not looked at."""
    rule = rules[name]
    others = [other for key, other in rules.items() if key != name and "disable" not in other]
    if "disable" in rule:
        return []
    return list(_of_node_rule(rule, others) if _kind(rule) == "node" else _of_resource_rule(state, rule, others))


def _of_node_rule(rule: Section, others: list[Section]) -> Iterator[str]:
    for other in others:
        common = sorted(members(rule) & members(other))
        if _kind(other) == "node":
            yield from (f"resource '{sid}' is already used in another node affinity rule" for sid in common)
        elif common and _is_ranked(rule):
            yield (
                "resources are in a resource affinity rule and cannot be in a node affinity rule with multiple "
                "priorities"
            )
        elif common and _kind(other) == "negative" and _is_crowded(other, [rule, *others]):
            yield "this rule would restrict these to less nodes than available to the resources"


def _of_resource_rule(state: State, rule: Section, others: list[Section]) -> Iterator[str]:
    if len(members(rule)) < 2:
        yield "rule is ineffective as there are less than two resources"
    if _kind(rule) == "negative" and len(members(rule)) > len(state.nodes):
        yield "rule defines more resources than available nodes"
    if _kind(rule) == "negative" and _is_crowded(rule, others):
        yield "two or more resources are restricted to less nodes than available to the resources"
    for other in others:
        common = members(rule) & members(other)
        if _kind(other) == "node" and common and _is_ranked(other):
            yield "resources are in node affinity rules with multiple priorities"
        elif _kind(other) not in ("node", _kind(rule)) and len(common) > 1:
            yield f"rule shares two or more resources with a {_kind(other)} resource affinity rule"


def _is_ranked(rule: Section) -> bool:
    return len(set(priorities(rule).values())) > 1


def _is_crowded(apart: Section, rules: list[Section]) -> bool:
    homes = [rule for rule in rules if _kind(rule) == "node" and members(rule) & members(apart)]
    housed = {sid for rule in homes for sid in members(rule)} & members(apart)
    return len({node for rule in homes for node in priorities(rule)}) < len(housed)


def _in_force(state: State, vm: Vm, kind: str) -> list[Section]:
    rules = state.ha_rules
    sound = (rule for name, rule in rules.items() if "disable" not in rule and not flaws(state, rules, name))
    return [rule for rule in sound if _kind(rule) == kind and vm.sid in members(rule)]


def related(state: State, vm: Vm, affinity: str) -> list[Vm]:
    """Return the managed VMs that a `positive` or `negative` rule ties to this one."""
    sids = {sid for rule in _in_force(state, vm, affinity) for sid in members(rule)} - {vm.sid}
    return [other for other in state.vms.values() if other.sid in sids and other.ha_managed]


def select_node(state: State, vm: Vm) -> str | None:
    """Return the node that the manager wants a started resource on, or None if no node will do."""
    resource = vm.ha or {}
    group = state.ha_groups.get(resource.get("group", ""))
    home = group or next(iter(_in_force(state, vm, "node")), None)
    is_strict = home is not None and "1" in (home.get("restricted"), home.get("strict"))
    ranks = ({} if is_strict else dict.fromkeys(state.nodes, -1)) | (priorities(home) if home else {})
    ranks = {node: rank for node, rank in ranks.items() if node not in state.offline | state.maintenance}
    taken = {other.node for other in related(state, vm, "negative")}
    fails_back = group.get("nofailback") != "1" if group else resource.get("failback") != "0"
    if not fails_back and vm.node in ranks.keys() - taken:
        return vm.node
    best = {node for node, rank in ranks.items() if rank == max(ranks.values())} - taken
    return vm.node if vm.node in best else min(best, key=lambda node: (_load(state, node), node), default=None)


def _load(state: State, node: str) -> int:
    return sum(vm.node == node and vm.ha_managed for vm in state.vms.values())


def purge(state: State, vm: Vm) -> None:
    """Take a resource out of every rule. Only a rule that it leaves empty goes, so one with a single member stays."""
    for name, rule in list(state.ha_rules.items()):
        rule["resources"] = ",".join(sorted(members(rule) - {vm.sid}))
        if not rule["resources"]:
            del state.ha_rules[name]
