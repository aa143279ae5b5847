"""The rows of the vm module's options, read backwards: which options say what one config key holds. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any
from urllib.parse import unquote

from .._core.options import Option
from .._core.properties import MIB, format_size
from .._pve.guest.mark import notes_of
from .._pve.guest.model import Vm
from .._pve.guest.values import DRIVE, NIC, is_on, key_lines, split_list, split_tags, value_of
from .._pve.guest.volumes import belongs_to
from .._vm import device_options as rows
from .._vm.options import OPTIONS
from .._vm.origins import Place
from .._vm.setting import Setting
from .._vm.tags import recorded_tags
from .leaves import Leaves

_MAPPED = {"hostpci": ("pci", rows.PCI), "usb": ("usb", rows.USB)}
# What Proxmox records about a volume, as opposed to what the user chooses.
_RECORDED = ("file", "size", "media", "format", "ms-cert", "efitype")


@dataclass(frozen=True)
class Wording:
    leaves: Leaves
    unsaid: tuple[str, ...] = ()  # the fields of the key that can be given in no way


def as_options(key: str, vm: Vm) -> Wording | None:
    """With dotted keys for the fields that no option has. None if no option has this key, or takes its value."""
    fields = vm.fields(key)
    try:
        leaves = dict(_read(key, fields, vm))
    except ValueError:
        return None
    if "serial" in fields:
        fields["serial"] = unquote(fields["serial"])
    dotted: Leaves = {("config", f"{key}.{name}"): _scalar(text) for name, text in fields.items()}
    return Wording(leaves | dotted) if leaves else None


def as_raw(key: str, vm: Vm) -> Wording:
    text = vm.config[key].strip()
    if key == "smbios1":  # A VM keeps its UUID, and no other may be given it.
        text = value_of(key, {name: each for name, each in vm.fields(key).items() if name != "uuid"})
    return Wording({("config", key): _scalar(text)})


def _scalar(text: str) -> int | str:
    return int(text) if text.isdecimal() and str(int(text)) == text else text


def _read(key: str, fields: dict[str, str], vm: Vm) -> Iterator[tuple[Place, Any]]:
    """Takes out of `fields` those that it has put into words."""
    family = key.rstrip("0123456789")
    if DRIVE.fullmatch(key):
        yield from _drive(key, fields, vm)
    elif NIC.fullmatch(key):
        yield from _under(("nics", key), _nic(fields))
    elif family == "ipconfig" and (slot := key.replace(family, "net")) in vm.config:
        names = {"ip": "ip", "gateway": "gw", "ip6": "ip6", "gateway6": "gw6"}
        yield from _under(("nics", slot), {name: fields.pop(field, None) for name, field in names.items()})
    elif family in _MAPPED and "mapping" in fields:
        option, table = _MAPPED[family]
        yield from _under((option, key), _from_fields(table, fields))
    elif key == "memory":
        yield ("memory",), format_size(int(fields.pop("current", "")) * MIB)
    elif key == "machine":
        yield from _under((), {"machine": fields.pop("type", None)})
    elif settings := _SETTINGS.get(key):
        for place, setting in settings:
            if not setting.field:
                fields.clear()
                yield place, _typed(setting, vm.config[key].strip())
            elif setting.field in fields:
                yield place, _typed(setting, fields.pop(setting.field))
    else:
        fields.clear()
        yield from _whole(key, vm.config[key].strip(), vm)


def _whole(key: str, text: str, vm: Vm) -> Iterator[tuple[Place, Any]]:
    match key:
        case "balloon":
            yield ("balloon",), format_size(int(text) * MIB) if int(text) else 0
        case "serial0" if text == "socket":
            yield ("serial",), True
        case "boot" if order := vm.fields(key).get("order"):
            yield ("boot_order",), split_list(order)
        case "tags":
            ours = recorded_tags(vm, keep_case=False)
            yield from _under((), {"keep_other_tags": True if ours else None})
            tags = (tag for tag in split_tags(text, keep_case=True) if not ours or tag.lower() in ours)
            yield from ((("tags", tag), tag) for tag in tags)
        case "description":
            yield ("description",), notes_of(vm)
        case "nameserver":
            yield ("cloud_init", "dns_servers"), split_list(text)
        case "searchdomain":
            yield ("cloud_init", "search_domains"), split_list(text)
        case "sshkeys":
            # Each is placed after all before it, so that VMs share only a run of first keys and the order stays.
            keys = key_lines(text)
            places = (("cloud_init", "ssh_keys", run) for run in accumulate(keys))
            yield from zip(places, keys, strict=True)


def _drive(slot: str, fields: dict[str, str], vm: Vm) -> Iterator[tuple[Place, Any]]:
    drive = vm.drives[slot]
    for name in _RECORDED:
        fields.pop(name, None)
    storage = drive.storage or None
    if slot == "efidisk0":
        enrolled = is_on(fields.pop("pre-enrolled-keys", "0"))
        yield from _under(("efi_disk",), {"storage": storage, "pre_enrolled_keys": enrolled})
    elif slot == "tpmstate0":
        yield from _under(("tpm",), {"storage": storage, "version": fields.pop("version", "v1.2")})
    elif drive.cloud_init:
        fields.clear()
        yield ("cloud_init", "drive_storage"), storage
    elif drive.cdrom:
        yield ("disks", slot, "iso"), drive.volume
    else:
        # The option takes a bare number for GiB, so a size in bytes needs a unit.
        size = format_size(drive.size // 1024 * 1024) if drive.size and drive.size >= 1024 else None
        own = {"size": size, "storage": storage, "format": None if drive.format == "raw" else drive.format}
        where = own if belongs_to(drive.volume, vm.vmid) else {"volume": drive.volume}
        discard = is_on(fields.pop("discard")) if "discard" in fields else None
        serial = unquote(fields.pop("serial", "")) or None
        yield from _under(
            ("disks", slot), {**where, "discard": discard, "serial": serial, **_from_fields(rows.DISK, fields)}
        )


def _nic(fields: dict[str, str]) -> dict[str, Any]:
    vlan = int(fields.pop("tag")) if "tag" in fields else None
    return {"vlan": vlan, "mac": fields.pop("macaddr", None), **_from_fields(rows.NIC, fields)}


def _from_fields(table: Iterable[Option], fields: dict[str, str]) -> dict[str, Any]:
    settings = (row for row in table if isinstance(row, Setting) and row.field in fields)
    return {row.name: _typed(row, fields.pop(row.field)) for row in settings}


def _typed(setting: Setting, text: str) -> object:
    match setting.type:
        case "bool":
            return is_on(text)
        case "int":
            return int(text)
        case "float":
            return int(number) if (number := float(text)).is_integer() else number
        case "list":
            return list(map(_scalar, split_list(text)))
    return text


def _under(place: Place, values: Mapping[str, Any]) -> Iterator[tuple[Place, Any]]:
    return (((*place, name), value) for name, value in values.items() if value is not None)


def _settings(options: Iterable[Option], place: Place = ()) -> Iterator[tuple[Place, Setting]]:
    for option in options:
        if option.type == "dict":
            yield from _settings(option.options, (*place, option.name))
        elif isinstance(option, Setting):
            yield (*place, option.name), option


_ROWS = list(_settings(OPTIONS))
_SETTINGS = {row.key: [(place, each) for place, each in _ROWS if each.key == row.key] for _place, row in _ROWS}
