"""A host's variables without what its guest could have planted among them.

Any module's result may hold facts, and Ansible lays them over the inventory and keeps them in the fact cache. So the
variables are gathered again, by Ansible's own rules, from a cache that holds only facts that can't pass for a setting.
All facts stay under `ansible_facts`, where nobody meets them by accident.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping
from typing import Any

from ansible import constants
from ansible.vars.clean import namespace_facts
from ansible.vars.hostvars import HostVars

from ...module_utils._core.errors import Failure
from .running_task import RunningTask, running_task
from .search_path import places

_GATHERED = re.compile(r"ansible_|facter_|ohai_|discovered_interpreter_|(_ansible_\w+|module_setup|gather_subset)$")
# Options of connections that Ansible does not take out of facts itself, and names that it sets for a task.
_RESERVED = re.compile(
    r"ansible_(ssh_(?!host_key_\w+_public)|winrm_|private_key|host_key_checking|pipelining|shell_|play_|delegated_vars)"
)
# Ansible works these out for each task, and takes them out of facts.
_OF_THE_CONNECTION = frozenset(constants.COMMON_CONNECTION_VARS).union(*constants.MAGIC_VARIABLE_MAPPING.values())
_ADDRESSES = ("ansible_host", "ansible_ssh_host")


class Sources:
    """Stands in for Ansible's variable manager."""

    def __init__(self, manager: Any, *, with_facts: bool = True) -> None:
        self.manager = manager
        self._with_facts = with_facts
        self.hostvars = HostVars(manager._inventory, self, manager._loader)  # type: ignore[arg-type]

    def facts(self, host: Any) -> Mapping[str, Any]:
        try:
            return self.manager._fact_cache.get(host.name)  # type: ignore[no-any-return]
        except KeyError:
            return {}

    def believed(self, host: Any) -> dict[str, Any]:
        """The facts that may be variables: named as gathered ones are, and unknown to the inventory."""
        facts = self.facts(host) if self._with_facts else {}
        declared = self._gather({}, host=host, include_hostvars=False) if facts else {}
        return {
            name: value
            for name, value in facts.items()
            if _GATHERED.match(name) and not _RESERVED.match(name) and name not in declared
        }

    def get_vars(self, host: Any, **scope: Any) -> dict[str, Any]:
        variables = self._gather(self.believed(host), host=host, **scope)
        task = scope.get("task")
        variables |= places(task.get_search_path() if task else (), variables, self.manager)
        return {**variables, **namespace_facts(self.facts(host))} if self._with_facts else variables

    def _gather(self, facts: Mapping[str, Any], host: Any, **scope: Any) -> dict[str, Any]:
        manager = copy.copy(self.manager)
        manager._fact_cache, manager._hostvars = {host.name: facts}, self.hostvars
        return dict(manager.get_vars(host=host, **scope))


def own_variables(variables: Mapping[str, Any], *, to_connect: bool = False) -> dict[str, Any]:
    """`variables` are what Ansible gave a plugin. Every setting and declaration is read from the result."""
    hostvars = variables.get("hostvars")
    manager = hostvars._variable_manager if isinstance(hostvars, HostVars) else None
    if isinstance(manager, Sources):
        return dict(variables)
    if to_connect and is_with_the_delegate(running := running_task()):
        return _of_the_delegate(running, variables)
    if not variables.get("ansible_facts"):
        for_files = places(variables.get("ansible_search_path", ()), variables, manager)
        return {**variables, **for_files, **({"hostvars": Sources(manager).hostvars} if manager else {})}
    running = running_task()
    if hostvars is None:
        return _of_another_host(running, variables)
    if is_with_the_delegate(running) and "ansible_delegated_vars" not in variables:
        return _of_the_delegate(running, variables)
    return of_the_host(running, variables, Sources(running.manager))


def own_templar(templar: Any, variables: Mapping[str, Any] | None) -> Any:
    """For lookups."""
    return templar.copy_with_new_env(available_variables=own_variables(variables or {}))


def with_variables(engine: Any, variables: Mapping[str, Any]) -> Any:
    """Ansible hands some hooks its template engine, which has no `copy_with_new_env`."""
    other = engine.extend()
    other.available_variables = variables
    return other


def of_the_host(running: RunningTask, variables: Mapping[str, Any], sources: Sources) -> dict[str, Any]:
    task = running.task
    added = {"ansible_current_hosts", "ansible_failed_hosts", "_task", *_OF_THE_CONNECTION}
    if task.delegate_to:
        added.add("ansible_delegated_vars")
    carried = {name: variables[name] for name in added if name in variables}
    if "inventory_hostname" in sources.facts(running.host):
        carried |= {name: running.host.address for name in _ADDRESSES if name in carried}
    gathered = sources.get_vars(running.host, **running.scope)
    return {**carried, **gathered, **_of_the_loop(running, variables)}


def is_with_the_delegate(running: RunningTask) -> bool:
    """Once a task is final, Ansible sets up its connection, with the variables of the delegate."""
    return bool(running.task.finalized and running.task.delegate_to)


def delegate_of(running: RunningTask) -> Any:
    """None for one that the inventory does not have."""
    name, inventory = running.task.delegate_to, running.manager._inventory
    return inventory.get_host(name) or next((host for host in inventory.hosts.values() if host.address == name), None)


def _of_the_delegate(running: RunningTask, variables: Mapping[str, Any]) -> dict[str, Any]:
    host = delegate_of(running) or type(running.host)(running.task.delegate_to)
    carried = {name: variables[name] for name in _OF_THE_CONNECTION if name in variables}
    gathered = Sources(running.manager).get_vars(host, **running.scope)
    return {**carried, **gathered, "inventory_hostname": running.host.name}


def _of_another_host(running: RunningTask, variables: Mapping[str, Any]) -> dict[str, Any]:
    """For a lookup in a value that is read through `hostvars`."""
    if "inventory_hostname" in variables["ansible_facts"]:
        raise steered("The host whose variable is read through hostvars", ["inventory_hostname"])
    host = running.manager._inventory.get_host(variables["inventory_hostname"])
    return Sources(running.manager).get_vars(host)


def _of_the_loop(running: RunningTask, variables: Mapping[str, Any]) -> dict[str, Any]:
    task = running.task
    if task.loop is None:
        return {}
    control = task.loop_control
    registered = [task.register] if isinstance(task.register, str) else list(task.register or ())
    names = [control.loop_var, control.index_var, "ansible_loop_var", "ansible_index_var", "ansible_loop"]
    # Ansible sets the item anew for each turn. A result is there only from the second on, and a fact from the first.
    names += [name for name in registered if name not in Sources(running.manager).facts(running.host)]
    return {name: variables[name] for name in names if name in variables}


def steered(what: str, names: list[str]) -> Failure:
    return Failure(
        "steered_by_facts",
        f"{what} depends on a fact, which a guest can set to anything. The facts in question: {', '.join(names)}.",
        fix="If you mean the fact, write it as ansible_facts.NAME. If not, find out why the host returned it, and "
        "run again with --flush-cache.",
    )


class OwnOptions:
    """For connection plugins, ahead of their base class."""

    _own_templar: Any = None

    def _resolve_option_variables(self, variables: Mapping[str, Any], templar: Any) -> Any:
        own = own_variables(variables, to_connect=True)
        self._own_templar = with_variables(templar, own)
        return super()._resolve_option_variables(own, self._own_templar)  # type: ignore[misc]
