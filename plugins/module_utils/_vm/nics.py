"""Edits for network cards and for the addresses that cloud-init gives them."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterator

from .._core.errors import invalid_option
from .._core.options import Params
from .._pve.guest.model import Vm
from .device_options import NIC
from .edits import Edit, Merge, Put
from .field_checks import check_fields
from .settings import by_slot, table_fields

_MAC = re.compile(r"[0-9A-F][02468ACE](:[0-9A-F]{2}){5}")
# Option names, field names and the words that stand for an address, for IPv4 and IPv6.
_FAMILIES = ((4, "ip", "gateway", "gw", ("dhcp",)), (6, "ip6", "gateway6", "gw6", ("dhcp", "auto")))


def nic_edits(params: Params, vm: Vm) -> Iterator[Edit]:
    for slot, nic in by_slot("nics", params["nics"], {"net": 32}).items():
        ipconfig = slot.replace("net", "ipconfig")
        if nic["state"] == "absent":
            yield from (Put(slot, None), Put(ipconfig, None))
            continue
        if nic["bridge"] is None and slot not in vm.config and not vm.leaving(slot):
            raise invalid_option(f"The new NIC {slot} has no bridge.", fix="Give bridge, such as vmbr0.")
        check_fields(slot, card := _card(nic), vm)
        yield Merge(slot, card, if_new=vm.leaving(slot) or {"model": "virtio"})
        if addressing := _addressing(nic, vm.fields(ipconfig)):
            yield Merge(ipconfig, addressing)


def check_nics(params: Params) -> None:
    """As far as that needs no VM, which may have the address that goes with a gateway."""
    for nic in by_slot("nics", params["nics"], {"net": 32}).values():
        if nic["state"] == "present":
            _card(nic)
            _addressing(nic, {"ip": "/", "ip6": "/"})


def _card(nic: Params) -> dict[str, str | None]:
    fields = table_fields(NIC, nic)
    if nic["vlan"] is not None:
        if not 0 <= nic["vlan"] <= 4094:
            raise invalid_option(f"{nic['slot']} cannot be in VLAN {nic['vlan']}.", fix="Use 1 to 4094, or 0 for none.")
        fields["tag"] = str(nic["vlan"]) if nic["vlan"] else None
    if nic["mac"] is not None:
        fields["macaddr"] = mac = nic["mac"].strip().upper().replace("-", ":")
        if not _MAC.fullmatch(mac):
            raise invalid_option(
                f"{nic['mac']!r} is not a unicast MAC address.", fix="Write it in quotes, as 'BC:24:11:00:00:01'."
            )
    return fields


def _addressing(nic: Params, actual: dict[str, str]) -> dict[str, str | None]:
    fields: dict[str, str | None] = {}
    for version, ip, gateway, gw, words in _FAMILIES:
        if nic[ip] is not None and nic[ip].strip().lower() in words:
            # Proxmox accepts a gateway beside dhcp, and then gives the guest no address at all.
            fields.update({ip: nic[ip].strip().lower(), gw: None})
        elif nic[ip] is not None:
            fields[ip] = _address(f"{ip} of {nic['slot']}", nic[ip], version, with_prefix=True)
        if nic[gateway] is not None:
            if "/" not in (fields.get(ip) or actual.get(ip, "")):
                raise invalid_option(
                    f"{nic['slot']} has a {gateway} but no static {ip}.",
                    fix=f"Give {ip} an address, or drop {gateway}.",
                )
            fields[gw] = _address(f"{gateway} of {nic['slot']}", nic[gateway], version, with_prefix=False)
    return fields


def _address(what: str, text: str, version: int, *, with_prefix: bool) -> str:
    try:
        parsed = ipaddress.ip_interface(text.strip())
        if parsed.version == version and ("/" in text) == with_prefix and "%" not in text:
            return parsed.with_prefixlen if with_prefix else str(parsed.ip)
    except ValueError:
        pass
    address, prefix = ("192.0.2.10", "/24") if version == 4 else ("2001:db8::10", "/64")
    raise invalid_option(f"{what} cannot be {text!r}.", fix=f"Write it as {address}{prefix if with_prefix else ''}.")
