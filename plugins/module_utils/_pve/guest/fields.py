"""The fields inside a VM's property strings, and the values that each takes, on Proxmox VE 8 and 9 together."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .values import is_on, is_property_string


@dataclass(frozen=True)
class FieldForm:
    pattern: str
    wording: str  # completes "Give ..."
    required: bool = False

    def takes(self, text: str) -> bool:
        return re.fullmatch(self.pattern, text, re.ASCII) is not None


def _one_of(words: str, *, required: bool = False) -> FieldForm:
    return FieldForm("|".join(words.split()), f"one of {', '.join(words.split())}", required)


def _list_of(item: str, wording: str, *, required: bool = False) -> FieldForm:
    return FieldForm(f"(?:{item})(?:;(?:{item}))*", wording, required)


def _each(names: str, form: FieldForm) -> dict[str, FieldForm]:
    return dict.fromkeys(names.split(), form)


FLAG = FieldForm("(?i)[01]|on|off|yes|no|true|false", "true or false")
FLAG_KEYS = re.compile(
    "acpi|allow-ksm|autostart|ciupgrade|freeze|keephugepages|kvm|localtime|numa|onboot|protection|reboot|tablet|tdf"
)
_TEXT = FieldForm(".+", "text")
_NEEDED = FieldForm(".+", "text", required=True)
_WHOLE = FieldForm(r"\d+", "a whole number")
_NUMBER = FieldForm(r"\d+(\.\d+)?", "a number that is not negative")
_RANGE = r"\d+(-\d+)?"
_VLAN = r"(?:[1-9]\d{0,2}|[1-3]\d{3}|40[0-8]\d|409[0-4])"
_CPU_FLAGS = (
    "aes amd-no-ssb amd-ssbd hv-evmcs hv-tlbflush ibpb md-clear nested-virt pcid pdpe1gb spec-ctrl ssbd virt-ssbd"
)
WAYS = ("", "_rd", "_wr")
# Names of one field, of which Proxmox takes only one at a time. The first is new in version 9.
FREEZE_FS = ("freeze-fs", "freeze-fs-on-backup", "guest-fsfreeze")

_DISK = {
    **_each("backup detect_zeroes replicate shared snapshot", FLAG),
    **{f"mbps{way}{burst}": _NUMBER for way in WAYS for burst in ("", "_max")},
    **{f"iops{way}{burst}": _WHOLE for way in WAYS for burst in ("", "_max")},
    **{f"{unit}{way}_max_length": FieldForm(r"[1-9]\d*", "seconds") for unit in ("bps", "iops") for way in WAYS},
    "aio": _one_of("io_uring native threads"),
    "cache": _one_of("directsync none unsafe writeback writethrough"),
    "discard": _one_of("ignore on"),
    "rerror": _one_of("ignore report stop"),
    "serial": _TEXT,
    "werror": _one_of("enospc ignore report stop"),
}
_SATA = {**_DISK, "ssd": FLAG, "wwn": FieldForm("0x[0-9a-fA-F]{16}", "0x and 16 hex digits, in quotes")}
_FIELDS: dict[str, dict[str, FieldForm]] = {
    "ide": {**_SATA, "model": _TEXT},
    "sata": _SATA,
    "scsi": {**_SATA, **_each("iothread ro scsiblock", FLAG), **_each("product vendor", _TEXT), "queues": _WHOLE},
    "virtio": {**_DISK, **_each("iothread ro", FLAG)},
    "net": {
        **_each("bridge macaddr model", _TEXT),
        **_each("firewall link_down", FLAG),
        **_each("mtu queues", _WHOLE),
        "rate": _NUMBER,
        "tag": FieldForm(_VLAN, "a VLAN id from 1 to 4094"),
        "trunks": _list_of(f"{_VLAN}(-{_VLAN})?", "VLAN ids from 1 to 4094, or ranges such as 100-199"),
    },
    "hostpci": {
        **_each("device-id driver host mapping mdev romfile sub-device-id sub-vendor-id vendor-id", _TEXT),
        **_each("legacy-igd pcie rombar x-vga", FLAG),
    },
    "usb": {**_each("host mapping", _TEXT), "usb3": FLAG},
    "agent": {
        **dict.fromkeys(("enabled", "fstrim_cloned_disks", *FREEZE_FS), FLAG),
        "type": _one_of("isa virtio"),
    },
    "amd-sev": {"type": _NEEDED, **_each("allow-smt kernel-hashes no-debug no-key-sharing", FLAG)},
    "audio": {"device": _one_of("AC97 ich9-intel-hda intel-hda", required=True), "driver": _one_of("none spice")},
    "cicustom": _each("meta network user vendor", _TEXT),
    "cpu": {
        **_each("cputype hv-vendor-id phys-bits", _TEXT),
        **_each("guest-phys-bits level", _WHOLE),
        "flags": _list_of(f"[+-]({'|'.join(_CPU_FLAGS.split())})", f"each as + or - and one of: {_CPU_FLAGS}"),
        "hidden": FLAG,
    },
    "intel-tdx": {"type": _NEEDED, "attestation": FLAG, **_each("vsock-cid vsock-port", _WHOLE)},
    "ipconfig": _each("gw gw6 ip ip6", _TEXT),
    "ivshmem": {"name": _TEXT, "size": FieldForm(_WHOLE.pattern, "MiB", required=True)},
    "machine": {**_each("enable-s3 enable-s4", FLAG), "aw-bits": _NUMBER, "viommu": _one_of("intel virtio")},
    "numa": {
        "cpus": _list_of(_RANGE, "numbers or ranges", required=True),
        "hostnodes": _list_of(_RANGE, "numbers or ranges"),
        "memory": _NUMBER,
        "policy": _one_of("bind interleave preferred"),
    },
    "rng": {"source": _NEEDED, **_each("max_bytes period", _WHOLE)},
    "smbios": {**_each("family manufacturer product serial sku uuid version", _TEXT), "base64": FLAG},
    "spice_enhancements": {"foldersharing": FLAG, "videostreaming": _one_of("all filter off")},
    "startup": _each("down order up", _WHOLE),
    "vga": {"clipboard": _one_of("vnc"), "memory": _WHOLE, "type": _TEXT},
    "virtiofs": {
        **_each("direct-io expose-acl expose-xattr", FLAG),
        "cache": _one_of("always auto metadata never"),
        "dirid": _NEEDED,
    },
    "watchdog": {"action": _one_of("debug none pause poweroff reset shutdown"), "model": _one_of("i6300esb ib700")},
}


def as_flag(text: str) -> str:
    """A command line has only text for a boolean."""
    return str(int(is_on(text))) if FLAG.takes(text) else text


def forms_of(key: str) -> Mapping[str, FieldForm]:
    """Without the fields that describe a volume, and those that are all that an option stands for."""
    return _FIELDS.get(key.rstrip("0123456789"), {}) if is_property_string(key) else {}
