"""The values of drives, NICs, tags and machine types: the ones that Proxmox rewrites."""

import random
import re
from collections.abc import Mapping
from dataclasses import dataclass

from .errors import ApiError, bad_parameters
from .schema.formats import format_size, parse_size, split_list
from .schema.validation import parse, unparse
from .schema.vm_keys import DRIVES, SLOTS

QEMU = "9.2"
_BURST_NEEDS = {
    **{f"mbps{way}_max": f"mbps{way}" for way in ("", "_rd", "_wr")},
    **{f"bps{way}_max_length": f"mbps{way}_max" for way in ("", "_rd", "_wr")},
    **{f"iops{way}_max_length": f"iops{way}_max" for way in ("", "_rd", "_wr")},
}


@dataclass(frozen=True)
class Drive:
    slot: str
    file: str
    options: Mapping[str, str]

    @classmethod
    def parse(cls, slot: str, value: str) -> "Drive":
        options = parse(slot, value)
        return cls(slot, options.pop("file"), options)

    def __str__(self) -> str:
        return unparse(self.slot, {"file": self.file, **self.options})

    @property
    def storage(self) -> str | None:
        return self.file.partition(":")[0] if ":" in self.file and not self.file.startswith("/") else None

    @property
    def is_cdrom(self) -> bool:
        return self.options.get("media") == "cdrom"

    @property
    def is_cloud_init(self) -> bool:
        return re.search(r"[:/](vm-\d+-)?cloudinit(\.\w+)?$", self.file) is not None

    @property
    def is_removable(self) -> bool:
        """Tell a CD drive, whose medium the VM does not own, from disks and the cloud-init drive."""
        return self.is_cdrom and not self.is_cloud_init

    @property
    def new_size(self) -> int | None:
        """Return the bytes that `STORAGE:GIB` asks for."""
        match = re.fullmatch(r"[^/:\s]+:(\d+(\.\d+)?)", self.file)
        return int(float(match[1]) * (1 << 20)) << 10 if match else None

    def on(self, file: str, size: int | None) -> "Drive":
        """Return the same drive on another volume."""
        options = {key: value for key, value in self.options.items() if key not in ("size", "format", "import-from")}
        return Drive(self.slot, file, options | ({} if size is None else {"size": format_size(size)}))


def drives(config: Mapping[str, str]) -> dict[str, Drive]:
    return {slot: Drive.parse(slot, config[slot]) for slot in DRIVES if slot in config}


def normal_drive(slot: str, value: str) -> Drive:
    """Parse a drive from a request, with the rules that its schema cannot express."""
    drive = Drive.parse(slot, value)
    options = dict(drive.options)
    is_valid = True
    for key in options.keys() & {"bps", "bps_rd", "bps_wr"}:
        # Proxmox converts whether the limit is defined instead of the limit, so every value becomes zero.
        is_valid &= f"m{key}" not in options
        del options[key]
        options[f"m{key}"] = "0.000"
    on = {key for key, item in options.items() if item != "0"}
    is_valid &= all(needed in on for key, needed in _BURST_NEEDS.items() if key in on)
    is_valid &= not any(unit in on and {f"{unit}_rd", f"{unit}_wr"} & on for unit in ("mbps", "iops"))
    is_valid &= not (drive.is_cdrom and (slot.startswith("virtio") or on & {"snapshot", "format"}))
    if not is_valid:
        raise bad_parameters({slot: "unable to parse drive options"})
    if "size" in options:
        options["size"] = format_size(parse_size(options["size"]))
    if drive.file in ("cdrom", "none"):
        options.setdefault("media", "cdrom")
    return Drive(slot, drive.file, options)


def nics(config: Mapping[str, str]) -> dict[str, dict[str, str]]:
    slots = (f"net{index}" for index in range(SLOTS["net"]))
    return {slot: parse(slot, config[slot]) for slot in slots if slot in config}


def new_mac() -> str:
    return "BC:24:11:" + random.randbytes(3).hex(":").upper()


def normal_nic(slot: str, value: str) -> str:
    return unparse(slot, {"macaddr": new_mac()} | parse(slot, value))


def normal_tags(value: str, style: Mapping[str, str] | None = None) -> str:
    """`style` is the datacenter's tag-style."""
    style = style or {}
    tags = dict.fromkeys(split_list(value if style.get("case-sensitive") == "1" else value.lower()))
    return ";".join(tags if style.get("ordering") == "config" else sorted(tags))


def boot_order(slots: list[str]) -> str:
    return f"order={';'.join(slots)}" if slots else " "


def check_machine(value: str) -> None:
    machine = parse("machine", value)
    if machine.get("viommu") == "intel" and "q35" not in machine.get("type", ""):
        raise ApiError("to use Intel vIOMMU please set the machine type to q35")
    if "aw-bits" in machine and "viommu" not in machine:
        raise ApiError("cannot set aw-bits if no vIOMMU is configured")


def pinned_machine(value: str, *, windows: bool) -> str:
    """Give Windows a versioned machine type, so that its hardware survives a QEMU upgrade."""
    machine = parse("machine", value)
    chipset = {"pc": "pc-i440fx", "q35": "pc-q35", "virt": "virt"}.get(machine.get("type", "pc"))
    if windows and chipset:
        machine["type"] = f"{chipset}-{QEMU}+pve1"
    return unparse("machine", machine)
