"""The static addresses that a guest's config gives it, each on its network."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from .addresses import static_addresses
from .model import Vm
from .seed_names import parse_iso
from .values import NIC, fields_of


@dataclass(frozen=True, order=True)
class Holding:
    """Two are equal if they clash. Two VLANs may well use the same addresses."""

    address: str
    bridge: str
    vlan: str
    setting: str = field(compare=False)  # such as net0.ip6

    def __str__(self) -> str:
        return f"{self.address} on {self.bridge}" + (f" in VLAN {self.vlan}" if self.vlan else "")


def holdings_of(vm: Vm | None) -> set[Holding]:
    applied = static_addresses(vm) if vm else []
    return {each for each in _in_config(vm.config) if each.address in applied} if vm else set()


def holdings_in(outline: Mapping[str, Any]) -> set[Holding]:
    """Now or after a restart, from one of `Cluster.outlines`. Custom network data takes the place of the config's."""
    if any("network" in iso.parts for iso in map(parse_iso, outline["volumes"]) if iso):
        return set()
    configs = (each for each in outline["network"] if "network" not in fields_of("cicustom", each.get("cicustom", "")))
    return {each for config in configs if config.get("template") != "1" for each in _in_config(config)}


def _in_config(config: Mapping[str, str]) -> set[Holding]:
    found = set()
    for slot in filter(NIC.fullmatch, config):
        ipconfig = slot.replace("net", "ipconfig")
        # A container has its addresses on the NIC itself.
        nic = {**fields_of(slot, config[slot]), **fields_of(ipconfig, config.get(ipconfig, ""))}
        for family in ("ip", "ip6") if "bridge" in nic and nic.get("link_down") != "1" else ():
            with suppress(ValueError):
                address = str(ipaddress.ip_interface(nic.get(family, "")).ip)
                found.add(Holding(address, nic["bridge"], nic.get("tag", ""), f"{slot}.{family}"))
    return found
