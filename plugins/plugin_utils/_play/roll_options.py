"""The variables of a roll, which each host may set for itself."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.mod_args import ModuleArgsParser
from ansible.playbook.role.include import RoleInclude

from ...module_utils._core.errors import invalid_option
from ...module_utils._core.options import Option
from .._controller.host_variables import Role
from .._controller.running_task import running_task

ROLL = Role(
    "roll",
    (
        Option("batch", "str", "How many VMs are down at once: a number or a percentage.", default="1"),
        Option("before", "path", "A task file that runs for each host before it goes down."),
        Option("after", "path", "A task file that runs for each host when it is back."),
    ),
    empty_is_unset=True,
    docs="docs/roll.md",
)
REBUILD = Role(
    "rebuild",
    (
        Option("hosts", "list", "Hosts to rebuild although they are not due.", elements="str", default=[]),
        Option("spare_vmid", "int", "The id of the host's spare VM. Without it, the next free one."),
    ),
    empty_is_unset=True,
    docs="docs/rebuild.md",
)


@dataclass(frozen=True)
class RollOptions:
    batch: str
    before: str | None
    after: str | None
    spare_vmid: int | None


def roll_options(variables: Mapping[str, Any], loader: Any) -> RollOptions:
    rows = ROLL.read(variables)
    batch = rows["batch"].replace(" ", "")
    if not re.fullmatch(r"[1-9][0-9]*|([1-9][0-9]?|100)%", batch):
        raise invalid_option(f"roll_batch cannot be {rows['batch']!r}.", fix="Give a number from 1, or 1% to 100%.")
    before, after = (rows[name] and _task_file(name, rows[name], variables, loader) for name in ("before", "after"))
    return RollOptions(batch, before, after, REBUILD.read(variables)["spare_vmid"])


def is_named_for_rebuild(host: str, variables: Mapping[str, Any], inventory: Collection[str]) -> bool:
    if not any(name.startswith("rebuild_") for name in variables):
        return False
    names = [name for entry in REBUILD.read(variables)["hosts"] for name in re.findall(r"[^\s,]+", entry)]
    for name in (name for name in names if name not in inventory):
        near = " or ".join(get_close_matches(name, inventory))
        cause = f"rebuild_hosts names {name}, which is no host of the inventory."
        raise invalid_option(cause, fix=f"Did you mean {near}?" if near else "Give names of hosts, not of groups.")
    return host in names


def _task_file(name: str, given: str, variables: Mapping[str, Any], loader: Any) -> str:
    """Ansible would look beside the collection's playbook, and only once the host is down."""
    places = [Path(given).absolute(), Path(variables.get("inventory_dir") or "", given).absolute()]
    file = next((each for each in places if each.is_file()), None)
    if file is None:
        raise invalid_option(
            f"roll_{name} names {given}, which is not a file.",
            fix="Give an absolute path, or one from the working directory or from the inventory's.",
        )
    try:
        tasks = loader.load_from_file(str(file))
    except AnsibleError as error:
        cause = f"roll_{name}, {file}, cannot be read: {error.message.rstrip('.')}."
        raise invalid_option(cause, fix="Correct the file.") from None
    if (
        not tasks
        or not isinstance(tasks, list)
        or not all(isinstance(each, dict) and "hosts" not in each for each in tasks)
    ):
        raise invalid_option(f"roll_{name}, {file}, is not a list of tasks.", fix="Give tasks, as for include_tasks.")
    try:
        _resolve(tasks, loader)
    except AnsibleError as error:
        cause = f"roll_{name}, {file}, has a task that cannot run: {error.message.rstrip('.')}."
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
