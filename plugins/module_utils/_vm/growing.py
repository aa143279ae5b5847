"""The option grow, which is short for sizes in `disks`. Pure."""

from __future__ import annotations

import re

from .._core.errors import invalid_option
from .._core.options import Params
from .._core.properties import GIB, format_size, parse_size
from .._core.validation import validated
from .._pve.guest.model import Vm
from .device_options import DISK

_ENTRY = re.compile(r"\s*(\w+)\s*[:=]\s*(\+?)(.+)")


def with_growth(params: Params, vm: Vm | None) -> Params:
    """Unlike an entry of `disks`, it never adds a disk."""
    if not params.get("grow") or params["state"] == "absent":
        return params
    disks = list(params["disks"] or ())
    for entry in (_entry(text, vm) for text in params["grow"]):
        own = next((disk for disk in disks if disk["slot"] == entry["slot"]), None)
        if own and (own["size"] is not None or own["state"] != "present"):
            fix = "Give its size once, in grow or in disks."
            raise invalid_option(f"{entry['slot']} is to grow, and is given another size or state too.", fix=fix)
        disks = [*(disk for disk in disks if disk is not own), {**(own or entry), "size": entry["size"]}]
    return {**params, "disks": disks}


def _entry(text: str, vm: Vm | None) -> Params:
    if not (match := _ENTRY.fullmatch(text)):
        raise invalid_option(f"grow cannot hold {text!r}.", fix="Give a slot and a size, as scsi0:40G or scsi0:+10G.")
    slot, size = match[1], parse_size(f"grow of {match[1]}", match[3], GIB)
    drives = (vm.drives if vm else {}).items()
    sizes = {key: drive.size for key, drive in drives if drive.holds_data and not key.startswith(("efi", "tpm"))}
    if vm is None or slot not in sizes:
        raise invalid_option(
            f"{vm or 'A VM that does not exist'} has no disk {slot} to grow.",
            fix=f"Its disks: {', '.join(sizes) or 'none'}. To add one, use disks.",
        )
    if match[2] and sizes[slot] is None:
        raise invalid_option(f"The config of {vm} has no size for {slot}.", fix="Give the whole size, without +.")
    size += (sizes[slot] or 0) if match[2] else 0
    # A bare number would be GiB.
    return validated(DISK, {"slot": slot, "size": format_size(-(-size // 1024) * 1024)}, see="docs/how-to/ad-hoc.md")
