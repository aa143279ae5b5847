"""The fields inside a VM's property strings, and the values that each takes, on Proxmox VE 8 and 9 together."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from ipaddress import ip_interface

from .values import is_on, is_property_string, vlan_ranges


@dataclass(frozen=True)
class FieldForm:
    takes: Callable[[str], object]
    wording: str  # completes "Give ..."
    required: bool = False


def _like(pattern: str, wording: str) -> FieldForm:
    return FieldForm(lambda text: re.fullmatch(pattern, text, re.ASCII), wording)


def _one_of(words: str) -> FieldForm:
    return _like("|".join(words.split()), f"one of {', '.join(words.split())}")


def _list_of(item: str, wording: str) -> FieldForm:
    return _like(f"(?:{item})(?:;(?:{item}))*", wording)


def _whole(least: int, most: int | None = None) -> FieldForm:
    wording = f"a whole number from {least} {f'to {most}' if most else 'up'}"
    return FieldForm(lambda text: _WHOLE.takes(text) and least <= int(text) <= (most or int(text)), wording)


def _address(version: int, example: str, *words: str) -> FieldForm:
    def takes(text: str) -> bool:
        try:
            return text in words or (ip_interface(text).version, "/" in text) == (version, "/" in example)
        except ValueError:
            return False

    return FieldForm(takes, " or ".join((f"an address such as {example}", *words)))


def _are_trunks(text: str) -> bool:
    return bool(_RANGES.takes(text)) and all(each and each[0] >= 1 and each[-1] <= 4094 for each in vlan_ranges(text))


def _needed(form: FieldForm) -> FieldForm:
    return replace(form, required=True)


def _each(names: str, form: FieldForm) -> dict[str, FieldForm]:
    return dict.fromkeys(names.split(), form)


FLAG = _like("(?i)[01]|on|off|yes|no|true|false", "true or false")
FLAG_KEYS = re.compile(
    "acpi|allow-ksm|autostart|ciupgrade|freeze|keephugepages|kvm|localtime|numa|onboot|protection|reboot|tablet|tdf"
)
_TEXT = _like(".+", "text")
_WHOLE = _like(r"\d+", "a whole number")
_NUMBER = _like(r"\d+(\.\d+)?", "a number that is not negative")
_RANGES = _list_of(r"\d+(-\d+)?", "numbers or ranges")
_ID = _like(r"[a-zA-Z][\w-]+", "the name of a resource mapping")
_HEX = "[0-9a-fA-F]"
_NIC_MODELS = (
    "e1000 e1000-82540em e1000-82544gc e1000-82545em e1000e i82551 i82557b i82559er ne2k_isa ne2k_pci pcnet rtl8139 "
    "virtio vmxnet3"
)
_DISPLAYS = "cirrus none qxl qxl2 qxl3 qxl4 serial0 serial1 serial2 serial3 std virtio virtio-gl vmware"
_CPU_FLAGS = (
    "aes amd-no-ssb amd-ssbd hv-evmcs hv-tlbflush ibpb md-clear nested-virt pcid pdpe1gb spec-ctrl ssbd virt-ssbd"
)
WAYS = ("", "_rd", "_wr")
# Names of one field, of which Proxmox takes only one at a time. The first is new in version 9.
FREEZE_FS = ("freeze-fs", "freeze-fs-on-backup", "guest-fsfreeze")

# Keys that hold one value, for the options that stand for them.
PLAIN_FORMS = {
    **_each("cores sockets", _whole(1)),
    "machine": _like("(pc|q35|virt)(-.+)?", "q35, pc for i440fx, or a version such as pc-q35-9.2"),
    "ostype": _one_of("l26 l24 win11 win10 win8 win7 wvista w2k8 w2k3 w2k wxp solaris other"),
    "scsihw": _one_of("virtio-scsi-single virtio-scsi-pci lsi lsi53c810 megasas pvscsi"),
}

_DISK = {
    **_each("backup detect_zeroes replicate shared snapshot", FLAG),
    **{f"mbps{way}{burst}": _NUMBER for way in WAYS for burst in ("", "_max")},
    **{f"iops{way}{burst}": _WHOLE for way in WAYS for burst in ("", "_max")},
    **{f"{unit}{way}_max_length": _whole(1) for unit in ("bps", "iops") for way in WAYS},
    "aio": _one_of("io_uring native threads"),
    "cache": _one_of("directsync none unsafe writeback writethrough"),
    "discard": _one_of("ignore on"),
    "rerror": _one_of("ignore report stop"),
    "serial": _TEXT,
    "werror": _one_of("enospc ignore report stop"),
}
_SATA = {**_DISK, "ssd": FLAG, "wwn": _like(f"0x{_HEX}{{16}}", "0x and 16 hex digits, in quotes")}
_FIELDS: dict[str, dict[str, FieldForm]] = {
    "ide": {**_SATA, "model": _like(r"[\w%.!~*'()-]{1,120}", "text as in a URL, with %20 for a space")},
    "sata": _SATA,
    "scsi": {
        **_SATA,
        **_each("iothread ro scsiblock", FLAG),
        "product": _like(r"[\w -]{1,16}", "up to 16 letters, digits, spaces, - and _"),
        "queues": _whole(2),
        "vendor": _like(r"[\w -]{1,8}", "up to 8 letters, digits, spaces, - and _"),
    },
    "virtio": {**_DISK, **_each("iothread ro", FLAG)},
    "net": {
        **_each("firewall link_down", FLAG),
        "bridge": _like(r"[\w.-]+", "the name of a bridge or vnet"),
        "macaddr": _like(f"{_HEX}[02468aceACE](:{_HEX}{{2}}){{5}}", "a unicast MAC address, in quotes"),
        "model": _one_of(_NIC_MODELS),
        "mtu": _whole(1, 65520),
        "queues": _whole(0, 64),
        "rate": _NUMBER,
        "tag": _whole(1, 4094),
        "trunks": FieldForm(_are_trunks, "VLAN ids from 1 to 4094, or ranges such as 100-199"),
    },
    "hostpci": {
        **_each("device-id sub-device-id sub-vendor-id vendor-id", _like(f"0x{_HEX}{{4}}", "0x and 4 hex digits")),
        **_each("legacy-igd pcie rombar x-vga", FLAG),
        "driver": _one_of("keep vfio"),
        "host": _list_of(r"([0-9a-f]{4,}:)?[0-9a-f]{2}:[0-9a-f]{2}(\.[0-9a-f])?", "an id such as '0000:01:00.0'"),
        "mapping": _ID,
        "mdev": _like("[^/.:]+", "the type of a mediated device"),
        "romfile": _like("[^;]+", "the name of a file"),
    },
    "usb": {
        "host": _like(rf"(0x)?{_HEX}{{4}}:(0x)?{_HEX}{{4}}|\d+-\d+(\.\d+)*|(?i:spice)", "an id, a port or spice"),
        "mapping": _ID,
        "usb3": FLAG,
    },
    "agent": {
        **dict.fromkeys(("enabled", "fstrim_cloned_disks", *FREEZE_FS), FLAG),
        "type": _one_of("isa virtio"),
    },
    "amd-sev": {
        "type": _needed(_one_of("es snp std")),
        **_each("allow-smt kernel-hashes no-debug no-key-sharing", FLAG),
    },
    "audio": {"device": _needed(_one_of("AC97 ich9-intel-hda intel-hda")), "driver": _one_of("none spice")},
    "cicustom": _each(
        "meta network user vendor", _like(r"[a-zA-Z][\w.-]*:.+", "a volume such as local:snippets/a.yml")
    ),
    "cpu": {
        "cputype": _TEXT,
        "flags": _list_of(f"[+-]({'|'.join(_CPU_FLAGS.split())})", f"each as + or - and one of: {_CPU_FLAGS}"),
        "guest-phys-bits": _whole(32, 64),
        "hidden": FLAG,
        "hv-vendor-id": _like("[a-zA-Z0-9]{1,12}", "up to 12 letters and digits"),
        "level": _WHOLE,
        "phys-bits": _like(r"host|[89]|[1-5]\d|6[0-4]", "host, or a number from 8 to 64"),
    },
    "intel-tdx": {"type": _needed(_one_of("tdx")), "attestation": FLAG, "vsock-cid": _whole(2), "vsock-port": _WHOLE},
    "ipconfig": {
        "gw": _address(4, "192.0.2.1"),
        "gw6": _address(6, "2001:db8::1"),
        "ip": _address(4, "192.0.2.10/24", "dhcp", "manual"),
        "ip6": _address(6, "2001:db8::10/64", "dhcp", "auto", "manual"),
    },
    "ivshmem": {"name": _like("[a-zA-Z0-9-]+", "letters, digits and -"), "size": _needed(_whole(1))},
    "machine": {**_each("enable-s3 enable-s4", FLAG), "aw-bits": _whole(32, 64), "viommu": _one_of("intel virtio")},
    "numa": {
        "cpus": _needed(_RANGES),
        "hostnodes": _RANGES,
        "memory": _NUMBER,
        "policy": _one_of("bind interleave preferred"),
    },
    "rng": {"source": _needed(_one_of("/dev/hwrng /dev/random /dev/urandom")), **_each("max_bytes period", _WHOLE)},
    "smbios": {
        **_each("family manufacturer product serial sku version", _TEXT),
        "base64": FLAG,
        "uuid": _like(f"{_HEX}{{8}}(-{_HEX}{{4}}){{3}}-{_HEX}{{12}}", "a UUID"),
    },
    "spice_enhancements": {"foldersharing": FLAG, "videostreaming": _one_of("all filter off")},
    "startup": _each("down order up", _WHOLE),
    "vga": {"clipboard": _one_of("vnc"), "memory": _whole(4, 512), "type": _one_of(_DISPLAYS)},
    "virtiofs": {
        **_each("direct-io expose-acl expose-xattr", FLAG),
        "cache": _one_of("always auto metadata never"),
        "dirid": _needed(_ID),
    },
    "watchdog": {"action": _one_of("debug none pause poweroff reset shutdown"), "model": _one_of("i6300esb ib700")},
}


def as_flag(text: str) -> str:
    """A command line has only text for a boolean."""
    return str(int(is_on(text))) if FLAG.takes(text) else text


def forms_of(key: str) -> Mapping[str, FieldForm]:
    """Without the fields that describe a volume, and those that are all that an option stands for."""
    return _FIELDS.get(key.rstrip("0123456789"), {}) if is_property_string(key) else {}
