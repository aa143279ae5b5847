"""What Proxmox or QEMU would refuse in a property string, found before the first write. What a VM has always passes."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Mapping

from .._core.errors import Failure, invalid_option
from .._pve.guest.fields import WAYS, forms_of
from .._pve.guest.model import Vm
from .._pve.guest.values import DRIVE, fields_of, is_property_string, is_zero, vlan_ranges


def check_fields(key: str, fields: Mapping[str, str | None], vm: Vm, *, dotted: bool = False) -> None:
    forms, stored = forms_of(key), vm.fields(key)
    for name, text in fields.items():
        if text is None or text == stored.get(name):
            continue
        about = (f"{key}.{name}",) if dotted else (key, name)
        if name not in forms and name not in stored:
            raise _unknown(key, name, about)
        is_backwards = name == "trunks" and not all(vlan_ranges(text))
        if name in forms and (is_backwards or not forms[name].takes(text)):
            raise invalid_option(
                f"{name} of {key} cannot be {text!r}.", fix=f"Give {forms[name].wording}.", about=about
            )


def _unknown(key: str, name: str, about: tuple[str, ...]) -> Failure:
    known = sorted(forms_of(key))
    nearest = difflib.get_close_matches(name, known, n=1, cutoff=0.7)
    guess = f"Did you mean {nearest[0]}?" if nearest else f"It has: {', '.join(known)}."
    return invalid_option(
        f"{key} has no field {name!r}.",
        fix=f"{guess} For a field of a newer Proxmox VE, give the whole of {key} in config.",
        about=about,
    )


def refuse_misfits(before: Vm | None, after: Vm) -> None:
    """Fields that are each right, and do not go together."""
    stored = before.config if before else {}
    for key, value in after.config.items():
        if value != stored.get(key) and is_property_string(key):
            known = set(_misfits(key, fields_of(key, stored[key]))) if key in stored else set()
            for cause, fix in (each for each in _misfits(key, after.fields(key)) if each not in known):
                raise invalid_option(f"{key} of {after.name} would have {cause}.", fix=fix, about=(key,))


def _misfits(key: str, fields: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name, form in forms_of(key).items():
        if form.required and name not in fields:
            yield f"no {name}", f"Give {key}.{name} in config: {form.wording}."
    if DRIVE.fullmatch(key):
        yield from _of_limits({name for name, text in fields.items() if not is_zero(text)})
        if fields.get("aio") == "native" and fields.get("cache", "none") not in ("none", "directsync"):
            yield "aio=native with a host cache, and the VM would not start", "Use cache: none, or another aio."


def _of_limits(limits: set[str]) -> Iterator[tuple[str, str]]:
    for unit, of_bursts in (("mbps", "bps"), ("iops", "iops")):
        for way in WAYS:
            limit, burst, length = f"{unit}{way}", f"{unit}{way}_max", f"{of_bursts}{way}_max_length"
            if way and {unit, limit} <= limits:
                yield f"both {unit} and {limit}", "Set one of them to 0."
            for name, needed in ((burst, limit), (length, burst)):
                if name in limits and needed not in limits:
                    yield f"{name} without {needed}", f"Give {needed} too, or remove {name}."
