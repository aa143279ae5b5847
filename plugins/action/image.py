# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleFileNotFound

from ..module_utils._core.errors import invalid_option
from ..module_utils._image.module import IMAGE
from ..plugin_utils._controller.module_action import ModuleAction


class ActionModule(ModuleAction):
    module = IMAGE

    def options(self) -> dict[str, Any]:
        """Give src its full path. The file is too large to send along, so the module has to run beside it."""
        options = super().options()
        if not options.get("src") or options.get("state") == "absent":
            return options
        if self._connection.transport != "local":
            raise invalid_option(
                "src is a file on the controller, and this task is delegated to another host.",
                fix="Remove delegate_to.",
            )
        src = str(options["src"])
        try:
            found = self._loader.path_dwim_relative_stack(self._task.get_search_path(), "files", src)
        except AnsibleFileNotFound as error:
            # Not quoted if it is a URL, which may hold credentials.
            if "://" in src:
                raise invalid_option("src is a URL.", fix="Give it as url.") from None
            raise invalid_option(
                f"src {src} was not found on the controller.", fix="Give its full path, or put it under files/."
            ) from error
        return {**options, "src": found}
