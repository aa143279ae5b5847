"""What was found about one VM, as its entry in the fleet's plan."""

from __future__ import annotations

from .._pve.guest.mark import owner_of
from .._pve.guest.seed_names import NEW
from .._vm.notices import restart_notice
from .._vm.seed.effects import effects
from .._vm.steps import Power
from .changes import net_changes, planned_steps
from .digest import fingerprint
from .examine import Examined
from .guests import BROKEN
from .plan import PlannedVm


def summed_up(found: Examined, *, with_fingerprint: bool) -> PlannedVm:
    declared, before = found.declared, found.before
    plan = found.plan if declared.is_whole else None
    vm = (found.plan and found.plan.vm) or before
    steps = planned_steps(before, plan) if plan else []
    pending = _pending(found) if plan else []
    of_restart = restart_notice(vm) if vm else None
    planned = PlannedVm(
        name=vm.name if vm else declared.label,
        vmid=vm.vmid if vm else declared.params["vmid"],
        uuid=before.uuid if before and before.uuid != NEW else None,
        node=vm.node if vm else declared.params["node"],
        placed=found.is_new and not declared.params["node"] and not declared.builds,
        os=("windows" if vm.windows else "linux") if vm else None,
        action=_action(found) if plan else "none",
        planned=plan is not None,
        restart=bool(pending) or any(step["disruption"] == "restart" for step in steps),
        pending=pending,
        changes=net_changes(before, plan) if plan else [],
        steps=steps,
        warnings=[each for each in found.warnings if each != of_restart],
        restart_warning=of_restart if of_restart in found.warnings else None,
        template=declared.source,
        fingerprint="",
        result=found.result,
        settled=found.is_settled and declared.is_whole,
        broken=any(each.code in BROKEN for each in found.notices),
    )
    return {**planned, "fingerprint": fingerprint(found, planned)} if with_fingerprint else planned


def _action(found: Examined) -> str:
    before, plan, params = found.before, found.plan, found.declared.params
    if found.outdated:
        return "rebuild"
    if plan is None or not plan.steps:
        return "none"
    if plan.vm is None:
        return "remove"
    if before is None:
        return "create"
    return "adopt" if params["adopt"] and params["owner"] not in (None, owner_of(before)) else "update"


def _pending(found: Examined) -> list[str]:
    """Proxmox does not list cloud-init's settings as pending, but a guest reads them only when it starts."""
    plan = found.plan
    if plan is None or plan.vm is None or not plan.vm.running or Power("start") in plan.steps:
        return []
    unread = effects(found.before, plan.vm, plan.steps, new_id=plan.new_instance_id).at_next_start
    return sorted({*plan.vm.pending, *unread})
