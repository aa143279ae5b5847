"""Gives a host the variables that later plays need. They rank as the inventory's own do."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from typing import Any

from ansible.template import trust_as_template

from .run import write_private
from .running_task import running_task


def hand_over(action: Any, host: str, variables: Mapping[str, Any]) -> dict[str, Any]:
    """Returns what the task's result has to hold for it.

    Before ansible-core 2.21 that is the variables themselves, and Ansible then calls the task changed. So a task that
    hands over needs `register` and `changed_when`, and the password waits in a private file.
    """
    if not hasattr(action, "add_host"):
        return {"add_host": _entry(host, variables)}
    action.add_host(host, host_vars=_entry(host, variables)["host_vars"])
    return {}


def hand_over_all(action: Any, hosts: Mapping[str, Mapping[str, Any]]) -> Mapping[str, Mapping[str, Any]]:
    """Returns what is left for `add_in_main_process`: before ansible-core 2.21, a result can name only one host."""
    if not hasattr(action, "add_host"):
        return hosts
    for host, variables in hosts.items():
        hand_over(action, host, variables)
    return {}


def add_in_main_process(hosts: Mapping[str, Mapping[str, Any]]) -> None:
    """What a loop of add_host does, without its line and its milliseconds for each host."""
    for host, variables in hosts.items():
        running_task().manager._inventory.add_dynamic_host(_entry(host, variables), {})


def _entry(host: str, variables: Mapping[str, Any]) -> dict[str, Any]:
    own = dict(variables)
    if "ansible_password" in own:
        file = write_private(f"password-{secrets.token_hex(8)}", own["ansible_password"])
        lookup = f"lookup('ansible.builtin.file', {str(file)!r}, rstrip=false)"
        own["ansible_password"] = trust_as_template(f"{{{{ {lookup} }}}}")
    return {"host_name": host, "host_vars": own}
