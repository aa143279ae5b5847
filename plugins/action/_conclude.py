"""Puts the steps inside Windows into the fleet's plan, and then reports it or judges it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..module_utils._core.errors import Failure, invalid_option
from ..plugin_utils._controller.own_action import OwnAction
from ..plugin_utils._play import store
from ..plugin_utils._play.conclusion import refuse_outdated
from ..plugin_utils._play.report import all_totals, totals
from ..plugin_utils._play.showing import show_checks, show_plan
from ..plugin_utils._play.whole import whole_plan


class ActionModule(OwnAction):
    _requires_connection = False
    _supports_check_mode = True

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            result = self._conclude(self._task.args["stage"], store.require(store.PLAN))
        except Failure as failure:
            result = failure.as_failed()
        if result.get("failed"):
            store.save(store.HOSTS, {})  # No host is to go on.
        return {"changed": False, **result}

    def _conclude(self, stage: str, stored: Mapping[str, Any]) -> dict[str, Any]:
        if stage == "digest" and stored["approved"] is None:
            return {"skipped": True}
        plan, found = whole_plan(self, stored)
        return self._report(plan, stored["options"]["file"]) if stage == "report" else _judge(plan, found, stored)

    def _report(self, plan: dict[str, Any], file: str | None) -> dict[str, Any]:
        for warning in dict.fromkeys(each for vm in plan["vms"] for each in vm["warnings"]):
            self.invocation.warn(warning)
        show_plan(plan)
        if file:
            _write(Path(file), plan)
        digests = {vm["host"]: vm["digest"] for vm in plan["vms"] if vm["host"]}
        shown: dict[str, Any] = {key: plan[key] for key in ("drift", "digest", "totals", "clusters") if key in plan}
        artifact = {**shown, "digests": digests}
        return {"msg": totals(plan), **self.publishing("drawbridge_plan", artifact)}


def _judge(plan: Mapping[str, Any], findings: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    approved = stored["approved"]
    if findings["problems"]:
        if approved is not None:
            show_checks(findings)
        return {key: value for key, value in findings.items() if key not in ("checks", "notices")}
    if approved is not None:
        refuse_outdated(plan, approved, stored["concerned"])
    elif plan["drift"] and stored["options"]["fail_on_drift"]:
        cause = f"The machines are not as declared. {' '.join(all_totals(plan).splitlines())}"
        raise Failure(
            "plan_drift",
            cause,
            fix="Read the plan above. Then run drawbridge.proxmox.up, or correct the inventory or the cluster.",
        )
    return {}


def _write(file: Path, plan: Mapping[str, Any]) -> None:
    try:
        file.write_text(json.dumps(plan, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        cause = f"plan_file {file.absolute()} cannot be written: {error.strerror}."
        raise invalid_option(cause, fix="Give a file in a directory that exists and may be written.") from None
