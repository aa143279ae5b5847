"""One host's VM: the task of the role provision, and of up for a host that has something to do."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._core.errors import Failure
from ..module_utils._fleet.binding import PROVISION as MODULE
from ..module_utils._vm.origins import with_origin
from ..module_utils._vm.validation import parse_options
from ..plugin_utils._controller.hand_over import BOOTSTRAP_ROLE
from ..plugin_utils._controller.inventory import hand_over
from ..plugin_utils._controller.listed import VM_VARIABLE
from ..plugin_utils._controller.module_action import ModuleAction
from ..plugin_utils._play import store
from ..plugin_utils._play.declaration import Declaration, declare
from ..plugin_utils._play.machines import leading_to, machine_of
from ..plugin_utils._play.roles import PROVISION
from ..plugin_utils._play.roll_options import roll_options
from ..plugin_utils._play.turns import Job

_OWN_ARGUMENTS = ("from_plan", "armed")


class ActionModule(ModuleAction):
    module = MODULE
    of_a_role = True
    _supports_async = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        task_vars = task_vars or {}
        ActionBase.run(self, tmp, task_vars)
        host, args = self._running.host.name, self._task.args
        removing = args.get("state") == "absent"
        try:
            if args.get("from_plan") and host not in store.require(store.HOSTS)["working"]:
                return {"skipped": True, "changed": False}
            declaration, more = _left_by_the_plan(host) if args.get("from_plan") else self._declared(host, task_vars)
            dry_run = removing and (PROVISION.read(self.variables)["dry_run"] or not args.get("armed", True))
            self._task.check_mode = self._task.check_mode or dry_run
            result = self._converge(declaration, more)
            if removing and result.get("code") == "vm_not_owned":
                return {"changed": False, "msg": result["cause"], "machine": {"status": "kept: not ours", "steps": []}}
            # Where handing over makes Ansible call the task changed, changed_when goes by this.
            result["changed"] = result["made_changes"] = bool(result.get("changed")) and not dry_run
            if result.get("deferred"):
                self._defer(result, declaration, more)
            return result if result.get("failed") else result | self._hand_over(result, declaration, task_vars)
        except Failure as failure:
            return {**failure.as_failed(), "steps": []}

    def _declared(self, host: str, task_vars: dict[str, Any]) -> tuple[Declaration, dict[str, Any]]:
        follows = BOOTSTRAP_ROLE in self._roles_of_the_play()
        declaration = declare(self, host, self.variables, task_vars.get(VM_VARIABLE), follows=follows)
        # From module_defaults, and the state that removes.
        given = {name: value for name, value in self._task.args.items() if name not in _OWN_ARGUMENTS}
        return replace(declaration, options={**declaration.options, **given}), {}

    def _converge(self, declaration: Declaration, more: dict[str, Any]) -> dict[str, Any]:
        options = declaration.options
        if not (more.get("planned") or {}).get("planned"):
            for failure in parse_options(options)[1]:
                raise with_origin(failure, options, declaration.origins)
        return self.run_module({**options, **more, "origins": declaration.origins}, declaration.settings)

    def _hand_over(self, result: dict[str, Any], declaration: Declaration, task_vars: dict[str, Any]) -> dict[str, Any]:
        host = self._running.host.name
        machine = machine_of(result, declaration, only_planned=bool(self._task.check_mode))
        if self._task.args.get("from_plan"):
            store.save(store.job_of(host), {"machine": machine, "deferred": result.get("deferred")})
        inventory = task_vars["hostvars"].raw_get(host)
        connection = leading_to(result, declaration, self.variables, inventory)
        return {"machine": machine, **hand_over(self, host, connection, inventory)}

    def _defer(self, result: dict[str, Any], declaration: Declaration, more: dict[str, Any]) -> None:
        Job(
            host=self._running.host.name,
            kind="up",
            identity={key: result[key] for key in ("vmid", "uuid")},
            declaration=asdict(declaration),
            options=asdict(roll_options(self.variables, self._loader)),
            unfinished=result["unfinished"],
            restarts=result["restarts"],
            binding={**more, "defers": False},
        ).save()

    def _roles_of_the_play(self) -> list[str]:
        """ansible_role_names lacks those of include_role."""
        play = self._running.play
        tasks = (task for block in (*play.pre_tasks, *play.tasks, *play.post_tasks) for task in block.get_tasks())
        return [*self.variables["ansible_role_names"], *(getattr(task, "_role_name", "") for task in tasks)]


def _left_by_the_plan(host: str) -> tuple[Declaration, dict[str, Any]]:
    job = store.load(store.job_of(host))
    if job["failure"]:
        raise Failure.from_result(job["failure"])
    more = {"planned": job["planned"], "bound": job["bound"], "held": store.load(store.HELD).get(host), "defers": True}
    return Declaration(**job["declaration"]), more
