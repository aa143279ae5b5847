"""Edits for the plain settings, the mapped devices and the raw `config` and `unset`."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .._core.errors import invalid_option
from .._core.options import Option, Params
from .._core.properties import MIB, field_value, parse_size, wire_value
from .._pve.guest.fields import FLAG_KEYS, PLAIN_FORMS, as_flag, forms_of
from .._pve.guest.model import Vm
from .._pve.guest.values import DRIVE, NIC, fields_of, is_limit, is_property_string, machine_family
from .device_options import PCI, USB
from .dotted import is_dotted, refuse_option_name
from .edits import Edit, Merge, Put
from .key_names import refuse_misspelt_key, refuse_unknown_field
from .options import OPTIONS
from .setting import Setting
from .tags import tag_edit

_KEY = re.compile(r"[a-z][a-z0-9_-]*")
# Keys that have a better way in, or that are parameters of the request and no settings at all.
_NOT_RAW = {
    "name": "Use the option name, with rename.",
    "description": "Use the option description.",
    "cipassword": "Use cloud_init.password, which is kept out of logs.",
    "sshkeys": "Use cloud_init.ssh_keys.",
    "template": "Use state: template.",
    "cdrom": "It is another name for ide2. Use disks, with iso.",
    "pool": "Use the option pool.",
    "smp": "Proxmox stores it as sockets. Use cpu.sockets.",
    **dict.fromkeys(("delete", "revert", "force"), "Use the option unset."),
    **dict.fromkeys(("digest", "skiplock", "background_delay", "lock", "node", "vmid", "meta"), "Remove it."),
}


@dataclass(frozen=True)
class Generate:
    """Proxmox answers a 1 with a new value every time, so it is sent only while the key has none."""

    key: str

    def render(self, vm: Vm) -> str | None:
        stored = vm.config.get(self.key, "0")
        return "1" if stored == "0" else stored


def table_edits(options: Iterable[Option], given: Params) -> Iterator[Edit]:
    for option in options:
        value = given.get(option.name)
        if value is None:
            continue
        if option.type == "dict":
            yield from table_edits(option.options, value)
        elif isinstance(option, Setting):
            text = _stored(option, option.name, value)
            _refuse_unfit(option.name, option.key, text)
            yield Merge(option.key, {option.field: text}) if option.field else Put(option.key, text)


def _refuse_unfit(option: str, key: str, text: str | None) -> None:
    """Proxmox would refuse it only once the VM has been cloned."""
    form = forms_of(key)["type"] if key == "vga" else PLAIN_FORMS.get(key)
    if form and text is not None and not form.takes(text):
        newer = "" if text.lstrip("-").isdecimal() else f" For a value of a newer Proxmox VE, give {key} in config."
        raise invalid_option(f"{option} cannot be {text!r}.", fix=f"Give {form.wording}.{newer}")


def table_fields(options: Iterable[Option], given: Params) -> dict[str, str | None]:
    settings = (option for option in options if isinstance(option, Setting) and given[option.name] is not None)
    return {each.field: _stored(each, f"{each.name} of {given['slot']}", given[each.name]) for each in settings}


def _stored(setting: Setting, what: str, value: Any) -> str | None:
    """None removes the field."""
    if setting.type == "list":
        return ";".join(field_value(what, item) for item in value if item != "") or None
    if is_limit(setting.field):
        return f"{value:f}".rstrip("0").rstrip(".") if value else None
    return field_value(what, value)


def by_slot(option: str, entries: Iterable[Params] | None, slots: Mapping[str, int]) -> dict[str, Params]:
    """`slots` gives the number of slots on each bus."""
    found: dict[str, Params] = {}
    for entry in entries or ():
        match = re.fullmatch(r"([a-z]+)(0|[1-9]\d*)", entry["slot"])
        if not match or int(match[2]) >= slots.get(match[1], 0):
            ranges = ", ".join(f"{bus}0 to {bus}{count - 1}" for bus, count in slots.items())
            raise invalid_option(f"{option} has no slot {entry['slot']!r}.", fix=f"Use {ranges}.")
        if found.setdefault(entry["slot"], entry) is not entry:
            raise invalid_option(f"{option} names {entry['slot']} twice.", fix="Merge the two entries.")
    return found


def setting_edits(params: Params, vm: Vm) -> Iterator[Edit]:
    yield from table_edits(OPTIONS, params)
    if params["memory"] is not None:
        yield Merge("memory", {"current": str(mebibytes("memory", params["memory"]))})
    if params["balloon"] is not None:
        yield Put("balloon", "0" if str(params["balloon"]) == "0" else str(mebibytes("balloon", params["balloon"])))
    if params["machine"] is not None:
        machine = field_value("machine", params["machine"])
        _refuse_unfit("machine", "machine", machine)
        yield Merge("machine", {"type": _machine(machine, vm)})
    if params["serial"] is not None:
        yield Put("serial0", "socket" if params["serial"] else None)
    if params["boot_order"] is not None:
        order = ";".join(field_value("boot_order", slot) for slot in params["boot_order"])
        yield Put("boot", f"order={order}" if order else None)
    if params["tags"] is not None:
        yield tag_edit(params, vm)
    yield from _mapped_devices("pci", PCI, by_slot("pci", params["pci"], {"hostpci": 16}), vm)
    yield from _mapped_devices("usb", USB, by_slot("usb", params["usb"], {"usb": 14}), vm)


def mebibytes(option: str, value: object) -> int:
    size = parse_size(option, value, MIB)
    if size < 16 * MIB:
        raise invalid_option(
            f"{option} of {value} is under 16 MiB.", fix=f"A bare number is MiB. Write {value}G for GiB."
        )
    return size // MIB


def raw_edits(params: Params, vm: Vm) -> Iterator[Edit]:
    """Every key of `config` but the drives and single fields, which have their own rules."""
    for key, value in (item for item in (params["config"] or {}).items() if not is_dotted(item[0])):
        if key in _NOT_RAW or not _KEY.fullmatch(str(key)):
            raise invalid_option(f"config cannot hold {key!r}.", fix=_NOT_RAW.get(key, "Check its spelling."))
        refuse_misspelt_key("config", key)
        if not isinstance(value, (str, int, float)) or value == "" or "\n" in str(value):
            raise invalid_option(
                f"config.{key} is not one line of text, a number or a boolean.",
                fix="Write it as qm set takes it. To remove a key, list it in unset.",
            )
        text = wire_value(value)
        if NIC.fullmatch(key):
            yield Merge(key, fields_of(key, text), if_new=vm.leaving(key), keep=("macaddr",))
        elif key == "smbios1":
            yield Merge(key, fields_of(key, text), keep=("uuid",))
        elif key == "machine":
            fields = fields_of(key, text)
            has_type = "type" in {*fields, *vm.fields(key)}
            yield Merge(key, {**fields, "type": _machine(fields.get("type", "pc"), vm) if has_type else None}, keep=())
        elif key == "tags":
            yield tag_edit(params, vm)
        elif (key, text) == ("vmgenid", "1"):
            yield Generate(key)
        elif DRIVE.fullmatch(key):
            _refuse_rewritten_drive(key, text, vm)
        else:
            yield Put(key, as_flag(text) if FLAG_KEYS.fullmatch(key) else text)


def _refuse_rewritten_drive(slot: str, value: str, vm: Vm) -> None:
    """Proxmox would store something else, so the VM would never be as declared."""
    fields = fields_of(slot, value)
    for name in sorted(fields.keys() & {"bps", "bps_rd", "bps_wr"}):
        raise invalid_option(
            f"config.{slot} has {name}, which Proxmox VE stores as m{name}=0, that is, as no limit.",
            fix=f"Give m{name}, in MiB per second.",
        )
    file = fields.get("file", "")
    if re.fullmatch(r"/(?!dev/)[^:]*", file) and file != vm.fields(slot).get("file"):
        raise invalid_option(
            f"config.{slot} names the path {file}, which Proxmox VE stores as a volume.",
            fix="Give the volume, as pvesm list shows it.",
        )


def unset_edits(names: Iterable[str]) -> Iterator[Edit]:
    for name in names:
        refuse_option_name("unset", name)
        key, _dot, field = name.partition(".")
        if key.startswith("unused"):
            raise invalid_option(
                f"Removing {key} would destroy its data.",
                fix=f"Ask for that with disks: [{{slot: {key}, volume: <its volume>, state: destroyed}}].",
            )
        if key not in _NOT_RAW:
            refuse_misspelt_key("unset", key)
        reserved = key in _NOT_RAW and key not in ("cipassword", "sshkeys", "description")
        if reserved or not _KEY.fullmatch(key) or (field and not is_property_string(key)) or field == "file":
            raise invalid_option(f"unset cannot hold {name!r}.", fix="Name a config key, or a field such as net0.mtu.")
        if field:
            refuse_unknown_field(key, field)
        if key != "description":
            yield Merge(key, {field: None}) if field else Put(key, None)


def completing_edits(edited: Vm, keys: Container[str]) -> Iterator[Edit]:
    """Proxmox takes no other field of these `keys` without the main one. It gets the value that is in effect."""
    x86 = "qemu64" if edited.config.get("kvm") == "0" else "kvm64"
    cpu = "cortex-a57" if edited.config.get("arch") == "aarch64" else x86
    for key, name, default in (("cpu", "cputype", cpu), ("agent", "enabled", "0")):
        if key in keys and key in edited.config and name not in edited.fields(key):
            yield Merge(key, {name: default})


def _machine(wanted: str, vm: Vm) -> str:
    # Proxmox pins a Windows VM to a version of its machine type, because a newer one would look like new hardware.
    actual = vm.fields("machine").get("type", "")
    return actual if vm.windows and machine_family(actual) == wanted else wanted


def _mapped_devices(option: str, table: Iterable[Option], devices: Mapping[str, Params], vm: Vm) -> Iterator[Edit]:
    for slot, device in devices.items():
        if device["state"] == "absent":
            yield Put(slot, None)
        elif device["mapping"] is None and slot not in vm.config:
            raise invalid_option(f"The new device {slot} has no mapping.", fix=f"Give mapping in {option}.")
        else:
            yield Merge(slot, {**table_fields(table, device), **({"host": None} if device["mapping"] else {})})
