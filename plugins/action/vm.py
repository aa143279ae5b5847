# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ..module_utils._core.options import Params
from ..module_utils._core.validation import with_mappings
from ..module_utils._vm.module import VM
from ..plugin_utils._reach.host_action import HostAction
from ..plugin_utils._reach.vm_task import check_task, outgrown


class ActionModule(HostAction):
    module = VM

    def options(self) -> dict[str, Any]:
        options = with_mappings(VM.options, super().options())
        if self.host is None:
            return options
        check_task(self.host, options, check_mode=bool(self._task.check_mode))
        return {**options, "create": False}

    def run_module(self, options: Params, settings: Params) -> dict[str, Any]:
        result = super().run_module(options, settings)
        if self.host and result.get("grown_disks"):
            for notice in outgrown(self.host, result["grown_disks"]):
                self.invocation.warn(notice)
        return result
