"""The first task of the playbooks plan, preflight and up."""

from __future__ import annotations

import threading
from contextlib import suppress
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._core.errors import Failure
from ..module_utils._pve.session import open_session
from ..plugin_utils._controller.layers import layer_names
from ..plugin_utils._controller.module_action import ModuleAction
from ..plugin_utils._controller.run import invocation_of


class ActionModule(ModuleAction):
    of_a_role = True
    _supports_async = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        task_vars = task_vars or {}
        ActionBase.run(self, tmp, task_vars)
        with suppress(Failure):
            if layer_names(self.variables) and (settings := self.settings()).get("bastion"):
                threading.Thread(target=_log_in_to_the_bastion, args=(settings,), daemon=True).start()
        # Ansible compiles a collection's source anew in every run. Here, that happens during the login.
        from ..module_utils._fleet.module import PLAN
        from ..plugin_utils._play.first_task import plan_run

        self.module = PLAN
        try:
            return plan_run(self, self._task.args["playbook"], task_vars)
        except Failure as failure:
            return failure.as_failed()


def _log_in_to_the_bastion(settings: dict[str, Any]) -> None:
    """The broker remembers how it went."""
    with suppress(Failure):
        open_session(settings, invocation_of()).gateway.proxy_url()
