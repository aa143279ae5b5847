"""What the name of a disk's volume tells."""

from __future__ import annotations

import re

# In a directory the folder names the owner, and elsewhere the volume does. A linked clone's base comes before either.
_OWNER = re.compile(r"[:/](?:(\d+)/[^/]+|(?:vm|base)-(\d+)-[^/]*)$")
_BASE = re.compile(r"(?<=:)(?:\d+/)?base-[^/]+/")
_LUN = re.compile(r"[^:]+:(\d+\.\d+\.\d+\..*|lun\d+)")


def belongs_to(volume: str, vmid: int | None) -> bool:
    """Whether Proxmox deletes it with that VM. A third party's storage has names of its own, and is assumed to."""
    if volume.startswith("/") or ":" not in volume or _LUN.fullmatch(volume):
        return False
    return named_after(volume) in (None, vmid)


def named_after(volume: str) -> int | None:
    """The id of the guest that a disk's volume is named after."""
    match = None if volume.startswith("/") or ":import/" in volume else _OWNER.search(volume)
    return int(match[1] or match[2]) if match else None


def base_of(volume: str) -> int | None:
    """The id of the template that a linked clone's volume rests on. LVM-thin does not tell."""
    match = re.search(r":(?:\d+/)?base-(\d+)-[^/]+/", volume)
    return int(match[1]) if match else None


def spellings(volume: str) -> set[str]:
    """A linked clone's volume can be attached with its base in the name or without."""
    return {volume, _BASE.sub("", volume)}
