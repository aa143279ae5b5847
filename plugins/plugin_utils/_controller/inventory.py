"""Gives a host the connection variables that later plays need. They rank as the inventory's own do."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from typing import Any

from ansible.template import trust_as_template

from .run import write_private
from .running_task import running_task


def hand_over(action: Any, host: str, connection: Mapping[str, Any], inventory: Mapping[str, Any]) -> dict[str, Any]:
    """Returns what the task's result has to hold for it. `inventory` is the host's variables without the play's.

    Before ansible-core 2.21 that is the variables themselves, and Ansible then calls the task changed. So a task that
    hands over needs `register` and `changed_when`, and the password waits in a private file.
    """
    # The implicit localhost is in no inventory, and would be added to it as a guest.
    if not connection or host not in inventory["groups"]["all"]:
        return {}
    names = sorted({*inventory.get("__provision_handed_over", ()), *connection})
    variables = {**connection, "__provision_handed_over": names}
    if "ansible_password" in connection:
        file = write_private(f"password-{secrets.token_hex(8)}", connection["ansible_password"])
        variables["ansible_password"] = f"{{{{ lookup('ansible.builtin.file', {str(file)!r}, rstrip=false) }}}}"
    if not hasattr(action, "add_host"):
        return {"add_host": {"host_name": host, "host_vars": _trusted(variables)}}
    action.add_host(host, host_vars=_trusted(variables))
    return {}


def add_in_main_process(entry: Mapping[str, Any]) -> None:
    """What Ansible does with `add_host` in a result, which can name only one host. A loop would print each twice."""
    running_task().manager._inventory.add_dynamic_host({**entry, "host_vars": _trusted(entry["host_vars"])}, {})


def _trusted(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Only the password's lookup is a template. The rest may be a guest's words."""
    return {
        name: trust_as_template(value) if name == "ansible_password" else value for name, value in variables.items()
    }
