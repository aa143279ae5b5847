"""From a host's provision_vm to options of the vm module."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from typing import Any

from ...module_utils._core.errors import invalid_option
from .._controller.hand_over import agent_sets_password

_ROLE_VARIABLES = {"owner": "provision_owner", "adopt": "provision_adopt"}


def vm_options(vm: object, host: str, owner: object, *, wait: bool, bootstraps: bool) -> dict[str, Any]:
    if not vm or not isinstance(vm, Mapping) or not isinstance(vm.get("cloud_init") or {}, Mapping):
        raise invalid_option(
            "provision_vm is empty, or it or its cloud_init is not a mapping.",
            fix="Give it options of drawbridge.proxmox.vm, as in {clone: debian-13}. Check the indentation.",
        )
    for option, variable in _ROLE_VARIABLES.items():
        if option in vm:
            raise invalid_option(f"provision_vm cannot hold {option}.", fix=f"Set the variable {variable}.")
    if not owner or not str(owner).strip():
        raise invalid_option(
            "provision_owner is required, and is not set or is empty. It says whose VMs these are, so that two "
            "inventories with a host of the same name do not change or remove each other's VM.",
            fix="Add the line `provision_owner: NAME` to the inventory's variables, with a name that no other "
            "inventory on this cluster uses. For VMs that exist and were made without it, add "
            "`provision_owner: drawbridge`, which keeps them as they are.",
        )
    # A Windows guest gets its address from windows_bootstrap.
    waits = {"wait_for_address": "linux" if bootstraps else "auto", "wait_for_cloud_init": True} if wait else {}
    return {"name": host, "state": "started", "check_address": True, **waits, **vm, "owner": owner}


def withholding_password(
    options: Mapping[str, Any], variable: Callable[[str], Any], roles: Callable[[], Container[str]]
) -> dict[str, Any]:
    """Proxmox would keep a Windows password in clear text, where anyone who may edit cloud-init can read it."""
    cloud_init = options.get("cloud_init") or {}
    if cloud_init.get("password") is None or not agent_sets_password(cloud_init, variable, roles()):
        return dict(options)
    return {**options, "cloud_init": {"store_password": "unless_agent", **cloud_init}}
