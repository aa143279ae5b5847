"""Which HA steps go around a VM's other steps. Pure.

A VM leaves HA and its rules first, so that they hold up no stop and undo no migration. It joins them last, when it is
where it belongs and has the power state that HA is to keep.
"""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.errors import invalid_option
from ..._core.options import Params
from ..._pve.guest.model import Vm
from ..placement import may_stay
from .found import FoundHa, speaks_for_rules
from .names import CONVERTED, OwnRule, claimed_by, purpose_of
from .steps import AddToHa, HaStep, JoinHaRule, LeaveHaRule, RemoveFromHa, SetHaState


def plan_leaving(params: Params, found: FoundHa | None, vm: Vm, *, powers: bool) -> Iterator[HaStep]:
    """`powers` says that the plan starts or stops the VM, which sets HA's wanted state too."""
    if found is None or found.resource is None:
        return
    if params["ha"] is False or speaks_for_rules(params):
        held = claimed_by(found.resource) | {rule.name for rule in found.rules if purpose_of(rule.name)}
        kept = {prefix + rule.name for rule in _wanted(found) for prefix in ("", CONVERTED)}
        yield from map(LeaveHaRule, sorted(held - kept))
    before, state = found.resource.state, params["state"]
    if params["ha"] is False:
        yield RemoveFromHa(before)
    elif params["ha"] and found.is_readable and not powers and vm.ha_state != "error" and _would_undo(before, state):
        yield SetHaState(before, state)


def while_stranded(leaving: list[HaStep], params: Params, final: Vm) -> list[HaStep]:
    """A VM that cannot get to its provision_nodes cannot join their rule, so it stays in the one that it has."""
    if may_stay(params, final.node):
        return leaving
    return [step for step in leaving if not (isinstance(step, LeaveHaRule) and purpose_of(step.name) == "nodes")]


def plan_joining(params: Params, found: FoundHa | None, final: Vm, *, is_new: bool) -> Iterator[HaStep]:
    if found is None or not params["ha"]:
        return
    if found.resource is None:
        if final.template:
            raise invalid_option(f"{final} is a template, which HA cannot run.", fix="Leave ha out.", about=("ha",))
        yield AddToHa(final, tuple(node for node in found.nodes if node != final.node))
    for rule in _wanted(found):
        if _is_in(rule, found):
            continue
        if rule.nodes and final.node not in rule.nodes:
            if not params["node"]:
                continue  # Placement could not move it, and says why.
            cause = f"{final} is to be on {final.node}, and HA is to keep it on {rule.label}."
            raise invalid_option(cause, fix="Make node one of provision_nodes, or leave it out.", about=("node",))
        yield JoinHaRule(rule, None if is_new else final.vmid)


def _would_undo(wanted: str, state: str) -> bool:
    """Whether HA is about to change the power of a VM that is as declared."""
    return (state, wanted) in (("stopped", "started"), ("started", "stopped"), ("started", "disabled"))


def _wanted(found: FoundHa) -> list[OwnRule]:
    return [rule for rule in found.wanted if not (rule.nodes and found.foreign_home)]


def _is_in(wanted: OwnRule, found: FoundHa) -> bool:
    if found.resource is None:
        return False
    rule = next((rule for rule in found.rules if rule.name.removeprefix(CONVERTED) == wanted.name), None)
    is_claimed = wanted.name in claimed_by(found.resource)
    if not wanted.nodes:
        return is_claimed and (rule is not None or not found.has_company)
    if rule is None or not found.has_rules or rule.name != wanted.name:
        return rule is not None
    return is_claimed and rule.strict and rule.nodes == dict.fromkeys(wanted.nodes, 0)
