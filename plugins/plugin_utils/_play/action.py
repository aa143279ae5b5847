"""Runs the preflight module and prints its report, which Ansible would show as one line of JSON."""

from __future__ import annotations

import json
from typing import Any

from ansible import constants
from ansible.utils.display import Display

from ...module_utils._core.errors import Failure
from ...module_utils._fleet.findings import report
from ...module_utils._fleet.module import PREFLIGHT, without_cluster
from .._controller.module_action import ModuleAction

display = Display()


class PreflightAction(ModuleAction):
    module = PREFLIGHT

    def check(self, tmp: str | None, task_vars: dict[str, Any]) -> dict[str, Any]:
        result = ModuleAction.run(self, tmp, task_vars)
        if "checks" in result or "code" not in result:
            return result
        given = json.loads(json.dumps(self.options(), default=str))
        return {**result, **without_cluster(given, Failure.from_result(result))}

    def show(self, result: dict[str, Any]) -> dict[str, Any]:
        if "checks" in result and not self._task.no_log:
            color = constants.COLOR_ERROR if result["problems"] else None  # type: ignore[attr-defined]
            if text := report(result):
                display.display(f"{text}\n" if result["problems"] or result["notices"] else text, color=color)
        return result
