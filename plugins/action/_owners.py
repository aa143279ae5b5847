# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ..module_utils._core.errors import Failure
from ..module_utils._fleet.findings import listed
from ..plugin_utils._controller.own_action import OwnAction
from ..plugin_utils._play.provisioning import vm_options
from ..plugin_utils._play.templates import value_of, variables_of


class ActionModule(OwnAction):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        refused: dict[str, Failure] = {}
        for host, variables in variables_of(self._task.args["hosts"], task_vars or {}):
            if "provision_vm" in variables:
                templar = self._templar.copy_with_new_env(available_variables=variables)
                try:
                    vm_options({"name": host}, host, value_of(templar, "provision_owner"), wait=False, bootstraps=False)
                except Failure as failure:
                    refused[host] = failure
        if not refused:
            return {"changed": False}
        first = next(iter(refused.values()))
        alike = [host for host, each in refused.items() if each.cause == first.cause]
        summed_up = Failure(first.code, f"{first.cause} Affects {listed(alike)}.", fix=first.fix)
        return {"changed": False, "failed": True, "msg": str(summed_up), **summed_up.as_result()}
