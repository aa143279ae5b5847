"""Volumes that a plan has yet to make, in words. In its data, they have stand-ins for names. Pure."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .._core.properties import format_size
from .._pve.guest.model import Drive
from .._pve.guest.values import DRIVE, fields_of

# A copy of another volume, or one that Proxmox is asked to allocate.
_COPY = re.compile(r"[^:/]+:new(\.\w+|-cloudinit)?")
_BLANK = re.compile(r"[^:/]+:(\d+(\.\d+)?|cloudinit)")
_SEED = re.compile(r"([^,=:]+):(iso|snippets)/drawbridge-v1-(?:new\.\w+|\d+\.new)-[^,]+")
# Proxmox ignores the size that these are asked for with.
_FIXED_SIZE = ("efidisk", "tpmstate")


def in_words(key: str, value: str, grown_to: str | None = None) -> str:
    """`40G on shared, ssd=1` for `shared:new,size=40G,ssd=1`. A value that names what exists stays as it is."""
    if key == "cicustom":
        return _SEED.sub(r"a snippet on \1", value)
    if not DRIVE.fullmatch(key):
        return value
    fields = fields_of(key, value)
    drive = Drive(fields.pop("file", ""), None, cdrom=False)
    if _SEED.fullmatch(drive.volume):
        return f"a seed ISO on {drive.storage}"
    is_copy = _COPY.fullmatch(drive.volume)
    if not (is_copy or _BLANK.fullmatch(drive.volume)):
        return value
    if drive.cloud_init:
        return f"a cloud-init drive on {drive.storage}"
    asked = format_size(drive.asked_size) if drive.asked_size and not key.startswith(_FIXED_SIZE) else None
    size, source = fields.pop("size", asked), fields.pop("import-from", None)
    fields |= {"format": drive.format} if drive.format != "raw" else {}
    # A clone has the field from a template that is itself only planned.
    origin = [f"from {source}"] if source and not is_copy else []
    rest = (f"{name}={text}" for name, text in sorted(fields.items()))
    return ", ".join([f"{grown_to or size or 'a disk'} on {drive.storage}", *origin, *rest])


def as_moved(old: Mapping[str, str], new: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """A drive's fields before and after. If it moves, they have its storage and format in place of its volume."""
    if not ("file" in old and _COPY.fullmatch(new.get("file", ""))):
        return dict(old), dict(new)
    before, after = _placed(old), _placed(new)
    if all(before[name] == after[name] for name in ("storage", "format")):
        after["storage"] += " (a new copy)"
    return before, after


def _placed(fields: Mapping[str, str]) -> dict[str, str]:
    drive = Drive(fields["file"], None, cdrom=False)
    rest = {name: text for name, text in fields.items() if name not in ("file", "format")}
    return {"storage": drive.storage, "format": drive.format, **rest}
