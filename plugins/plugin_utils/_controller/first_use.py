"""Trusting a host key on first sight, and whether the user has forbidden that."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable
from typing import Any

from ansible import constants
from ansible.plugins.loader import connection_loader

from ...module_utils._core.errors import Failure
from ...module_utils._core.settings import resolve_settings
from ...module_utils._ssh.shared.config import read_config
from ...module_utils._ssh.shared.route import endpoint, parse_route

# With one of these, the inventory has said whom to trust.
HOST_KEY_VARIABLES = (
    "proxmox_host_keys",
    "proxmox_ssh_host_key_checking",
    "ansible_host_key_checking",
    "ansible_ssh_host_key_checking",
)
_ARGUMENTS = ("ssh_args", "ssh_common_args", "ssh_extra_args")


def arguments(alias: str, *, accepts: bool) -> str:
    """Those of ssh that keep a key under the guest's own name in known_hosts."""
    return f"-o HostKeyAlias={alias}{' -o StrictHostKeyChecking=accept-new' * accepts} -o CheckHostIP=no"


def is_forbidden(address: str, variable: Callable[[str], Any]) -> bool:
    """`variable` gives one of the host's. `address` counts unless they name another.

    Arguments outrank the SSH config, so the ones that allow a first use would override its StrictHostKeyChecking yes.
    """
    plugin = connection_loader.get("drawbridge.proxmox.ssh", class_only=True)._load_name
    definitions = constants.config.get_configuration_definitions("connection", plugin)

    def option(name: str) -> Any:
        names = (source["name"] for source in definitions[name].get("vars", ()))
        given = {
            each: value
            for each in names
            if each != "inventory_hostname" and (value := variable(each)) not in (None, "")
        }
        return constants.config.get_config_value(name, plugin_type="connection", plugin_name=plugin, variables=given)

    try:
        settings = {name: option(name) for name in ("ssh_config", "ssh_host_key_checking")}
        route = parse_route(resolve_settings(settings, {}, os.environ), None)
        words = tuple(shlex.split(" ".join(option(name) or "" for name in _ARGUMENTS)))
        host = variable("ansible_ssh_host") or variable("ansible_host") or address
        target = endpoint(host, option("port"), option("remote_user"), ssh_args=words)
        # Ansible's own ssh connection knows nothing of proxmox_ssh_config.
        is_ours = str(variable("ansible_connection") or "drawbridge.").startswith("drawbridge.")
        configured = read_config(target, route.ssh_config if is_ours else None).get("stricthostkeychecking", ["ask"])
    except (Failure, ValueError):
        return True  # The connection will say what is wrong.
    return route.host_key_checking == "strict" or configured[0].lower() in ("yes", "true")
