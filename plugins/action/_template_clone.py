# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ..module_utils._core.errors import Failure
from ..module_utils._vm.module import VM
from ..plugin_utils._controller.module_action import ModuleAction


class ActionModule(ModuleAction):
    module = VM
    of_a_role = True

    def options(self) -> dict[str, Any]:
        return {name: value for name, value in self._task.args.items() if name not in ("template", "node")}

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self._task.check_mode, self._task.diff = True, False
        found = super().run(tmp, task_vars)
        template = self._task.args["template"]
        if found.get("failed"):
            return found
        # A VM that exists no longer needs its template.
        if not any(step.startswith("create ") for step in found["steps"]):
            return {"changed": False}
        if "code" in template:
            cause = f"{found['name']} was not created, because its template {template['name']} could not be built."
            failure = Failure(template["code"], f"{cause} {template['cause']}", fix=template["fix"])
            return {"failed": True, "changed": False, "msg": str(failure), **failure.as_result()}
        steps = [f"clone {template['name']}"]
        machine = {"name": found["name"], "vmid": found["vmid"], "node": self._task.args.get("node"), "steps": steps}
        unborn = {"status": "awaits its template", "addresses": [], "pending": [], "os": "linux", "reachable": False}
        return {"changed": True, "steps": steps, "machine": {**machine, **unborn}}
