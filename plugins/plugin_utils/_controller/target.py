"""Which VM a host stands for, as far as its variables tell. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...module_utils._core.errors import invalid_option
from ...module_utils._scout.target import Target
from .listed import VM_VARIABLE, listed_uuid, refuse_unnamed


def parse_target(host: str, variables: Mapping[str, Any], declared: Mapping[str, Any] | None) -> Target:
    """`declared` is provision_vm with its layers merged."""
    owner = _text(variables.get("provision_owner"))
    provisioned, listed = (_record(variables.get(name)) for name in ("provision_machine", VM_VARIABLE))
    records = [provisioned, listed]
    if (vmid := _id(variables.get("proxmox_vmid"), "proxmox_vmid")) is not None:
        return _noted(vmid, None, records)
    if provisioned.get("vmid") or provisioned.get("name"):
        return replace(_of(provisioned, records), owner=owner)
    if declared is None:
        is_listed = listed.get("vmid") or listed.get("name")
        return replace(_of(listed, records) if is_listed else Target(None, host), owner=owner)
    refuse_unnamed(host, declared, listed)
    name, former = _text(declared.get("name")) or host, _text(variables.get("provision_renamed_from"))
    vmid = _id(declared.get("vmid"), "provision_vm.vmid")
    # The inventory plugin joins a VM to the host of its name, whatever that host declares.
    is_the_listed = _text(listed.get("name")) == name and listed.get("owner") in (None, owner)
    found = _noted(vmid or (_id(listed.get("vmid"), VM_VARIABLE) if is_the_listed else None), name, [listed])
    node = found.node or _text(declared.get("node"))
    return replace(found, owner=owner, former=former, node=node, is_declared=True)


def _of(record: Mapping[str, Any], records: list[Mapping[str, Any]]) -> Target:
    target = _noted(_id(record.get("vmid"), VM_VARIABLE), _text(record.get("name")), records)
    return replace(target, windows=record.get("os") == "windows")


def _noted(vmid: int | None, name: str | None, records: list[Mapping[str, Any]]) -> Target:
    same = [record for record in records if vmid and str(record.get("vmid")) == str(vmid)]
    # The role notes the UUID by itself, and the inventory within the config.
    uuid = next(filter(None, (_text(each.get("uuid")) or listed_uuid(each) for each in same)), None)
    node = next(filter(None, (_text(each.get("node")) for each in same)), None)
    return Target(vmid, name, any(each.get("os") == "windows" for each in same), uuid, node=node)


def _record(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _text(value: object) -> str | None:
    return str(value).strip() if value else None


def _id(value: object, variable: str) -> int | None:
    if value in (None, ""):
        return None
    if not (str(value).isascii() and str(value).isdigit()):
        raise invalid_option(f"{variable} is {value}, which is not a number.", fix="Set it to the VM's id.")
    return int(str(value))
