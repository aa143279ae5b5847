"""Tells the interfaces that lead out through a VM's NICs from those of containers and VPNs. Pure.

An agent does not say which interface is built on which. One with a NIC's MAC surely leads out. For any other there
are only signs, and a wrong address is worse than none: on the bastion, a container network's leads to someone else.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Interface, IPv6Interface
from typing import TypeAlias

Assigned: TypeAlias = IPv4Interface | IPv6Interface

_INNER = re.compile(
    r"(docker|podman|cni|virbr|lx[cd]|incus|mpqemubr|flannel|cali|cilium|weave|kube|nodelocal|antrea|ovn|cbr|vxlan"
    r"|genev|dummy|vboxnet|vmnet|vnet|veth(?!ernet)|v[ez]-|wg|tun|tap|zt|ham\d|vpn|nebula|ppp|ipsec|vti|gre|sit\d).*"
    r"|br-[0-9a-f]{12}|vEthernet \((Default Switch|nat|WSL|Docker|HNS|cbr).*"
    r"|.*(vpn|wireguard|tailscale|zerotier|hamachi|virtualbox|vmware|loopback|\btap\b).*",
    re.IGNORECASE,
)
_OUTER = re.compile(r"(nm-)?(br|bridge|vmbr|xenbr|ovsbr|bond|team|lagg|vlan)(\d+|[-_].+)?|.+\.\d+|vEthernet \(.+")
_NO_MAC = re.compile(r"[0:]*")
_DOCKERS_MAC = "02:42:"


@dataclass(frozen=True)
class Interface:
    name: str
    mac: str  # in lower case, with colons; empty where it has none
    addresses: Sequence[Assigned]

    @property
    def usable(self) -> list[Assigned]:
        return [each for each in self.addresses if not each.ip.is_link_local and not each.ip.is_unspecified]


def outer_addresses(macs: Sequence[str], interfaces: Sequence[Interface], declared: Collection[str]) -> list[str]:
    """`macs` are the NICs', by slot. IPv4 comes first, then the order of the NICs, and on each what was declared."""
    macs = [mac.lower() for mac in macs]
    on_nics = [
        (each, position)
        for position, mac in enumerate(macs)
        for interface in interfaces
        for each in (interface.usable if mac and interface.mac == mac else ())
    ]
    found = [*on_nics, *_behind_nics(macs, interfaces, declared, on_nics)] if macs else []
    found.sort(key=lambda row: (row[0].version, row[1], str(row[0].ip) not in declared))
    return list(dict.fromkeys(str(each.ip) for each, _position in found))


def _behind_nics(
    macs: Sequence[str], interfaces: Sequence[Interface], declared: Collection[str], on_nics: list[tuple[Assigned, int]]
) -> Iterator[tuple[Assigned, int]]:
    """Each ranks as the first NIC that has no address of its own, since that is the one that it stands in for."""
    served = {(each.version, position) for each, position in on_nics}
    # A NIC that waits for DHCP has a link-local address. The port of a bridge or a bond has none at all.
    has_port = any(not any(each.addresses for each in interfaces if each.mac == mac) for mac in macs)
    for interface in interfaces:
        if interface.mac in macs or _NO_MAC.fullmatch(interface.mac) or _INNER.fullmatch(interface.name):
            continue
        leads_out = _leads_out(interface, has_port=has_port)
        for each in interface.usable:
            idle = [position for position in range(len(macs)) if not {(4, position), (each.version, position)} & served]
            if str(each.ip) in declared or (idle and leads_out):
                yield each, idle[0] if idle else len(macs) - 1


def _leads_out(interface: Interface, *, has_port: bool) -> bool:
    telling = [each for each in interface.usable if each.version == 4] or interface.usable
    # Whatever its name, the host's end of an inner network is that network's gateway.
    if interface.mac.startswith(_DOCKERS_MAC) or all(map(_is_gateway, telling)):
        return False
    if _OUTER.fullmatch(interface.name):
        return True
    has_neighbours = any(each.network.num_addresses > 1 for each in telling)
    return has_port and has_neighbours


def _is_gateway(address: Assigned) -> bool:
    """Where the prefix is not known, it goes by the last byte."""
    first = int(address.network.network_address) if address.network.num_addresses > 1 else int(address.ip) & ~0xFF
    return int(address.ip) == first + 1
