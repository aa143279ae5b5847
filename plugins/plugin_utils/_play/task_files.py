"""The user's task files in a roll, judged before any host is touched."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.mod_args import ModuleArgsParser
from ansible.playbook.role.include import RoleInclude
from ansible.plugins.loader import action_loader

from ...module_utils._core.errors import invalid_option
from .._controller.running_task import running_task

# With any of these, a task may never use the host's own connection, or may do without it.
_UNCERTAIN = {"when", "delegate_to", "local_action", "connection", "vars", "ignore_unreachable", "remote_user", "port"}


def task_file(name: str, given: str, variables: Mapping[str, Any], loader: Any) -> str:
    """Ansible would look beside the collection's playbook, and only once the host is down."""
    places = [Path(given).absolute(), Path(variables.get("inventory_dir") or "", given).absolute()]
    file = next((each for each in places if each.is_file()), None)
    if file is None:
        raise invalid_option(
            f"{name} names {given}, which is not a file.",
            fix="Give an absolute path, or one from the working directory or from the inventory's.",
        )
    try:
        tasks = loader.load_from_file(str(file))
    except AnsibleError as error:
        cause = f"{name}, {file}, cannot be read: {error.message.rstrip('.')}."
        raise invalid_option(cause, fix="Correct the file.") from None
    if (
        not tasks
        or not isinstance(tasks, list)
        or not all(isinstance(each, dict) and "hosts" not in each for each in tasks)
    ):
        raise invalid_option(f"{name}, {file}, is not a list of tasks.", fix="Give tasks, as for include_tasks.")
    try:
        _resolve(tasks, loader)
    except AnsibleError as error:
        cause = f"{name}, {file}, has a task that cannot run: {error.message.rstrip('.')}."
        raise invalid_option(cause, fix="Correct it. A role has to be in roles_path or in a collection.") from None
    return str(file)


def _resolve(tasks: list[Any], loader: Any) -> None:
    """The modules and roles that the file itself names. Ansible ends the whole run at one that is missing."""
    for task in (each for each in tasks if isinstance(each, dict)):
        if "block" in task:
            _resolve([each for part in ("block", "rescue", "always") for each in task.get(part) or ()], loader)
            continue
        action, arguments, _delegate = ModuleArgsParser(task).parse()
        role = arguments.get("name") or arguments.get("role")
        if action.rpartition(".")[2] in ("include_role", "import_role") and isinstance(role, str) and "{{" not in role:
            running = running_task()
            RoleInclude.load(role, play=running.play, variable_manager=running.manager, loader=loader)


def is_sure_to_log_in(file: str, loader: Any) -> bool:
    """A role or another file is taken to do so."""
    return any(map(_needs_a_connection, _certain_actions(loader.load_from_file(file))))


def _certain_actions(tasks: list[Any]) -> Iterator[str]:
    for task in (each for each in tasks if isinstance(each, dict) and not _UNCERTAIN.intersection(each)):
        yield from _certain_actions(task["block"] or []) if "block" in task else [ModuleArgsParser(task).parse()[0]]


def _needs_a_connection(action: str) -> bool:
    plugin = action_loader.get(action, class_only=True)
    return action.rpartition(".")[2] != "meta" and getattr(plugin, "_requires_connection", True)
