# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ..module_utils._access.module import ACCESS
from ..module_utils._core.errors import invalid_option
from ..plugin_utils._controller.module_action import ModuleAction
from ..plugin_utils._play import roles
from ..plugin_utils._play.misspelt import refuse_misspelt


class ActionModule(ModuleAction):
    module = ACCESS
    of_a_role = True

    def options(self) -> dict[str, Any]:
        refuse_misspelt(self, {self._running.host.name: self.variables})
        # The playbook's prompt gives that for a bare Enter, or without a terminal.
        if self._task.args.get("api_password") == "":
            fix = "Type that of root@pam, or without a terminal set PROXMOX_PASSWORD."
            raise invalid_option("No password was given.", fix=fix)
        given = roles.ACCESS.read(self.variables)
        # YAML reads a value that is left empty as null.
        if self.variables.get("access_storage", "") is None:
            given["storage"] = ""
        return {name: given.pop(row) for name, row in roles.ACCESS_NAMES.items()} | given
