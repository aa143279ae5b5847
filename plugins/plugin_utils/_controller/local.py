"""The controller as the place where a module runs, whatever the play says about its host."""

from __future__ import annotations

import sys
from typing import Any

from ansible.playbook.play_context import PlayContext
from ansible.plugins.loader import connection_loader

INTERPRETER = "ansible_python_interpreter"


def local_connection() -> Any:
    """With no become, and with the shell and the directories of Ansible's configuration, not those of a host."""
    connection = connection_loader.get("ansible.builtin.local", PlayContext())
    connection.set_options()
    connection._shell.set_options()
    return connection


def interpreter(task_vars: dict[str, Any]) -> str:
    """Ansible's own Python, unless the inventory has another for localhost alone."""
    hostvars = task_vars["hostvars"]
    own = hostvars["localhost"].get(INTERPRETER)
    for_everyone = task_vars["inventory_hostname"] != "localhost" and own == task_vars.get(INTERPRETER)
    return sys.executable if not own or for_everyone or own.startswith("auto") else str(own)
