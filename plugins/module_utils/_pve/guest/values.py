"""What a VM's config values mean, so that two spellings of one value compare equal."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import unquote

from ..._core.properties import format_properties, parse_properties

DRIVE = re.compile(r"(ide|sata|scsi|virtio|efidisk|tpmstate)\d+")
NIC = re.compile(r"net\d+")

# The keys that hold a property string, each with the field whose name may be left out.
_DEFAULT_FIELDS = {
    **dict.fromkeys(("ide", "sata", "scsi", "virtio", "efidisk", "tpmstate", "unused"), "file"),
    **dict.fromkeys(("audio", "cicustom", "ipconfig", "ivshmem", "numa", "smbios", "spice_enhancements"), ""),
    **dict.fromkeys(("amd-sev", "intel-tdx", "machine", "vga"), "type"),
    **dict.fromkeys(("hostpci", "usb"), "host"),
    **dict.fromkeys(("net", "watchdog"), "model"),
    "agent": "enabled",
    "boot": "legacy",
    "cpu": "cputype",
    "memory": "current",
    "rng": "source",
    "startup": "order",
    "virtiofs": "dirid",
}
_NIC_MODEL = re.compile(r"e1000.*|i825.*|ne2k_(isa|pci)|pcnet|rtl8139|virtio|vmxnet3")
_BOOLEANS = {**dict.fromkeys(("on", "yes", "true"), "1"), **dict.fromkeys(("off", "no", "false"), "0")}
_ALIASES = {"volume": "file"}
_NUMBERS = ("balloon", "cores", "cpulimit", "migrate_downtime", "migrate_speed", "shares", "sockets", "vcpus")
_NUMBER_FIELDS = ("current", "down", "mtu", "order", "queues", "tag", "up")
_MOST_CPU_UNITS = 10_000
_PINNED_MACHINE = re.compile(r"pc-(i440fx|q35)-\d.*")


def fields_of(key: str, value: str) -> dict[str, str]:
    fields = parse_properties(value, _DEFAULT_FIELDS.get(_family(key), ""))
    if NIC.fullmatch(key):
        # `virtio=<MAC>` is short for `model=virtio,macaddr=<MAC>`.
        for model in [name for name in fields if _NIC_MODEL.fullmatch(name)]:
            fields.update(model=model, macaddr=fields.pop(model))
    return {_ALIASES.get(name, name): text for name, text in fields.items()}


def value_of(key: str, fields: Mapping[str, str]) -> str:
    if NIC.fullmatch(key) and "macaddr" in fields and "model" in fields:
        rest = {name: text for name, text in fields.items() if name != "macaddr"}
        return format_properties({**rest, "model": f"{fields['model']}={fields['macaddr']}"}, "model")
    return format_properties(fields, _DEFAULT_FIELDS.get(_family(key), ""))


def is_property_string(key: str) -> bool:
    # `numa` is a flag; `numa0` is a property string.
    return _family(key) in _DEFAULT_FIELDS and key != "numa"


def same(key: str, left: str | None, right: str | None) -> bool:
    if left is None or right is None:
        # Proxmox reads an empty value back as one space.
        return not (left or "").strip() and not (right or "").strip()
    return _meaning(key, left) == _meaning(key, right)


def split_list(text: str) -> list[str]:
    return [item for item in re.split(r"[;,\s]+", text) if item]


def split_tags(text: str, *, keep_case: bool = False) -> list[str]:
    return sorted(set(split_list(text if keep_case else text.lower())))


def split_ssh_keys(encoded: str) -> list[str]:
    return [line.strip() for line in unquote(encoded).splitlines() if line.strip()]


def key_lines(encoded: str) -> list[str]:
    """The keys that let someone in: each once, and without the comments between them."""
    return list(dict.fromkeys(line for line in split_ssh_keys(encoded) if not line.startswith("#")))


def vlan_ranges(trunks: str) -> list[range]:
    return [range(int(first), int(last or first) + 1) for first, last in re.findall(r"(\d+)(?:-(\d+))?", trunks)]


def is_limit(field: str) -> bool:
    """To Proxmox, a limit of 0 is none."""
    return field == "rate" or field.startswith(("mbps", "iops"))


def is_on(text: str) -> bool:
    return _BOOLEANS.get(text.lower(), text) == "1"


def machine_family(machine: str) -> str:
    """`q35` for `pc-q35-9.2+pve1`."""
    match = _PINNED_MACHINE.fullmatch(machine)
    return {"i440fx": "pc", "q35": "q35"}[match[1]] if match else machine


def _family(key: str) -> str:
    return key.rstrip("0123456789")


def _meaning(key: str, value: str) -> object:
    if key == "boot" and (order := fields_of(key, value).get("order")):
        return split_list(order)  # Proxmox keeps nothing beside an order.
    if is_property_string(key):
        fields = fields_of(key, value).items()
        return {
            name: _field_meaning(name, text) for name, text in fields if not (is_limit(name) and _number(text) == 0)
        }
    if key == "tags":
        return split_tags(value, keep_case=True)
    if key == "sshkeys":
        return key_lines(value)
    if key in ("nameserver", "searchdomain"):
        return list(map(_address, split_list(value)))
    if key == "description":
        return [line.rstrip() for line in value.strip().splitlines()]
    return _plain_meaning(key, value.strip())


def _plain_meaning(key: str, text: str) -> object:
    """As Proxmox stores it: numbers without leading zeros, CPU units within bounds, and text without outer quotes."""
    if key == "cpuunits" and text.isdecimal():
        return min(int(text), _MOST_CPU_UNITS)
    return _number(text) if key in _NUMBERS else re.sub(r'^"(.*)"$', r"\1", text)


def _field_meaning(name: str, text: str) -> object:
    if name == "macaddr":
        return text.upper()
    if name in ("ip6", "gw6"):
        return _address(text)
    if name in ("flags", "trunks"):
        return set(split_list(text))
    if name in _NUMBER_FIELDS or is_limit(name):
        return _number(text)
    return _BOOLEANS.get(text.lower(), text)


def _number(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _address(text: str) -> object:
    """An IPv6 address has many spellings."""
    try:
        return ipaddress.ip_interface(text)
    except ValueError:
        return text
