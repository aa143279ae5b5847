"""Which of a guest's addresses are worth dialling, best first."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Mapping
from typing import Any

from .interfaces import Assigned, Interface, outer_addresses
from .model import Vm
from .seed_names import parse_iso


def reported_addresses(vm: Vm, interfaces: Iterable[Mapping[str, Any]]) -> list[str]:
    """`interfaces` is the guest agent's answer."""
    macs = [nic.get("macaddr", "") for nic in vm.nics.values()]
    return outer_addresses(macs, [_interface(each) for each in interfaces], static_addresses(vm))


def _interface(answer: Mapping[str, Any]) -> Interface:
    addresses = [_assigned(entry) for entry in answer.get("ip-addresses", [])]
    return Interface(str(answer.get("name", "")), str(answer.get("hardware-address") or "").lower(), addresses)


def _assigned(entry: Mapping[str, Any]) -> Assigned:
    address = entry["ip-address"].partition("%")[0]
    try:
        return ipaddress.ip_interface(f"{address}/{entry.get('prefix')}")
    except ValueError:
        # The agent for Windows gives -1 for a prefix that it does not know.
        return ipaddress.ip_interface(address)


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
