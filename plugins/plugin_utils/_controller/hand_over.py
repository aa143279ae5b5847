"""The connection variables that lead later plays to a provisioned VM."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from typing import Any

from ...module_utils._pve.guest.watch import BOOT_SECONDS
from . import first_use

# The other names under which an inventory may already have set a variable.
_ALIASES = {
    "ansible_host": ("ansible_ssh_host", "ansible_winrm_host"),
    "ansible_user": ("ansible_ssh_user", "ansible_winrm_user"),
    "ansible_port": ("ansible_winrm_port", "ansible_winrm_scheme"),
    "ansible_password": ("ansible_winrm_pass", "ansible_winrm_password"),
    "proxmox_winrm_certificate": ("ansible_winrm_ca_trust_path", "ansible_winrm_server_cert_validation"),
}
# Ansible gives a task these for the host that it is delegated to.
_SET_PER_TASK = ("ansible_connection", "ansible_host", "ansible_ssh_host")
BOOTSTRAP_ROLE = "drawbridge.proxmox.windows_bootstrap"
# The role fills the password in, so that none is in a result.
_FILLED_IN = "from the role's variables"
# A new listener, address or firewall rule takes a moment to answer.
_SETTLING_SECONDS = 120


def is_windows(vm: Mapping[str, Any]) -> bool:
    return str(vm.get("ostype", "")).startswith("w")


def connection_variables(
    vm: Mapping[str, Any], has_password: bool, declared: Container[str], variable: Callable[[str], Any]
) -> dict[str, Any]:
    """`vm` is a result of the vm module. What the inventory has `declared` is never overridden."""
    if vm["status"] != "running":
        return {}
    offered = {
        "ansible_host": next(iter(vm["addresses"]), None),
        **(_windows(vm, has_password, declared) if is_windows(vm) else _linux(vm, declared, variable)),
    }
    return _undeclared(offered, declared)


def bootstrapped_variables(
    guest: Mapping[str, Any], declared: Container[str], *, declared_user: str | None, has_password: bool, changed: bool
) -> dict[str, Any]:
    """`guest` is what windows_bootstrap found. Its administrator's password is never offered for another account."""
    same_user = (declared_user or guest["user"]).lower().removeprefix(".\\") == guest["user"].lower()
    offered = {
        "ansible_connection": "drawbridge.proxmox.winrm",
        "ansible_host": next(iter(guest["addresses"]), None),
        "ansible_port": None if "ansible_connection" in declared else 5986,
        "ansible_user": guest["user"],
        "ansible_password": _FILLED_IN if has_password and same_user else None,
        "proxmox_winrm_certificate": guest["certificate"],
        "proxmox_winrm_wait": _SETTLING_SECONDS if changed else None,
    }
    return _undeclared(offered, declared)


def declared_names(inventory: Mapping[str, Any]) -> set[str]:
    """What an earlier role handed over is ours to replace."""
    return set(inventory) - set(inventory.get("__provision_handed_over", ()))


def uses_http(variables: Mapping[str, Any]) -> bool:
    """Whether the inventory has later plays use WinRM over HTTP."""
    own = {name: str(variables[name]) for name in declared_names(variables) if name.startswith("ansible_")}
    scheme, port = own.get("ansible_winrm_scheme"), own.get("ansible_winrm_port", own.get("ansible_port"))
    return scheme == "http" if scheme else port == "5985"


def _undeclared(offered: Mapping[str, Any], declared: Container[str]) -> dict[str, Any]:
    return {
        name: value
        for name, value in offered.items()
        if value and not any(alias in declared for alias in (name, *_ALIASES.get(name, ())))
    }


def _linux(vm: Mapping[str, Any], declared: Container[str], variable: Callable[[str], Any]) -> dict[str, Any]:
    return {
        "ansible_connection": "drawbridge.proxmox.ssh",
        "ansible_user": vm["cloud_init_user"],
        "proxmox_host_keys": vm["host_keys"],
        "ansible_ssh_extra_args": _own_known_host(vm, declared, variable),
    }


def _own_known_host(vm: Mapping[str, Any], declared: Container[str], variable: Callable[[str], Any]) -> str | None:
    """A key that no agent vouches for is kept under a name that a new or rebuilt VM does not share."""
    if vm["host_keys"] or not vm["uuid"] or any(name in declared for name in first_use.HOST_KEY_VARIABLES):
        return None
    not_the_users = {*(variable("__provision_handed_over") or ()), *(n for n in _SET_PER_TASK if n not in declared)}
    address = next(iter(vm["addresses"]), vm["name"])
    if first_use.is_forbidden(address, lambda name: None if name in not_the_users else variable(name)):
        return None
    return first_use.arguments(vm["host_key_alias"], accepts=vm["host_key_trust"] == "first_use")


def _windows(vm: Mapping[str, Any], has_password: bool, declared: Container[str]) -> dict[str, Any]:
    return {
        "ansible_connection": "drawbridge.proxmox.winrm",
        # Another connection, such as ssh or psrp, has its own port.
        "ansible_port": None if "ansible_connection" in declared else 5985,
        "ansible_user": "Administrator",
        "ansible_password": _FILLED_IN if has_password else None,
        # The address shows minutes before Windows has renamed itself, restarted and opened WinRM.
        "proxmox_winrm_wait": BOOT_SECONDS if vm["uptime"] < BOOT_SECONDS else None,
    }


def wants_bootstrap(variables: Mapping[str, Any]) -> bool:
    """Whether `up` runs windows_bootstrap on a host with these variables, if its VM is Windows."""
    if "windows_bootstrap_method" in variables:
        return bool(variables["windows_bootstrap_method"] != "none")
    if "windows_bootstrap_admin_password" in variables:
        return True
    return bool(cloud_init_of(variables).get("password") or variables.get("windows_bootstrap_disks"))


def agent_sets_password(cloud_init: Mapping[str, Any], variables: Mapping[str, Any], *, follows: bool) -> bool:
    """Whether windows_bootstrap is known to follow, and to set this password through the agent if there is one."""
    method, own = variables.get("windows_bootstrap_method"), variables.get("windows_bootstrap_admin_password")
    is_known = follows or bool(method) or own is not None
    return is_known and method in (None, "auto", "agent") and own in (None, cloud_init.get("password"))


def cloud_init_of(variables: Mapping[str, Any]) -> Mapping[str, Any]:
    vm = variables.get("provision_vm")
    section = vm.get("cloud_init") if isinstance(vm, Mapping) else None
    return section if isinstance(section, Mapping) else {}
