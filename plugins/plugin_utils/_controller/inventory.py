"""Gives a host the variables that later plays need. They rank as the inventory's own do."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from typing import Any

from ansible.template import trust_as_template

from .run import write_private


def hand_over(action: Any, host: str, variables: Mapping[str, Any]) -> dict[str, Any]:
    """Returns what the task's result has to hold for it.

    Before ansible-core 2.21 that is the variables themselves, and Ansible then calls the task changed. So a task that
    hands over needs `register` and `changed_when`, and the password waits in a private file.
    """
    variables = dict(variables)
    if "ansible_password" in variables:
        file = write_private(f"password-{secrets.token_hex(8)}", variables["ansible_password"])
        lookup = f"lookup('ansible.builtin.file', {str(file)!r}, rstrip=false)"
        variables["ansible_password"] = trust_as_template(f"{{{{ {lookup} }}}}")
    if not hasattr(action, "add_host"):
        return {"add_host": {"host_name": host, "host_vars": variables}}
    action.add_host(host, host_vars=variables)
    return {}
