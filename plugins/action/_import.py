"""The one task of the playbook import."""

from __future__ import annotations

from typing import Any

from ..module_utils._core.errors import Failure
from ..plugin_utils._controller.own_action import OwnAction
from ..plugin_utils._controller.run import display
from ..plugin_utils._play.importing.task import run_import
from ..plugin_utils._play.misspelt import refuse_misspelt


class ActionModule(OwnAction):
    _requires_connection = False
    _supports_check_mode = True

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            refuse_misspelt(self, {self._running.host.name: self.variables})
            outcome = run_import(self.variables, self.settings(), self.invocation)
        except Failure as failure:
            return failure.as_failed()
        display.display(outcome.report)
        return {"changed": outcome.written, **self.publishing("drawbridge_import", outcome.artifact)}
