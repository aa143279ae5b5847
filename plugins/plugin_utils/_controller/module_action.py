"""The action behind every API module: fill in the settings, then run the module the cheapest faithful way."""

from __future__ import annotations

import sys
from functools import partial
from typing import Any, ClassVar

from ansible import constants
from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils._core.errors import Failure
from ...module_utils._core.options import Params, without_nulls
from ...module_utils._core.settings import SETTINGS
from ...module_utils._core.validation import plain
from ...module_utils._pve.guest.identity import UUID
from ...module_utils._runner import BROKER_VARIABLE, Module, execute, scrubbed, validate
from ...module_utils._vm.seed.carrying import packed
from .broker import broker_socket
from .changes import note_change
from .listed import VM_VARIABLE, note_removal, with_uuid
from .local import INTERPRETER, interpreter, local_connection
from .own_action import OwnAction
from .password import vouch_for_password

_CHANGE_GUESTS = ("vm", "snapshot", "_provision", "_roll")


class ModuleAction(OwnAction):
    module: Module
    # A role's task is delegated to localhost by us, not by the user, so what the play says about hosts is not for it.
    of_a_role: ClassVar[bool] = False

    _requires_connection = False
    _supports_async = True
    _supports_check_mode = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        addressed = self._task.delegate_to or self._running.host.name
        if addressed in constants.LOCALHOST:
            self._moved = self.of_a_role or self._connection.transport != "local"
        else:
            self._moved = not self._task.delegate_to
        if self._moved:
            self._connection = local_connection()
            self._play_context = self._connection._play_context

    def options(self) -> dict[str, Any]:
        """The module's options. Override it for those that only the controller can make sense of."""
        return dict(self._task.args)

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            options = self.options()
            if UUID in self.module.options:
                options = with_uuid(options, (task_vars or {}).get(VM_VARIABLE))
            return self.run_module(options, self.settings())
        except Failure as failure:
            return {**scrubbed(self.module, self._task.args, failure).as_failed(), "steps": []}

    def run_module(self, options: Params, settings: Params) -> dict[str, Any]:
        names = {setting.name for setting in SETTINGS}
        given = plain({**packed({name: value for name, value in options.items() if name not in names}), **settings})
        task_vars = self._templar.available_variables
        try:
            if not self._environment and self._may_run_in_process(task_vars):
                result = execute(self.module, given, self.invocation)
            else:
                validate(self.module, given)
                result = self._run_as_process(without_nulls(self.module.all_options, given), task_vars)
        except Failure as failure:
            return {**scrubbed(self.module, given, failure).as_failed(), "steps": []}
        if self.module.name in _CHANGE_GUESTS and result.get("changed") and not self._task.check_mode:
            note_change(result.get("vmid"))
        removed = result.get("status") == "absent" and result.get("changed") and not self._task.check_mode
        if removed and given.get("uuid"):
            note_removal(given["uuid"])
        return result

    @property
    def _beside_the_broker(self) -> bool:
        """Whether the module runs on the controller, as this user, and ends before the playbook does."""
        return self._connection.transport == "local" and not self._connection.become and not self._task.async_val

    def _may_run_in_process(self, task_vars: Any) -> bool:
        """A process of its own costs 8 to 18 times as much, and is needed only when something sets it apart."""
        in_process = self.variables.get("proxmox_in_process")
        if not self._beside_the_broker or (in_process is not None and not boolean(in_process, strict=False)):
            return False
        target_vars = task_vars.get("ansible_delegated_vars", {}).get(self._task.delegate_to, task_vars)
        python = interpreter(task_vars) if self._moved else self._templar.template(target_vars.get(INTERPRETER))
        return python in (None, sys.executable) or str(python).startswith("auto")

    def _run_as_process(self, given: dict[str, Any], task_vars: Any) -> dict[str, Any]:
        if self._beside_the_broker:
            self._task.environment = [{**self._environment, BROKER_VARIABLE: broker_socket()}]
        if self._moved:
            task_vars = self._as_the_controller(task_vars)
        if not self._beside_the_broker:
            vouch_for_password(given, self._task._uuid, partial(self._execute_module, task_vars=task_vars))
        wrap_async = bool(self._task.async_val) and not self._connection.has_native_async
        result: dict[str, Any] = self._execute_module(
            f"drawbridge.proxmox.{self.module.name}", given, task_vars=task_vars, wrap_async=wrap_async
        )
        if not wrap_async:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return result

    def _as_the_controller(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        own = {INTERPRETER: interpreter(task_vars), "ansible_facts": {}, "inventory_hostname": self._running.host.name}
        variables = {**own, "ansible_delegated_vars": {self._task.delegate_to: own}}
        if self._task.async_val and self._task.poll:
            # Ansible asks after the job itself, with the executor's connection and these very variables.
            self._running.runner._connection, self._running.runner._play_context = self._connection, self._play_context
            task_vars.update({name: variables[name] for name in (INTERPRETER, "ansible_delegated_vars")})
        return variables
