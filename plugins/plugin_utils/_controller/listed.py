"""Holds a task to the VM that the inventory plugin found for its host. Two clusters may share an id and a name."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ...module_utils._core.errors import invalid_option
from .broker import run_directory

VM_VARIABLE = "proxmox_vm"
# The inventory is read before Ansible forks, so the workers have these without a file or a variable.
_SOURCES: dict[str, Mapping[str, Any]] = {}


def with_uuid(options: Mapping[str, Any], listed: object) -> dict[str, Any]:
    """`listed` is the host's proxmox_vm. Options that name another VM, or give a UUID, stay as they are."""
    if not isinstance(listed, Mapping) or options.get("uuid"):
        return dict(options)
    uuid = listed_uuid(listed)
    named = any(
        options.get(key) and str(options[key]).strip().lower() == str(listed.get(key)).lower()
        for key in ("name", "vmid")
    )
    return {**options, "uuid": uuid} if uuid and named and not _removal(uuid).exists() else dict(options)


def refuse_unnamed(host: str, declared: Mapping[str, Any], listed: object) -> None:
    """`declared` is provision_vm. Without a name it means the host's, and `up` would make a second VM."""
    name = listed.get("name") if isinstance(listed, Mapping) and listed_uuid(listed) else None
    if name and str(name).lower() != host.lower() and not (declared.get("name") or declared.get("vmid")):
        raise invalid_option(
            f"The inventory plugin lists the VM {name} as {host}, but its provision_vm has no name, and so means a VM "
            f"named {host}.",
            fix='Add name: "{{ proxmox_vm.name }}" to provision_vm.',
        )


def listed_uuid(listed: object) -> str | None:
    """Users may have a proxmox_vm of their own, in any shape. The inventory plugin's holds no expression."""
    for key in ("config", "smbios1", "uuid"):
        listed = listed.get(key) if isinstance(listed, Mapping) else None
    return listed if isinstance(listed, str) else None


def note_source(host: str, settings: Mapping[str, Any]) -> None:
    _SOURCES[host] = settings


def source_of(host: str) -> Mapping[str, Any] | None:
    """The connection settings with which the inventory plugin found the host, if it ran in this process."""
    return _SOURCES.get(host)


def all_sources() -> list[Mapping[str, Any]]:
    return list({id(each): each for each in _SOURCES.values()}.values())


def note_removal(uuid: str) -> None:
    """The inventory was read before this run removed the VM, which a later task may make anew."""
    _removal(uuid).touch()


def _removal(uuid: str) -> Path:
    return run_directory() / f"drawbridge-removed-{quote(uuid, safe='')}"
