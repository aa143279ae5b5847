"""The action behind every API module: fill in the settings, then run the module the cheapest faithful way."""

from __future__ import annotations

import json
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from ansible import constants
from ansible.utils.display import Display

from ...module_utils._core.errors import Failure
from ...module_utils._core.options import Params, without_nulls
from ...module_utils._core.settings import SETTINGS, resolve_settings, variable_name
from ...module_utils._pve.guest.identity import UUID
from ...module_utils._pve.sharing import Sharing
from ...module_utils._runner import BROKER_VARIABLE, Invocation, Module, execute, failed, validate
from .broker import broker_socket
from .listed import VM_VARIABLE, note_removal, with_uuid
from .local import INTERPRETER, interpreter, local_connection
from .own_action import OwnAction
from .password import vouch_for_password

display = Display()


class ModuleAction(OwnAction):
    module: ClassVar[Module]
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
        task_vars = task_vars or {}
        super().run(tmp, task_vars)
        environment = self._environment()
        given: dict[str, Any] = {}
        try:
            # Through JSON, as to a module in its own process, which sheds Ansible's subclasses of str and dict.
            options = self._held_to_its_vm(self.options(), task_vars)
            given = json.loads(json.dumps(self._with_settings(options, task_vars, environment), default=str))
            if not environment and self._may_run_in_process(task_vars):
                result = execute(self.module, given, self._invocation(task_vars))
            else:
                validate(self.module, given)
                result = self._run_as_process(without_nulls(self.module.all_options, given), task_vars)
        except Failure as failure:
            return {**failed(self.module, given, failure), "changed": False, "steps": []}
        removed = result.get("status") == "absent" and result.get("changed") and not self._task.check_mode
        if removed and given.get("uuid"):
            note_removal(given["uuid"])
        return result

    def _environment(self) -> dict[str, Any]:
        environment: dict[str, Any] = {}
        self._compute_environment_string(environment)
        return {name: value for name, value in environment.items() if name != BROKER_VARIABLE}

    def _held_to_its_vm(self, options: dict[str, Any], task_vars: Params) -> dict[str, Any]:
        if UUID not in self.module.options:
            return options
        return with_uuid(options, task_vars.get(VM_VARIABLE))

    def _with_settings(self, args: Params, task_vars: Params, environment: Params) -> dict[str, Any]:
        names = {setting.name for setting in SETTINGS}
        variables = {name: self._variable(task_vars, name) for name in map(variable_name, names)}
        options = {name: value for name, value in args.items() if name not in names}
        # AWX puts credentials in the controller's environment, which a module on another host would not see.
        return {**options, **resolve_settings(args, variables, {**os.environ, **environment})}

    def _variable(self, task_vars: Params, name: str) -> Any:
        return self._templar.template(task_vars[name]) if name in task_vars else None

    @property
    def _beside_the_broker(self) -> bool:
        """Whether the module runs on the controller, as this user, and ends before the playbook does."""
        return self._connection.transport == "local" and not self._connection.become and not self._task.async_val

    def _may_run_in_process(self, task_vars: dict[str, Any]) -> bool:
        """A process of its own costs 8 to 18 times as much, and is needed only when something sets it apart."""
        if not self._beside_the_broker or self._variable(task_vars, "proxmox_in_process") in (False, "false", "no"):
            return False
        target_vars = task_vars.get("ansible_delegated_vars", {}).get(self._task.delegate_to, task_vars)
        python = interpreter(task_vars) if self._moved else self._variable(target_vars, INTERPRETER)
        return python in (None, sys.executable) or str(python).startswith("auto")

    def _invocation(self, task_vars: dict[str, Any]) -> Invocation:
        host = task_vars.get("inventory_hostname")
        return Invocation(
            check_mode=bool(self._task.check_mode),
            diff_mode=bool(self._task.diff),
            warn=display.warning,
            log=lambda line: None if self._task.no_log else display.v(line, host=host),
            broker_socket=broker_socket,
            progress=lambda line: None if self._task.no_log else display.display(f"[{host}] {line}"),
            sharing=Sharing(Path(constants.DEFAULT_LOCAL_TMP), self._task._uuid),  # type: ignore[attr-defined]
        )

    def _run_as_process(self, given: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        if self._beside_the_broker:
            self._task.environment = [{**self._environment(), BROKER_VARIABLE: broker_socket()}]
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
