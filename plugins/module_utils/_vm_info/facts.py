"""One VM as plain data, with no password in it."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from .._pve.guest.cloud_record import cloud_record, waiting_for_restart
from .._pve.guest.mark import notes_of
from .._pve.guest.model import Vm
from .._pve.guest.values import fields_of, is_property_string, split_ssh_keys, split_tags
from .model import Reach, VmEntry

# Raw QEMU arguments are where VNC, SPICE and fw_cfg passwords go. The description has a field of its own.
_LEFT_OUT = ("cipassword", "args", "digest", "description")
_NUMBER = re.compile(r"0|[1-9][0-9]{0,14}")
_TEXT_KEYS = ("name", "ciuser", "parent", "searchdomain")
_TEXT_FIELDS = ("serial", "wwn", "version", "sku", "product", "host", "trunks")


def facts_of(entry: VmEntry, vm: Vm | None, owner: str | None, reach: Reach) -> dict[str, Any]:
    """`vm` is None on an offline node."""
    return {
        "vmid": entry.vmid,
        "name": entry.name,
        "node": entry.node,
        "status": entry.status,
        "template": entry.template,
        "tags": list(entry.tags),
        "pool": entry.pool,
        "lock": entry.lock,
        "uptime": entry.uptime,
        "owner": owner,
        "addresses": list(reach.addresses),
        "address_source": reach.source,
        "host_keys": list(reach.host_keys),
        "os": vm and _os_family(vm),
        "ostype": vm and vm.config.get("ostype", "other"),
        "description": vm and notes_of(vm),
        "cloud_init_user": vm and (vm.config.get("ciuser", "").strip() or None),
        "pending": waiting_for_restart(replace(vm, running=entry.status != "stopped"), cloud_record(vm)) if vm else [],
        "disks": _disks(vm) if vm else [],
        "nics": _nics(vm) if vm else [],
        "config": {key: _parsed(key, vm.config[key]) for key in sorted(vm.config) if key not in _LEFT_OUT}
        if vm
        else {},
    }


def _os_family(vm: Vm) -> str:
    if vm.windows:
        return "windows"
    return "linux" if vm.config.get("ostype") in ("l24", "l26") else "other"


def _disks(vm: Vm) -> list[dict[str, Any]]:
    return [
        {"slot": slot, "storage": drive.storage or None, "volume": drive.volume, "size": drive.size}
        for slot, drive in vm.drives.items()
        if drive.holds_data
    ]


def _nics(vm: Vm) -> list[dict[str, Any]]:
    return [
        {
            "slot": slot,
            "model": nic.get("model"),
            "mac": nic.get("macaddr"),
            "bridge": nic.get("bridge"),
            "vlan": int(nic["tag"]) if "tag" in nic else None,
        }
        for slot, nic in vm.nics.items()
    ]


def _parsed(key: str, value: str) -> Any:
    if is_property_string(key):
        return {name: text if name in _TEXT_FIELDS else _typed(text) for name, text in fields_of(key, value).items()}
    if key == "tags":
        return split_tags(value, keep_case=True)
    if key == "sshkeys":
        return split_ssh_keys(value)
    return value.strip() if key in _TEXT_KEYS else _typed(value.strip())


def _typed(text: str) -> str | int:
    return int(text) if _NUMBER.fullmatch(text) else text
