"""What Proxmox can copy from one node's storage to another's. Pure."""

from __future__ import annotations

from collections.abc import Mapping

from ..._pve.cluster import Storage

MIGRATE = ("dir", "btrfs", "zfspool", "lvmthin", "lvm")
HOLD_FILES = ("dir", "nfs", "cifs", "glusterfs")
_FIXED_VOLUMES = ("iscsi", "iscsidirect")


def streams(source: Storage, target: Storage, disk_format: str) -> bool:
    """Whether a volume that QEMU does not mirror can be sent. ZFS knows no stream but its own, and none converts."""
    if "zfspool" in (source.type, target.type):
        return source.type == target.type
    return target.type in (HOLD_FILES if disk_format != "raw" else (*MIGRATE, *HOLD_FILES))


def way_between(storages: Mapping[str, Storage], *nodes: str) -> Storage | None:
    """A shared storage that can hold a disk while its VM moves."""
    usable = (each for each in storages.values() if "images" in each.content and each.type not in _FIXED_VOLUMES)
    shared = (each for each in usable if each.shared and all(map(each.serves, nodes)))
    return min(shared, key=lambda each: each.name, default=None)


def copy_on(storage: Storage, disk_format: str) -> str:
    """Stands for a copy, which has no name yet. Block storage makes it raw."""
    return f"{storage.name}:new" + (f".{disk_format}" if disk_format != "raw" and storage.type in HOLD_FILES else "")
