"""A guest's network stack, for the guest agent and for shims/LabNetwork."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Interface, IPv6Interface, ip_interface
from typing import Any

from ..plan import GATEWAY, PREFIX
from .disk import Adapter, Disk
from .membership import WindowsError
from .sandbox import write_resolv_conf
from .winrm_config import read_json

_NO_IPV6_SERVERS = [f"fec0:0:0:ffff::{number}" for number in (1, 2, 3)]


@dataclass(frozen=True)
class Card:
    index: int
    name: str
    mac: str
    lease: str | None
    settings: Adapter

    @property
    def leased(self) -> bool:
        return self.settings.dhcp and self.lease is not None

    @property
    def addresses(self) -> Iterator[tuple[IPv4Interface | IPv6Interface, str]]:
        """Each with its origin."""
        yield ip_interface(f"fe80::{self.index}%{self.index}/64"), "WellKnown"
        yield from ((address, "Manual") for address in self.settings.addresses)
        if self.leased:
            yield ip_interface(f"{self.lease}/{PREFIX}"), "Dhcp"
        elif not any(address.version == 4 for address in self.settings.addresses):
            yield ip_interface(f"169.254.7.{self.index}/16"), "WellKnown"

    @property
    def gateways(self) -> list[str]:
        return [*self.settings.gateways, *([str(GATEWAY)] if self.leased else [])]


class TcpIp:
    def __init__(self, disk: Disk, macs: Sequence[str], lease: str) -> None:
        """Only the first card's network has a DHCP server, and that names no DNS server."""
        self._disk = disk
        self._left_by_dhcp: set[tuple[int, int]] = set()  # the cards that still have its route, each with the boot
        # Windows numbers cards as it finds them, which need not be the order of their slots.
        self.cards = [
            Card(number + 3, f"Ethernet {number}".removesuffix(" 1"), mac, None if slot else lease, self._kept(mac))
            for slot, mac in enumerate(macs)
            for number in [len(macs) - slot]
        ]
        self.write_resolvers()

    def write_resolvers(self) -> None:
        write_resolv_conf(self._disk.directory / "resolv.conf", self._disk.dns_servers)

    def ipv4_addresses(self) -> list[str]:
        return [str(address.ip) for card in self.cards for address, _origin in card.addresses if address.version == 4]

    def interfaces(self) -> list[dict[str, Any]]:
        """As the guest agent lists them."""
        cards = [
            {
                "name": card.name,
                "hardware-address": card.mac.lower(),
                "ip-addresses": [_for_agent(address) for address, _origin in card.addresses],
            }
            for card in self.cards
        ]
        loopback = _for_agent(ip_interface("127.0.0.1/8"))
        return [*cards, {"name": "Loopback Pseudo-Interface 1", "ip-addresses": [loopback]}]

    def net_adapters(self) -> list[dict[str, Any]]:
        return [
            {**_named(card), "Name": card.name, "MacAddress": card.mac.upper().replace(":", "-"), "Status": "Up"}
            for card in sorted(self.cards, key=lambda card: card.index)
        ]

    def ip_interfaces(self) -> list[dict[str, Any]]:
        return [
            {**_named(card), "AddressFamily": family, "Dhcp": "Enabled" if on else "Disabled"}
            for card in self.cards
            for family, on in (("IPv6", True), ("IPv4", card.settings.dhcp))
        ]

    def ip_addresses(self) -> list[dict[str, Any]]:
        return [
            {
                **_named(card),
                "IPAddress": _text(address),
                "AddressFamily": f"IPv{address.version}",
                "PrefixLength": address.network.prefixlen,
                "PrefixOrigin": origin,
                "AddressState": "Preferred",
            }
            for card in self.cards
            for address, origin in card.addresses
        ]

    def routes(self, lasting: bool) -> list[dict[str, Any]]:
        hops = [(card, hop) for card in self.cards for hop in (card.settings.gateways if lasting else self._hops(card))]
        routes = [(card, "224.0.0.0/4", "0.0.0.0") for card in self.cards if not lasting]
        routes += [(card, "::/0" if ":" in hop else "0.0.0.0/0", hop) for card, hop in hops]
        return [{**_named(card), "DestinationPrefix": prefix, "NextHop": hop} for card, prefix, hop in routes]

    def resolvers(self) -> list[dict[str, Any]]:
        return [
            {**_named(card), "AddressFamily": family, "ServerAddresses": servers}
            for card in self.cards
            for family, servers in (
                (2, [each for each in card.settings.dns_servers if ":" not in each]),
                (23, [each for each in card.settings.dns_servers if ":" in each] or _NO_IPV6_SERVERS),
            )
        ]

    def search_list(self) -> list[str]:
        return self._disk.search_domains

    def set_search_list(self, domains: list[str]) -> None:
        self._disk.search_domains = domains

    def set_dhcp(self, index: int, on: bool) -> None:
        card = self._card(index)
        if card.leased and not on and self._quirk("keeps_dhcp_route"):
            self._left_by_dhcp.add((index, self._disk.boots))
        card.settings.dhcp = on

    def add_address(self, index: int, address: str) -> None:
        new, settings = ip_interface(address), self._card(index).settings
        if any(each.ip == new.ip for card in self.cards for each in card.settings.addresses):
            raise WindowsError("The object already exists.")
        settings.addresses.append(new)
        settings.dhcp &= new.version == 6

    def remove_address(self, index: int, address: str) -> None:
        addresses = self._card(index).settings.addresses
        if not (found := [each for each in addresses if str(each.ip) == address]):
            raise WindowsError("No matching MSFT_NetIPAddress objects found.")
        addresses.remove(found[0])

    def add_gateway(self, index: int, gateway: str) -> None:
        if gateway in self._hops(self._card(index)):
            raise WindowsError("Instance MSFT_NetRoute already exists")
        self._card(index).settings.gateways.append(gateway)

    def remove_gateway(self, index: int, gateway: str) -> None:
        settings = self._card(index).settings
        if gateway not in self._hops(self._card(index)):
            raise WindowsError("No matching MSFT_NetRoute objects found.")
        settings.gateways = [each for each in settings.gateways if each != gateway]
        if gateway == str(GATEWAY):
            self._left_by_dhcp.discard((index, self._disk.boots))

    def set_resolvers(self, index: int, servers: list[str]) -> None:
        settings, families = self._card(index).settings, {":" in each for each in servers}
        settings.dns_servers = [*servers, *(each for each in settings.dns_servers if (":" in each) not in families)]
        self.write_resolvers()

    def _kept(self, mac: str) -> Adapter:
        return self._disk.adapters.setdefault(mac.upper(), Adapter())

    def _hops(self, card: Card) -> list[str]:
        return [*card.gateways, *[str(GATEWAY)] * ((card.index, self._disk.boots) in self._left_by_dhcp)]

    def _quirk(self, name: str) -> bool:
        return bool(read_json(self._disk.directory / "tcpip.json", {}).get(name))

    def _card(self, index: int) -> Card:
        """The card that a cmdlet is to change."""
        if self._quirk("refuses_changes"):
            raise WindowsError("Access is denied.")
        for card in self.cards:
            if card.index == index:
                return card
        raise WindowsError(f"No objects found with property 'InterfaceIndex' equal to '{index}'.")


def _named(card: Card) -> dict[str, Any]:
    return {"InterfaceIndex": card.index, "InterfaceAlias": card.name}


def _text(address: IPv4Interface | IPv6Interface) -> str:
    """With its zone, which `ip` drops."""
    return str(address).partition("/")[0]


def _for_agent(address: IPv4Interface | IPv6Interface) -> dict[str, Any]:
    return {
        "ip-address": _text(address),
        "ip-address-type": f"ipv{address.version}",
        "prefix": address.network.prefixlen,
    }
