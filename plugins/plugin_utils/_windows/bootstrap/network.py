"""Steps for addresses and DNS. Adapters are found by MAC address, never by name or order. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from ipaddress import ip_address

from ....module_utils._core.errors import Failure
from ....module_utils._pve.guest.interfaces import Interface, outer_addresses
from .actual import Adapter, SetupStep, WindowsState
from .wanted import Addressing, Wanted

_DEFAULT_ROUTE = {4: "0.0.0.0/0", 6: "::/0"}


def plan_network(wanted: Wanted, actual: WindowsState, macs: Mapping[str, str]) -> list[SetupStep]:
    """`macs` has the MAC address of each of the VM's slots."""
    steps: list[SetupStep] = []
    for each in [*wanted.addressing, *_mistaken(wanted, actual, macs)]:
        adapter = _adapter(each.slot, actual, macs)
        steps += [*_addressing(each, adapter), *_gateway(each, adapter, wanted)]
    # Two cards may trade addresses.
    steps.sort(key=lambda step: step.action != "remove_address")
    # Promotion has pointed a domain controller at itself.
    if wanted.dns_servers and not actual.controller:
        readdressed = {step.arguments["index"] for step in steps if step.action == "address"}
        for slot in dict.fromkeys([each.slot for each in wanted.addressing] or list(macs)[:1]):
            adapter = _adapter(slot, actual, macs)
            # Servers that came by DHCP go with it.
            steps += _dns(slot, wanted.dns_servers, adapter, anyway=adapter.dhcp and adapter.index in readdressed)
    before, after = ", ".join(actual.search_domains), ", ".join(wanted.search_domains)
    if after and before.lower() != after.lower():
        arguments = {"domains": wanted.search_domains}
        steps.append(
            SetupStep(f"set the search domains to {after}", "search", arguments, ("search domains", before, after))
        )
    return steps


def usable_addresses(wanted: Wanted, actual: WindowsState, macs: Mapping[str, str]) -> list[str]:
    """IPv4 before IPv6, and in each the declared ones first, then by slot."""
    declared = [str(each.address.ip) for each in wanted.addressing if each.address]
    interfaces = [
        Interface(adapter.name, mac.lower(), [each.interface for each in adapter.addresses if not each.duplicate])
        for mac, adapter in actual.adapters.items()
    ]
    return outer_addresses(list(macs.values()), interfaces, declared)


def _adapter(slot: str, actual: WindowsState, macs: Mapping[str, str]) -> Adapter:
    if slot not in macs:
        raise Failure(
            "windows_adapter_missing",
            f"provision_vm gives {slot} an address, but the running VM has no such card.",
            fix="Run the role provision first. If the card is pending, set restart_if_pending.",
        )
    if macs[slot] not in actual.adapters:
        raise Failure(
            "windows_adapter_missing",
            f"Windows has no adapter with the MAC address of {slot}, {macs[slot]}. "
            f"It has: {', '.join(actual.adapters) or 'none'}.",
            fix=f"Install the VirtIO driver NetKVM in the template, or give {slot} the model e1000e.",
        )
    return actual.adapters[macs[slot]]


def _mistaken(wanted: Wanted, actual: WindowsState, macs: Mapping[str, str]) -> Iterator[Addressing]:
    """Cloudbase-Init goes by the order of names, and may have given one card's address to a card that has none."""
    declared = {(each.slot, each.version) for each in wanted.addressing}
    taken = [each.address for each in wanted.addressing]
    for slot, mac in macs.items():
        for address in actual.adapters.get(mac, Adapter(0)).addresses:
            if address.manual and address.interface in taken and (slot, address.interface.version) not in declared:
                yield Addressing(slot, address.interface.version, None)


def _addressing(wanted: Addressing, adapter: Adapter) -> Iterator[SetupStep]:
    slot, card, address = wanted.slot, {"index": adapter.index}, wanted.address
    manual = [each for each in adapter.addresses if each.manual and each.interface.version == wanted.version]
    present = next((each for each in manual if each.interface == address), None)
    if present and present.duplicate:
        raise Failure(
            "windows_address_duplicate",
            f"Another host has {present.interface.ip}, so Windows does not use it on {slot}.",
            fix="Give the NIC a free address. If the other host is gone, restart the VM.",
        )
    # Beside the declared address, others stay: a failover cluster adds its own.
    stale = [] if present else [each.interface for each in manual]
    subject = f"{slot} IPv{wanted.version}"
    before = ", ".join(map(str, stale)) or "automatic"
    for each in stale:
        change = (subject, before, str(address or "automatic"))
        yield SetupStep(f"remove {each} from {slot}", "remove_address", {**card, "ip": str(each.ip)}, change)
    if address and not present:
        arguments = {**card, "ip": str(address.ip), "prefix": address.network.prefixlen}
        yield SetupStep(f"give {slot} the address {address}", "address", arguments, (subject, before, str(address)))
    if not address and wanted.version == 4 and not adapter.dhcp:
        yield SetupStep(f"switch {slot} to DHCP", "dhcp", card, (subject, before, "automatic"))


def _gateway(wanted: Addressing, adapter: Adapter, everything: Wanted) -> Iterator[SetupStep]:
    if wanted.address is None:
        return
    hops = [hop for hop in map(ip_address, adapter.gateways) if hop.version == wanted.version]
    own = [str(hop) for hop in hops if hop.version == 4 or not hop.is_link_local or str(hop) == wanted.gateway]
    moves = not any(each.manual and each.interface == wanted.address for each in adapter.addresses)
    if wanted.gateway:
        # A gateway may go with the old address.
        needed = moves or own != [wanted.gateway] or wanted.gateway in adapter.passing_gateways
        summary = f"set the gateway of {wanted.slot} to {wanted.gateway}"
    else:
        # One that is not declared stays, unless it can only have belonged to the old address.
        others = {each.gateway for each in everything.addressing}
        stale = any(hop in others or ip_address(hop) not in wanted.address.network for hop in own)
        summary, needed = f"remove the gateway of {wanted.slot}", moves and stale and not adapter.dhcp
    if needed:
        arguments = {"index": adapter.index, "destination": _DEFAULT_ROUTE[wanted.version], "gateway": wanted.gateway}
        before = ", ".join(hop + " until a restart" * (hop in adapter.passing_gateways) for hop in own)
        change = (f"{wanted.slot} IPv{wanted.version} gateway", before, wanted.gateway or "none")
        yield SetupStep(summary, "gateway", arguments, change)


def _dns(slot: str, servers: Sequence[str], adapter: Adapter, *, anyway: bool) -> Iterator[SetupStep]:
    # Windows keeps one list for each family.
    families = {":" in server for server in servers}
    before = sorted((each for each in adapter.dns_servers if (":" in each) in families), key=lambda each: ":" in each)
    if anyway or before != sorted(servers, key=lambda each: ":" in each):
        after = ", ".join(servers)
        arguments = {"index": adapter.index, "servers": servers}
        yield SetupStep(
            f"set the DNS servers of {slot} to {after}", "dns", arguments, (f"{slot} DNS", ", ".join(before), after)
        )
