"""The tasks of the playbook prune: its refusals before the plan, and the removal after it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ..module_utils._core.errors import Failure
from ..plugin_utils._controller.confirmation import is_confirmed
from ..plugin_utils._controller.own_action import OwnAction
from ..plugin_utils._controller.run import display
from ..plugin_utils._play import store
from ..plugin_utils._play.hosts import FleetHost, hosts_of_the_play
from ..plugin_utils._play.orphans import SEARCHED
from ..plugin_utils._play.prune.accounts import remove_account_of
from ..plugin_utils._play.prune.guards import limit_of, refuse_inventory, refuse_plan
from ..plugin_utils._play.prune.listing import as_data, as_lines
from ..plugin_utils._play.prune.removals import Pruner, Removal, refuse_previews
from ..plugin_utils._play.showing import show_checks
from ..plugin_utils._play.whole import whole_plan

_HOW_TO_CONFIRM = (
    "Nothing was removed. To remove this, run again with -e confirm=true and without --check. It counts only as an "
    "extra variable, and only while provision_dry_run is false for every host."
)


class ActionModule(OwnAction):
    _requires_connection = False
    _supports_check_mode = True

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        task_vars = task_vars or {}
        super().run(tmp, task_vars)
        try:
            hosts = hosts_of_the_play(self, {"ansible_play_hosts": task_vars["groups"]["all"]})
            # Both times, since a run can start at any task.
            refuse_inventory(self, hosts, task_vars)
            return self._prune(hosts) if self._task.args["stage"] == "remove" else {"changed": False}
        except Failure as failure:
            return failure.as_failed()

    def _prune(self, hosts: Sequence[FleetHost]) -> dict[str, Any]:
        stored, sites = store.require(store.PLAN), store.require(SEARCHED)
        plan, findings = whole_plan(self, stored)
        if findings["problems"] or findings["notices"]:
            show_checks(findings)
        refuse_plan(stored, plan, searched=bool(sites))
        # An orphan is in no group, so any host's provision_dry_run may be meant for it.
        is_armed = all(map(is_confirmed, [self.variables, *(host.variables for host in hosts)]))
        pruner = Pruner(self.invocation, partial(remove_account_of, hosts, self.invocation))
        previews = pruner.preview(sites)
        try:
            refuse_previews(previews, limit_of(hosts))
        except Failure as failure:
            return {**self._report(previews, done=False), **failure.as_failed()}
        if not is_armed or self._task.check_mode:
            result = self._report(previews, done=False)
            if any(each.steps for each in previews):
                display.display(_HOW_TO_CONFIRM)
            return {**result, "changed": False}
        removals = pruner.remove(previews)
        failed = next((each.failure.as_failed() for each in removals if each.failure), {})
        changed = any(each.changed for each in removals)
        return {**self._report(removals, done=True), **failed, "changed": changed}

    def _report(self, removals: Sequence[Removal], *, done: bool) -> dict[str, Any]:
        data = as_data(removals, done=done)
        failures = [str(each.failure) for each in removals if each.failure]
        lines = list(as_lines(data, failures, {each.cluster for each in removals if each.cluster}))
        display.display("\n".join(lines))
        return {**data, "msg": lines, **self.publishing("drawbridge_pruned", data)}
