"""The source record, which says what a VM's boot disk was cloned from. See docs/stored-data.md."""

from __future__ import annotations

from .model import Vm
from .records import SOURCE


def source_record(source: Vm) -> dict[str, str]:
    return {"name": source.name, "id": str(source.vmid or ""), "identity": identity_of(source)}


def identity_of(source: Vm) -> str:
    """A template that is built anew may get its old name and id."""
    return source.uuid or f"{source.vmid}.{source.config.get('meta', '').rpartition('ctime=')[2]}"


def host_key_alias(vm: Vm) -> str:
    """The guest's name in known_hosts. A rebuilt one has new keys under the old UUID."""
    return "-".join(filter(None, ("drawbridge", vm.uuid, SOURCE.of(vm).get("disk"))))
