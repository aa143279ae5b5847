"""Holding a task to the one VM that has a given SMBIOS UUID."""

from __future__ import annotations

from ..._core.errors import Failure
from ..._core.options import Option, Params
from .model import Vm

UUID = Option(
    "uuid",
    "str",
    "The SMBIOS UUID that the VM must have. Any other VM with that name or id is refused, and no VM is created.\n"
    "It is set for you if the task names the VM of a host from P(drawbridge.proxmox.vms#inventory).",
)


def refuse_other_uuid(vm: Vm | None, params: Params) -> None:
    """A VM that is missing is no problem for a task that removes something."""
    wanted = (params["uuid"] or "").strip().lower()
    if not wanted:
        return
    fix = "Check that the connection settings lead to the VM's own cluster. If it was rebuilt, refresh the inventory."
    if vm is None and params["state"] != "absent":
        named = params["name"] or f"with the id {params['vmid']}"
        raise Failure("vm_not_found", f"This cluster has no VM {named}, which is to have the UUID {wanted}.", fix=fix)
    if vm and wanted not in (vm.uuid, vm.as_running().uuid):
        raise Failure("vm_uuid_mismatch", f"{vm} has the UUID {vm.uuid or 'none'}, not {wanted}.", fix=fix)
