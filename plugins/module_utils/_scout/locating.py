"""The VM that a host stands for."""

from __future__ import annotations

from .._core.errors import Failure
from .._pve.cluster import same_name
from .._pve.guest.identity import refuse_other_uuid
from .._pve.guest.lookup import Lookup, ambiguous
from .._pve.guest.model import Vm
from .._pve.guest.owners import is_anothers, is_settled, known_owner, meant_by
from .target import Target


def find_vm(lookup: Lookup, target: Target) -> Vm:
    if target.vmid is None:
        found, wanted = _by_name(lookup, target), f"named {target.name}"
        wanted += f" that is {target.owner}'s or nobody's" if target.owner else ""
    else:
        found, wanted = [*filter(None, [lookup.by_id(target.vmid)])], f"with the id {target.vmid}"
    if len(found) > 1:
        raise ambiguous(found, fix="Set proxmox_vmid for this host, or rename all but one.")
    if not found:
        first = "Run drawbridge.proxmox.up to make it. If it exists," if target.is_declared else None
        raise Failure(
            "vm_not_found",
            f"There is no VM {wanted}.",
            fix=f"{first or 'Set proxmox_vmid to the id of the VM, and'} check that the API user has VM.Audit on it.",
        )
    refuse_other(found[0], target)
    return found[0]


def has_its_name(name: str | None, target: Target) -> bool:
    return same_name(name, target.name) or same_name(name, target.former)


def refuse_other(vm: Vm, target: Target) -> None:
    # Proxmox hands out a removed VM's id again.
    if target.name and not has_its_name(vm.name, target):
        mend = "Correct vmid in provision_vm" if target.is_declared else "Set proxmox_vmid"
        raise Failure(
            "vmid_taken",
            f"The id {target.vmid} now belongs to a VM named {vm.name or 'nothing'}, not {target.name}.",
            fix=f"{mend}, or with a cached inventory run again with --flush-cache.",
        )
    # Another cluster, or a rebuilt VM, can have both the id and the name.
    refuse_other_uuid(vm, {"uuid": target.uuid})
    if target.is_declared and is_anothers(vm, target.owner):
        raise Failure(
            "vm_not_owned",
            f"{vm} belongs to {known_owner(vm)}, not to {target.owner}.",
            fix="Correct vmid in provision_vm, or provision_owner.",
        )


def _by_name(lookup: Lookup, target: Target) -> list[Vm]:
    found = lookup.by_name(str(target.name), owner=target.owner)
    if target.former and not any(is_settled(vm, target.owner) for vm in found):
        return meant_by(target.owner, [*found, *lookup.by_name(target.former, owner=target.owner)])
    return found
