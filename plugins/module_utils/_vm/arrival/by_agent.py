"""Does through the guest agent what cloud-init leaves undone, for a VM that has no user-data to carry a boothook."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ..._core.errors import Failure
from ..._pve.api import Api
from ..._pve.guest import agent
from ..._pve.guest.cloud_record import CloudRecord
from ..._pve.guest.lookup import vm_path
from ..._pve.guest.model import Vm
from ..._pve.guest.watch import GuestWatch
from ..._pve.privileges import PRIVILEGES
from ..._pve.refusals import Refused
from .marks import DEFAULT_ACCOUNT, delivered_keys, key_digests
from .scripts import for_the_agent

_COMMANDS = PRIVILEGES["VM.GuestAgent.Unrestricted"]
_ACCOUNT = re.compile(r"^([^:\n]+):[^:\n]*:(\d+):[^:\n]*:[^:\n]*:([^:\n]+):", re.MULTILINE)
_PEOPLE = range(1000, 65534)
_ROOT_TURNED_AWAY = "Please login as the user"


def may_run_commands(api: Api, vm: Vm) -> bool:
    """Asked first, so that a run which can change nothing sends no write."""
    where = f"/vms/{vm.vmid}"
    if not vm.has_agent or not {_COMMANDS.name, _COMMANDS.on_8} & api.privileges_at(where):
        return False
    try:
        with agent.turn(api, vm):
            commands = api.get(vm_path(vm, "agent", "info"))["result"].get("supported_commands", ())
    except Refused:
        return False
    return any(each["name"] == "guest-exec" and each["enabled"] for each in commands)


def has_its_keys(read: Callable[[str], str | None], vm: Vm, record: CloudRecord) -> bool:
    """Those of its config, and no retired one. Someone may have seen to that, or the guest never had the old."""
    lines: list[str] = []
    for name, uid, home in _ACCOUNT.findall(read("/etc/passwd") or ""):
        is_the_images = DEFAULT_ACCOUNT in record.accounts and int(uid) in _PEOPLE
        if is_the_images or name in (*record.accounts, "root", vm.config.get("ciuser")):
            lines += (read(f"{home}/.ssh/authorized_keys") or "").splitlines()
    held = key_digests(line for line in lines if _ROOT_TURNED_AWAY not in line)
    # A guest that has no key there may keep them in other files.
    return bool(held) and delivered_keys(vm, frozenset()) <= held and not held & record.retired


def mend_login(watch: GuestWatch, record: CloudRecord, confirmed: Callable[[], Vm]) -> None:
    """The script does no harm when it runs twice, so it does if the first outcome goes missing."""
    vm, script = watch.vm, for_the_agent(record, has_password="cipassword" in watch.vm.config)
    try:
        status = _run(watch, confirmed(), script)
    except Failure as failure:
        if failure.code != "api_answer_lost" and not (isinstance(failure, Refused) and failure.no_such_process):
            raise
        status = _run(watch, confirmed(), script)
    if status.get("exitcode") != 0:
        reason = " ".join(str(status.get("err-data", "")).split())[:200] or "the script did not finish"
        raise Failure(
            "cloud_init_edit_failed",
            f"The guest agent of {vm} could not apply the edit of {', '.join(sorted(record.blocked))}: {reason}.",
            fix="Let the agent read and write the authorized_keys files, or give the VM delivery: iso and restart it.",
        )


def _run(watch: GuestWatch, vm: Vm, script: str) -> dict[str, Any]:
    pid = watch.api.request("POST", vm_path(vm, "agent", "exec"), command=["/bin/sh"], **{"input-data": script})["pid"]
    for _attempt in watch.attempts(f"{vm} to take the edit of its login"):
        status = dict(watch.api.get(vm_path(vm, "agent", "exec-status"), pid=pid))
        if status.get("exited"):
            break
    return status
