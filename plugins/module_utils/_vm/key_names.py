"""Misspelt names in `config` and `unset`. To remove what does not exist would do nothing, and nothing would show it."""

from __future__ import annotations

import re

from .._core.errors import invalid_option
from .._core.foreign_names import PROXMOX_KEYS
from .._core.hints import is_proxmox_key, meant, rows_by_path
from .._core.spelling import nearest
from .._pve.guest.fields import forms_of
from .options import OPTIONS

# Fields that a VM can have, and that `config` does not set one by one.
_ONLY_REMOVED = {
    r"(ide|sata|scsi|virtio)\d+": "format media size bps bps_rd bps_wr cyls heads secs trans",
    "efidisk0": "efitype format ms-cert pre-enrolled-keys size",
    "tpmstate0": "format size version",
    "boot": "legacy order",
    "cpu": "reported-model",
    "machine": "type",
    "memory": "current",
}


def refuse_misspelt_key(option: str, key: str) -> None:
    """One that is like no other passes, since a newer Proxmox VE may have it."""
    if is_proxmox_key(key):
        return
    number = re.sub(r".*\D", "", key) or "0"
    keys = [each.replace("#", number) for each in PROXMOX_KEYS]
    rows = rows_by_path(OPTIONS)
    near = nearest(key, keys)
    paths = [key] if key in rows else meant(rows, "", key)
    if paths and not near:
        near = [each for each in keys if meant(rows, "", each) == paths]
    if near or paths:
        guess = f"Did you mean {' or '.join(near)}? " if near else ""
        fix = f"{guess}{option} takes the names that qm config shows, not those of the options."
        raise invalid_option(f"{option} names {key}, which is no key of Proxmox VE.", fix=fix, about=(option,))


def refuse_unknown_field(key: str, field: str) -> None:
    """Whatever the VM has, or a run that has removed the field could not be repeated."""
    others = (names.split() for pattern, names in _ONLY_REMOVED.items() if re.fullmatch(pattern, key))
    known = sorted({*forms_of(key), *next(others, ())})
    if field not in known:
        near = " or ".join(f"{key}.{each}" for each in nearest(field, known))
        guess = f"Did you mean {near}?" if near else f"It has: {', '.join(known)}."
        raise invalid_option(
            f"unset names {key}.{field}, but {key} has no field {field!r}.",
            fix=f"{guess} To drop a field of a newer Proxmox VE, give the whole of {key} in config.",
            about=("unset",),
        )
