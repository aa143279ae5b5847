"""When a missing host cannot be told from an abandoned one."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ansible import constants

from ....module_utils._core.errors import Failure, invalid_option
from ....module_utils._core.options import Option
from ....module_utils._fleet.findings import listed
from ....module_utils._fleet.plan import Orphan
from ....module_utils._pve.ha import sid_of
from ....module_utils._roll.spare import SPARE_OWNER
from ..._controller.host_variables import Role
from ..._controller.own_action import OwnAction
from ..declaration import owner_of
from ..hosts import FleetHost
from ..options import given_digests
from ..orphans import refuse_partial_inventory

PRUNE = Role(
    "prune",
    (
        Option(
            "limit",
            "int",
            "C(prune) refuses to run if it would remove more VMs than this. Protected VMs do not count. If hosts "
            "have different values, the lowest is used.",
            default=5,
        ),
    ),
    docs="docs/how-to/remove.md",
)
_SHARED_OWNERS = {
    "drawbridge": "which every inventory from before there were owners shares",
    SPARE_OWNER: "which is kept for the spare VMs of rebuilds",
}


def refuse_inventory(action: OwnAction, hosts: Sequence[FleetHost], task_vars: Mapping[str, Any]) -> None:
    """What needs no plan. `hosts` are all of the inventory's."""
    if "ansible_limit" in task_vars:
        raise _refused("With --limit, the other hosts' VMs would look abandoned.", fix="Run prune without a limit.")
    refuse_partial_inventory(action)
    if all(host.name in constants.LOCALHOST and not host.is_declared for host in hosts):
        raise _refused(
            "The inventory is empty, so every VM would look abandoned.",
            fix="Give the whole inventory with -i. To remove all of its VMs, use drawbridge.proxmox.down.",
        )
    for owner in sorted(_owners(hosts) & _SHARED_OWNERS.keys()):
        raise _refused(
            f"provision_owner is {owner}, {_SHARED_OWNERS[owner]}, so a VM with that mark may be anyone's.",
            fix="Give this inventory an owner of its own. See docs/background/ownership.md.",
        )
    limit_of(hosts)
    digests = given_digests(host.variables for host in hosts)
    if digests is None and "awx_job_id" in action.variables:
        raise _refused(
            "An AWX job may be one slice of several, to which the other slices' VMs would look abandoned.",
            fix="Run plan with 1 job slice, review it, and give its digest as plan_digest.",
        )
    if digests and len(digests) > 1:
        raise _refused(
            "plan_digest has several digests, and those of VMs or of slices do not say which VMs are abandoned.",
            fix="Give only the digest that an unsliced plan prints at its end.",
        )


def refuse_plan(stored: Mapping[str, Any], plan: Mapping[str, Any], *, searched: bool) -> None:
    """`stored` is what the planning task left, and `plan` the whole plan's JSON."""
    for problem in (each for each in plan["problems"] if not _goes_with_an_orphan(each, stored["orphans"])):
        raise Failure.from_result(problem)
    ignored = {vm for each in plan["notices"] if each["check"] == "options" for vm in each["vms"]}
    failing = [host for host, vm in stored["vms"].items() if not (vm and vm["planned"])] or sorted(ignored)
    if failing:
        raise _refused(
            f"The declaration of {listed(failing)} could not be planned, so any VM may still be a host's.",
            fix="Put right what the warnings above name. preflight_ignore does not apply to this.",
        )
    if not searched:
        raise _refused(
            "No orphans were looked for: the cluster could not be read, or a host has failed earlier in this run.",
            fix="Put that right, and run prune on its own.",
        )
    if stored["approved"] not in (None, [plan["digest"]]):
        raise Failure(
            "plan_outdated",
            "plan_digest is not the digest of the whole plan as it is now. Nothing was removed.",
            fix="Run drawbridge.proxmox.plan with the whole inventory and no slices, review it, and give its digest.",
        )


def _goes_with_an_orphan(problem: Mapping[str, Any], orphans: Sequence[Orphan]) -> bool:
    """Not so an address that an orphan has: a renamed host looks just the same."""
    seated = set(re.findall(r"vm:\d+", problem["cause"])) if problem["code"] == "ha_spread_full" else set()
    return any(sid_of(each["vmid"]) in seated and each.get("cluster") == problem.get("cluster") for each in orphans)


def limit_of(hosts: Sequence[FleetHost]) -> int:
    """The lowest that any host sets."""
    read = [(PRUNE.read(host.variables)["limit"], host.variables.get("prune_limit")) for host in hosts]
    for limit, given in read:
        if limit < 0 or isinstance(given, bool):
            raise invalid_option(f"prune_limit cannot be {given}.", fix="Give a number of VMs, such as 5.")
    return int(min([limit for limit, given in read if given is not None] or [read[0][0]]))


def _owners(hosts: Sequence[FleetHost]) -> set[str]:
    """A host without a VM needs none, as long as another has one."""
    owners = set()
    for host in hosts:
        with suppress(Failure):
            owners.add(owner_of(host.variables))
    return owners or {owner_of(hosts[0].variables)}


def _refused(cause: str, *, fix: str) -> Failure:
    return Failure("prune_refused", f"{cause} Nothing was removed.", fix=fix)
