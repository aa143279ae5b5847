"""Takes retired keys from a guest through its agent, for a VM that has no user-data to carry a boothook."""

from __future__ import annotations

from ..._core.errors import Failure
from ..._pve.api import Api
from ..._pve.guest import agent
from ..._pve.guest.cloud_record import CloudRecord
from ..._pve.guest.lookup import vm_path
from ..._pve.guest.model import Vm
from ..._pve.privileges import PRIVILEGES
from ..._pve.refusals import Refused
from ..boot.watch import GuestWatch
from .scripts import revocation

_COMMANDS = PRIVILEGES["VM.GuestAgent.Unrestricted"]


def may_revoke(api: Api, vm: Vm) -> bool:
    """Asked first, so that a run which can change nothing sends no write."""
    where = f"/vms/{vm.vmid}"
    if not vm.has_agent or not {_COMMANDS.name, _COMMANDS.on_8} & set(api.get("access/permissions", path=where)[where]):
        return False
    try:
        with agent.turn(api, vm):
            commands = api.get(vm_path(vm, "agent", "info"))["result"].get("supported_commands", ())
    except Refused:
        return False
    return any(each["name"] == "guest-exec" and each["enabled"] for each in commands)


def revoke(watch: GuestWatch, record: CloudRecord) -> None:
    api, vm = watch.api, watch.vm
    script = {"input-data": f"set -e\n{revocation(record)}"}
    pid = api.request("POST", vm_path(vm, "agent", "exec"), command=["/bin/sh"], **script)["pid"]
    for _attempt in watch.attempts(f"{vm} to drop the keys that were removed"):
        status = api.get(vm_path(vm, "agent", "exec-status"), pid=pid)
        if status.get("exited"):
            break
    if status.get("exitcode") != 0:
        reason = " ".join(str(status.get("err-data", "")).split())[:200] or "the script did not finish"
        raise Failure(
            "cloud_init_edit_failed",
            f"The keys that were removed from the declaration of {vm} could not be taken from its guest: {reason}.",
            fix="Make its authorized_keys files writable for root, then run again.",
        )
