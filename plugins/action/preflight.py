from __future__ import annotations

from typing import Any

from ..module_utils._core.errors import Failure
from ..module_utils._core.validation import plain
from ..module_utils._fleet.module import PREFLIGHT, without_cluster
from ..plugin_utils._controller.module_action import ModuleAction
from ..plugin_utils._play.showing import show_checks


class ActionModule(ModuleAction):
    module = PREFLIGHT

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        if "checks" not in result and "code" in result:
            result |= without_cluster(plain(self.options()), Failure.from_result(result))
        if "checks" in result and not self._task.no_log:
            show_checks(result)
        return result
