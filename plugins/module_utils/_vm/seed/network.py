"""Network data for a seed ISO, from the same config keys that Proxmox's own drive is made from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..._pve.guest.model import Vm

_DYNAMIC = {("ip", "dhcp"): "dhcp4", ("ip6", "dhcp"): "dhcp6", ("ip6", "auto"): "ipv6_slaac"}


def network_config(vm: Vm) -> dict[str, Any] | None:
    """None when no NIC has IP settings, which leaves the guest to its fallback: DHCP on the first NIC."""
    entries: list[dict[str, Any]] = [
        {
            "type": "physical",
            "name": slot.replace("net", "eth"),
            "mac_address": nic.get("macaddr", "new").lower(),
            "subnets": subnets,
        }
        for slot, nic in vm.nics.items()
        if (subnets := list(_subnets(vm.fields(slot.replace("net", "ipconfig")))))
    ]
    if not entries:
        return None
    servers, domains = (vm.config.get(key, "").split() for key in ("nameserver", "searchdomain"))
    if servers or domains:
        entries.append({"type": "nameserver", "address": servers, "search": domains})
    return {"version": 1, "config": entries}


def _subnets(ipconfig: Mapping[str, str]) -> Iterator[dict[str, str]]:
    for ip, gateway, static in (("ip", "gw", "static"), ("ip6", "gw6", "static6")):
        address = ipconfig.get(ip, "")
        if (ip, address) in _DYNAMIC:
            yield {"type": _DYNAMIC[ip, address]}
        elif "/" in address:
            yield {
                "type": static,
                "address": address,
                **({"gateway": ipconfig[gateway]} if gateway in ipconfig else {}),
            }
