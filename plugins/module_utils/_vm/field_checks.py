"""What Proxmox or QEMU would refuse in a property string, found before the first write. What a VM has always passes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from .._core.errors import Failure, invalid_option
from .._core.spelling import nearest
from .._pve.guest.fields import WAYS, forms_of
from .._pve.guest.model import Vm
from .._pve.guest.values import DRIVE, fields_of, is_property_string, split_list

_ABOVE_ZERO = re.compile(r"(?=.*[1-9])\d+(\.\d+)?")
_BOOTABLE = re.compile(r"(ide|sata|scsi|virtio|net|hostpci|usb)\d+")


def check_fields(key: str, fields: Mapping[str, str | None], vm: Vm, *, dotted: bool = False) -> None:
    forms, stored = forms_of(key), vm.fields(key)
    for name, text in fields.items():
        if text is None or text == stored.get(name):
            continue
        about = (f"{key}.{name}",) if dotted else (key, name)
        if name not in forms and name not in stored:
            raise _unknown(key, name, about)
        if name in forms and not forms[name].takes(text):
            raise invalid_option(
                f"{name} of {key} cannot be {text!r}.", fix=f"Give {forms[name].wording}.", about=about
            )


def _unknown(key: str, name: str, about: tuple[str, ...]) -> Failure:
    known = sorted(forms_of(key))
    near = nearest(name, known)
    guess = f"Did you mean {' or '.join(near)}?" if near else f"It has: {', '.join(known)}."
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


def refuse_missing_boot_devices(vm: Vm) -> None:
    """For a boot order that is about to be written."""
    missing = [slot for slot in split_list(vm.fields("boot").get("order", "")) if slot not in vm.config]
    if missing:
        devices = ", ".join(sorted(key for key in vm.config if _BOOTABLE.fullmatch(key))) or "none"
        raise invalid_option(
            f"The boot order names {', '.join(missing)}, which {vm.name} would not have.",
            fix=f"Declare the device, or take it out of boot_order. The VM would have: {devices}.",
            about=("boot_order",),
        )


def _misfits(key: str, fields: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name, form in forms_of(key).items():
        if form.required and name not in fields:
            yield f"no {name}", f"Give {key}.{name} in config: {form.wording}."
    if DRIVE.fullmatch(key):
        yield from _of_limits(fields)
        if fields.get("aio") == "native" and fields.get("cache", "none") not in ("none", "directsync"):
            yield "aio=native with a host cache, and the VM would not start", "Use cache: none, or another aio."
    for gateway, address in (("gw", "ip"), ("gw6", "ip6")):
        if gateway in fields and "/" not in fields.get(address, ""):
            yield f"{gateway} without a static {address}, and the guest would get no address", "Give both, or neither."
    flags = split_list(fields.get("flags", ""))
    for flag in (each[1:] for each in flags if each.startswith("+") and f"-{each[1:]}" in flags):
        yield f"both +{flag} and -{flag}", "Keep one of them."
    if fields.get("viommu") == "intel" and "q35" not in fields.get("type", ""):
        yield "viommu=intel without q35", "Give machine: q35, or use viommu=virtio."


def _of_limits(fields: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    limits = {name: float(text) for name, text in fields.items() if _ABOVE_ZERO.fullmatch(text)}
    for unit, of_bursts in (("mbps", "bps"), ("iops", "iops")):
        for way in WAYS:
            limit, burst, length = f"{unit}{way}", f"{unit}{way}_max", f"{of_bursts}{way}_max_length"
            if way and {unit, limit} <= limits.keys():
                yield f"both {unit} and {limit}", "Set one of them to 0."
            for name, needed in ((burst, limit), (length, burst)):
                if name in limits and needed not in limits:
                    yield f"{name} without {needed}", f"Give {needed} too, or remove {name}."
            if 0 < limits.get(burst, 0) < limits.get(limit, 0):
                yield f"{burst} below {limit}, and the VM would not start", f"Raise {burst}, or set it to 0."
