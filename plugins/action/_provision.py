# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ..module_utils._vm.module import VM
from ..plugin_utils._controller.hand_over import connection_variables, declared_names, is_windows, wants_bootstrap
from ..plugin_utils._controller.inventory import hand_over
from ..plugin_utils._controller.module_action import ModuleAction
from ..plugin_utils._play.provisioning import vm_options, withholding_password

_NOT_THE_MODULES = ("vm", "host", "owner", "wait", "dry_run", "armed")


class ActionModule(ModuleAction):
    module = VM
    of_a_role = True
    _supports_async = False
    _bootstraps = False

    def options(self) -> dict[str, Any]:
        args = dict(self._task.args)
        vm, host, owner, wait, *_flags = (args.pop(name, None) for name in _NOT_THE_MODULES)
        options = vm_options(vm, host, owner, wait=bool(wait), bootstraps=self._bootstraps)
        return {**withholding_password(options, self._of_the_host, self._roles_of_the_play), **args}

    def _variable(self, name: str) -> Any:
        return self.variables.get(name)

    def _roles_of_the_play(self) -> list[str]:
        """ansible_role_names lacks those of include_role."""
        play = self._running.play
        tasks = (task for block in (*play.pre_tasks, *play.tasks, *play.post_tasks) for task in block.get_tasks())
        return [*self._of_the_host("ansible_role_names"), *(getattr(task, "_role_name", "") for task in tasks)]

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        task_vars = task_vars or {}
        self._of_the_host = self._variable
        method = self._of_the_host("windows_bootstrap_method")
        rendered = {
            "provision_vm": self._task.args.get("vm"),
            **({"windows_bootstrap_method": method} if method else {}),
        }
        self._bootstraps = wants_bootstrap({**task_vars, **rendered})
        dry_run = bool(self._task.args.get("dry_run")) or not self._task.args.get("armed", True)
        self._task.check_mode = self._task.check_mode or dry_run
        result = super().run(tmp, task_vars)
        if result.get("code") == "vm_not_owned" and self._task.args.get("state") == "absent":
            return {"changed": False, "msg": result["cause"], "machine": {"status": "kept: not ours", "steps": []}}
        if result.get("failed"):
            return result
        declared = declared_names(task_vars["hostvars"].raw_get(task_vars["inventory_hostname"]))
        password = (self.options().get("cloud_init") or {}).get("password")
        booted_for_real = not (self._task.check_mode and {"start", "resume"} & {*result["steps"]})
        machine = {
            **{key: result[key] for key in ("name", "vmid", "node", "status", "addresses", "pending", "steps")},
            "uuid": result.get("uuid"),
            "new": result.get("uuid") is None and result["status"] != "absent",
            "destroyed_volumes": result["destroyed_volumes"],
            "os": "windows" if is_windows(result) else "linux",
            "bootstrap": is_windows(result) and self._bootstraps,
            "reachable": result["status"] == "running" and booted_for_real,
        }
        if self._task.check_mode and result["status"] == "absent" and result["changed"]:
            machine["status"] = "would be removed"
        connection = connection_variables(result, bool(password), declared, self._of_the_host)
        if "state" not in self._task.args:
            secret = {"ansible_password": password} if "ansible_password" in connection else {}
            handed_over = sorted({*self.variables.get("__provision_handed_over", ()), *connection})
            own = {"provision_machine": machine, "__provision_handed_over": handed_over}
            result |= hand_over(self, task_vars["inventory_hostname"], {**own, **connection, **secret})
        return {**result, "changed": result["changed"] and not dry_run, "machine": machine, "connection": connection}
