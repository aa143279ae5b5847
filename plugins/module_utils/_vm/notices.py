"""Warnings about changes that do less, or more, than they seem to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._core.options import Params
from .._pve.guest.cloud_record import waiting_for_restart
from .._pve.guest.mark import owner_of
from .._pve.guest.model import Vm
from .._pve.guest.seed_names import is_seed
from .arrival.outlook import Outlook, delivery_of
from .pending import replugged
from .seed.model import given_parts
from .seed.user_data import lists_users
from .seed.vetting import data_notices
from .steps import Configure, Power, VmStep

_REPLACED_BY_USER_DATA = ("name", "ciuser", "cipassword", "sshkeys", "ciupgrade")


def restart_notice(vm: Vm, keys: Sequence[str]) -> str:
    return (
        f"{vm} needs a restart before these take effect: {', '.join(keys)}. "
        "Use state: restarted once, or restart_if_pending. A reboot inside the guest is not enough."
    )


def notices(params: Params, before: Vm | None, vm: Vm, steps: Sequence[VmStep], outlook: Outlook) -> Iterator[str]:
    changed = {key for step in steps if isinstance(step, Configure) for key in step.changes}
    if outlook.reprovisions and not vm.windows and Power("start") not in steps:
        yield f"When Proxmox next starts {vm}, the guest provisions itself again and gets new SSH host keys."
    ends_in_a_table = params.get("defers") or params.get("rolling")
    if vm.running and not ends_in_a_table and (keys := waiting_for_restart(vm, outlook.record)):
        yield restart_notice(vm, keys)
    if vm.hibernated and params["owner"] and params["owner"] != owner_of(vm):
        yield f"{vm} is hibernated, so it cannot be marked yet. Adopt it again once it is resumed."
    if before and Power("shutdown") not in steps and (slots := replugged(before, vm)):
        yield (
            f"For this change Proxmox pulls {', '.join(slots)} out of the running {vm} and plugs in a new card, so the "
            "guest loses its connections and may lose its address. restart_if_pending restarts the VM instead."
        )
    custom = vm.fields("cicustom")
    hidden = sorted(changed.intersection(_REPLACED_BY_USER_DATA))
    if hidden and not vm.windows and "user" in custom and not is_seed(custom["user"]):
        yield f"The user-data of {vm} hides {', '.join(hidden)} from the guest. Give cloud_init.user_data too."
    vendor = given_parts(params).get("vendor")
    if vendor and steps and delivery_of(vm) == "snippet" and "user" not in custom and lists_users(vendor):
        yield f"Proxmox's user-data hides the users in the vendor_data of {vm}. Give user_data too, if only {{}}."
    if custom and steps and delivery_of(vm) == "iso":
        yield f"The seed ISO of {vm} replaces Proxmox's drive, so the guest does not get {', '.join(custom.values())}."
    withheld = (params["cloud_init"] or {}).get("store_password") == "unless_agent"
    if withheld and vm.windows and vm.has_agent and "cipassword" in vm.config:
        yield (
            f"Proxmox holds a password of {vm} in clear text, which the guest agent makes needless. "
            "To remove it, list cipassword in unset. Then change the password."
        )
    if steps:
        yield from data_notices(params, vm)
    if vm.windows and "ciuser" in changed and vm.config.get("ciuser"):
        yield f"Cloudbase-Init ignores cloud_init.user. The account of {vm} is the one that its template names."
