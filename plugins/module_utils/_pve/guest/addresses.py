"""Which of a guest's addresses are worth dialling, best first."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Mapping
from typing import Any

from .model import Vm
from .seed_names import parse_iso


def reported_addresses(vm: Vm, interfaces: Iterable[Mapping[str, Any]]) -> list[str]:
    """Going by the VM's own MACs leaves out loopback, and the bridges of Docker and the like."""
    slots = {nic.get("macaddr", "").lower(): position for position, nic in enumerate(vm.nics.values())}
    ranked = []
    for interface in interfaces:
        position = slots.get(str(interface.get("hardware-address")).lower())
        for entry in interface.get("ip-addresses", []) if position is not None else []:
            address = ipaddress.ip_address(entry["ip-address"].partition("%")[0])
            if not address.is_link_local and not address.is_unspecified:
                ranked.append((address.version, position, str(address)))
    declared = static_addresses(vm)
    ranked.sort(key=lambda row: (row[0], row[1], row[2] not in declared))
    return list(dict.fromkeys(address for _version, _position, address in ranked))


def static_addresses(vm: Vm) -> list[str]:
    """The addresses that cloud-init is told to set."""
    isos = filter(None, (parse_iso(drive.volume) for drive in vm.drives.values()))
    if not vm.has_cloud_init or "network" in {*vm.fields("cicustom"), *(part for iso in isos for part in iso.parts)}:
        return []
    configs = [vm.fields(slot.replace("net", "ipconfig")) for slot in vm.nics]
    values = [config.get(field, "") for field in ("ip", "ip6") for config in configs]
    return [str(ipaddress.ip_interface(value).ip) for value in values if "/" in value]


def matches(address: str, wanted: str) -> bool:
    """`wanted` is `any`, `ipv4`, `ipv6`, a subnet or an address."""
    parsed = ipaddress.ip_address(address)
    if wanted in ("any", "ipv4", "ipv6"):
        return wanted in ("any", f"ipv{parsed.version}")
    return parsed in ipaddress.ip_network(wanted, strict=False)


def expected_address(vm: Vm, provisions: bool) -> str:
    """What `auto` waits for."""
    declared = static_addresses(vm)
    # Any other guest may have an older address: cloud-init sets one only when it provisions.
    if declared and provisions:
        return declared[0]
    configs = [vm.fields(slot.replace("net", "ipconfig")) for slot in vm.nics]
    only_ipv6 = any("ip6" in config for config in configs) and not any("ip" in config for config in configs)
    return "ipv6" if only_ipv6 else "ipv4"
