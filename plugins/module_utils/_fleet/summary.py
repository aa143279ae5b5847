"""What was found about one VM, as its entry in the fleet's plan."""

from __future__ import annotations

from .._pve.guest.mark import owner_of
from .._pve.guest.seed_names import NEW
from .._vm.notices import restart_notice
from .changes import net_changes, planned_steps
from .declared import FUTURE_IMAGE
from .digest import fingerprint
from .examine import Examined
from .guests import BROKEN
from .plan import Change, PlannedVm
from .rolling import Rolling


def summed_up(found: Examined, rolling: Rolling, authority: str | None) -> PlannedVm:
    """Only with the cluster's `authority` does it get a fingerprint."""
    declared, before = found.declared, found.before
    plan = found.plan if declared.is_whole else None
    vm = (found.plan and found.plan.vm) or before
    steps = planned_steps(before, plan) if plan else []
    pending = plan.waits_for_restart if plan else []
    # The plan and the table of the machines say that themselves.
    of_restart = restart_notice(vm, pending) if vm else None
    planned = PlannedVm(
        name=vm.name if vm and vm.name else declared.label,
        vmid=vm.vmid if vm else declared.params["vmid"],
        uuid=before.uuid if before and before.uuid != NEW else None,
        node=vm.node if vm else declared.params["node"],
        placed=found.is_placed,
        os=("windows" if vm.windows else "linux") if vm else None,
        action=_action(found) if plan else "none",
        adopted_from=owner_of(before) if before and plan and _action(found) == "adopt" else None,
        planned=plan is not None,
        restart=bool(pending) or any(step["disruption"] == "restart" for step in steps),
        pending=pending,
        waiting=plan.outlook.record.lacking if plan else [],
        changes=_with_image(found, net_changes(before, plan)) if plan else [],
        steps=[{**step, "changes": _with_image(found, step["changes"])} for step in steps],
        warnings=[each for each in found.warnings if each != of_restart],
        template=declared.source,
        fingerprint="",
        result=found.result,
        settled=found.is_settled and declared.is_whole and not rolling.unfinished,
        broken=any(each.code in BROKEN for each in found.notices),
        rebuild=rolling.due,
        sources=rolling.sources,
        unfinished=rolling.unfinished,
        roll=rolling.forecast.steps if rolling.forecast and declared.is_whole else None,
        observable=rolling.forecast is None or rolling.forecast.is_observable,
        takes_back=rolling.takes_back,
        reach=rolling.reach,
    )
    return {**planned, "fingerprint": fingerprint(found, planned, authority)} if authority is not None else planned


def _with_image(found: Examined, changes: list[Change]) -> list[Change]:
    """The volume of a template's image has no name before the download, so its file's name is shown."""
    downloads = found.declared.builds.downloads() if found.declared.builds else {}
    name = downloads["url"]["name"] if "url" in downloads else "its image"
    return [
        {**each, "after": each["after"].replace(FUTURE_IMAGE, name)} if isinstance(each["after"], str) else each
        for each in changes
    ]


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
