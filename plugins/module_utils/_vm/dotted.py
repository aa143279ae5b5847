"""The keys of `config` that name one field, such as scsi0.werror. They build on what the options make."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .._core.errors import Failure, invalid_option
from .._core.options import Params
from .._core.properties import wire_value
from .._pve.guest.fields import FLAG, FREEZE_FS, as_flag, forms_of
from .._pve.guest.model import Vm
from .._pve.guest.values import is_on, is_property_string
from .edits import Edit, Merge

_KEY = re.compile(
    r"(ide|sata|scsi|virtio|net|ipconfig|hostpci|usb|numa|virtiofs|unused)(0|[1-9]\d*)"
    r"|(efidisk|tpmstate|audio|rng)0|smbios1|\D+"
)
_DEVICE = re.compile(r"(ide|sata|scsi|virtio|net|hostpci|usb)\d+")
# Written as a field, these would only change what the config claims, or would pass by their option's rules.
_ELSEWHERE = {
    r"(efidisk|tpmstate)0\..*": "Use efi_disk or tpm.",
    r"(ide|sata|scsi|virtio)\d+\.(file|volume|size|format|media|import-from)|unused.*": "Use an entry of disks.",
    r".*\.bps(_rd|_wr)?": "Proxmox VE stores it as no limit. Use mbps, mbps_rd or mbps_wr.",
    r".*\.(cyls|heads|secs|trans)": "Proxmox VE 9 no longer has it. Remove it.",
    r"smbios1\.base64": "Give the other fields as plain text. They are encoded for you.",
    r"boot\..*": "Use boot_order.",
    r"machine\.type": "Use the option machine.",
    r"memory\..*": "Use the option memory.",
}
# Options that Proxmox has under another name. In `unset`, theirs would remove nothing, and nothing would show that.
_PROXMOX_NAMES = {
    r"(net\d+)\.vlan": r"\1.tag",
    r"(net\d+)\.mac": r"\1.macaddr",
    r"net(\d+)\.(ip6?)": r"ipconfig\1.\2",
    r"(?:net|ipconfig)(\d+)\.gateway(6?)": r"ipconfig\1.gw\2",
    r"(hostpci\d+)\.primary_gpu": r"\1.x-vga",
    r"(startup\.(?:up|down))_delay": r"\1",
    r"cpu\.type": "cpu.cputype",
    r"cpu\.(cores|sockets|numa)": r"\1",
}
# YAML reads on and off as booleans.
_WORDS = {("discard", "1"): "on", ("discard", "0"): "ignore", ("videostreaming", "0"): "off"}
_NOT_SMBIOS_TEXT = ("uuid", "base64")


@dataclass(frozen=True)
class SetSmbios:
    """Proxmox takes text there only in base64, which one flag turns on for all the fields."""

    fields: Mapping[str, str]
    key: str = "smbios1"

    def render(self, vm: Vm) -> str | None:
        stored = vm.fields(self.key)
        plain = self.fields if is_on(stored.get("base64", "0")) else {**stored, **self.fields}
        encoded = {
            name: base64.b64encode(text.encode()).decode()
            for name, text in plain.items()
            if name not in _NOT_SMBIOS_TEXT
        }
        return Merge(self.key, {**plain, **encoded, **({"base64": "1"} if encoded else {})}).render(vm)


def is_dotted(name: object) -> bool:
    return "." in str(name)


def dotted_fields(params: Params) -> dict[str, dict[str, str]]:
    """By key. Refuses what is wrong whatever the VM has."""
    found: dict[str, dict[str, str]] = {}
    for name, value in (params["config"] or {}).items():
        if is_dotted(name):
            key, _dot, field = str(name).partition(".")
            _check_name(str(name), key, params)
            found.setdefault(key, {})[field] = _text(key, field, value)
    return found


def refuse_option_name(where: str, name: str) -> None:
    for pattern, own in _PROXMOX_NAMES.items():
        if match := re.fullmatch(pattern, name):
            fix = f"It takes the names of qm config, where that is {match.expand(own)}."
            raise invalid_option(f"{where} cannot hold {name}.", fix=fix, about=(name,))


def dotted_edits(params: Params, edited: Vm) -> Iterator[Edit]:
    """`edited` is the VM after the other edits."""
    doomed = {disk["slot"] for disk in params["disks"] or () if disk["state"] == "destroyed"}
    for key, fields in dotted_fields(params).items():
        device = key.replace("ipconfig", "net")
        if _DEVICE.fullmatch(device) and (device not in edited.config or device in doomed):
            name = f"{key}.{min(fields)}"
            raise invalid_option(
                f"config has {name}, but {edited.name or 'the VM'} is to have no {device}.",
                fix=f"Declare {device}, or take {name} out. A later layer does that with null.",
                about=(name,),
            )
        yield from _edits(key, fields)


def without_fields_of(options: Params, is_left_out: Callable[[str], object]) -> dict[str, Any]:
    """For a stage in which the VM lacks those keys."""
    config = options.get("config") or {}
    kept = {name: config[name] for name in config if not (is_dotted(name) and is_left_out(str(name).partition(".")[0]))}
    return {**options, "config": kept}


def _edits(key: str, fields: Mapping[str, str]) -> Iterator[Edit]:
    if key == "smbios1":
        yield SetSmbios(fields)
    elif key == "agent" and fields.keys() & set(FREEZE_FS):
        yield Merge(key, {**dict.fromkeys(FREEZE_FS), **fields})
    else:
        # A disk's serial has rules of its own.
        yield Merge(key, {name: text for name, text in fields.items() if name != "serial"})


def _check_name(name: str, key: str, params: Params) -> None:
    if not (_KEY.fullmatch(key) and is_property_string(key)):
        raise _refused(name, f"{key} is no key that has fields", "Name one such as scsi0, net0, cpu or agent.")
    refuse_option_name("config", name)
    for pattern, fix in _ELSEWHERE.items():
        if re.fullmatch(pattern, name):
            raise invalid_option(f"config cannot hold {name}.", fix=fix, about=(name,))
    if key in params["config"]:
        raise _refused(name, f"it also has the whole of {key}", f"Put the field into {key}, or give only fields.")


def _refused(name: str, reason: str, fix: str) -> Failure:
    return invalid_option(f"config cannot hold {name!r}: {reason}.", fix=fix, about=(name,))


def _text(key: str, field: str, value: object) -> str:
    """Property strings have no quoting, so a comma would smuggle in another field."""
    items = value if isinstance(value, list) else [value]
    is_plain = all(isinstance(item, (str, int, float)) for item in items)
    text = ";".join(wire_value(item).strip() for item in items) if is_plain else ""
    if not text or not text.isprintable() or (key != "smbios1" and re.search("[,=]", text)):
        raise invalid_option(
            f"config.{key}.{field} is empty, or is not one value without a comma, an equals sign or a line break.",
            fix="Give each field its own key, and several values as a list. To remove one, list it in unset.",
            about=(f"{key}.{field}",),
        )
    return as_flag(text) if forms_of(key).get(field) is FLAG else _WORDS.get((field, as_flag(text)), text)
