"""Which VM a host stands for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils._core.errors import Failure, invalid_option
from ...module_utils._pve.cluster import same_name
from ...module_utils._pve.guest.identity import refuse_other_uuid
from ...module_utils._pve.guest.lookup import Lookup, ambiguous
from ...module_utils._pve.guest.model import Vm
from .listed import listed_uuid


@dataclass(frozen=True)
class Target:
    vmid: int | None
    name: str | None
    windows: bool = False  # as far as the variables tell
    uuid: str | None = None
    owner: str | None = None  # with one, the name does not lead to another owner's VM

    def __str__(self) -> str:
        return self.name or f"VM {self.vmid}"


def parse_target(vmid: object, records: list[object], host_name: str, owner: object = None) -> Target:
    """`records` are what the provision role and the inventory have noted of the VM, the one to trust first."""
    known = [record for record in records if isinstance(record, Mapping)]
    whose = str(owner) if owner else None
    if vmid not in (None, ""):
        if not (str(vmid).isascii() and str(vmid).isdigit()):
            raise invalid_option(f"proxmox_vmid is {vmid}, which is not a number.", fix="Set it to the VM's id.")
        same = _with_id(known, vmid)
        return Target(int(str(vmid)), None, any(record.get("os") == "windows" for record in same), _uuid(same))
    for record in known:
        if record.get("vmid") or record.get("name"):
            noted = int(record["vmid"]) if record.get("vmid") else None
            uuid = _uuid(_with_id(known, noted))
            return Target(noted, record.get("name") or None, record.get("os") == "windows", uuid, whose)
    return Target(None, host_name, owner=whose)


def find_vm(lookup: Lookup, target: Target) -> Vm:
    if target.vmid is None:
        found, wanted = lookup.by_name(str(target.name), owner=target.owner), f"named {target.name}"
        wanted += f" that is {target.owner}'s or nobody's" if target.owner else ""
    else:
        found, wanted = [*filter(None, [lookup.by_id(target.vmid)])], f"with the id {target.vmid}"
    if len(found) > 1:
        raise ambiguous(found, fix="Set proxmox_vmid for this host, or rename all but one.")
    if not found:
        raise Failure(
            "vm_not_found",
            f"There is no VM {wanted}.",
            fix="Set proxmox_vmid to the VM's id, and check that the API user has VM.Audit on it.",
        )
    # Proxmox hands out a removed VM's id again.
    if target.name and not same_name(found[0].name, target.name):
        raise Failure(
            "vmid_taken",
            f"The id {target.vmid} now belongs to a VM named {found[0].name or 'nothing'}, not {target.name}.",
            fix="Run again with --flush-cache, or set proxmox_vmid.",
        )
    # Another cluster, or a rebuilt VM, can have both the id and the name.
    refuse_other_uuid(found[0], {"uuid": target.uuid})
    return found[0]


def _with_id(records: list[Mapping[str, Any]], vmid: object) -> list[Mapping[str, Any]]:
    return [record for record in records if str(record.get("vmid")) == str(vmid)]


def _uuid(records: list[Mapping[str, Any]]) -> str | None:
    """The role notes it by itself, and the inventory within the config."""
    noted = (each.get("uuid") or listed_uuid(each) for each in records)
    return next(map(str, filter(None, noted)), None)
