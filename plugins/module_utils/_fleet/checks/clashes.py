"""What is wrong between the declarations."""

from __future__ import annotations

import ipaddress
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

from ..._core.errors import Failure
from ..._core.options import Params
from ..._pve.guest.model import Vm
from ..._pve.guest.values import NIC, fields_of
from ..declared import Declared
from ..findings import Findings, listed

_LONGEST_COMPUTER_NAME = 15
_Interface: TypeAlias = ipaddress.IPv4Interface | ipaddress.IPv6Interface
_Network: TypeAlias = tuple[str | None, str]  # the bridge and the VLAN
_Claim: TypeAlias = tuple[str, object, _Network]


@dataclass(frozen=True)
class _Holder:
    label: str
    network: _Network
    is_new: bool  # False if its VM has that already


def check_fleet(fleet: Sequence[Declared], findings: Findings, existing: Mapping[Declared, Vm] | None = None) -> None:
    """What the `existing` VMs have already is only a notice, since no step brings it about."""
    findings.ran.add("fleet")
    claims: dict[tuple[str, object], list[_Holder]] = {}
    for vm in (each for each in fleet if each.params["state"] != "absent"):
        stored = _as_declared((existing or {}).get(vm), vm.params)
        held = list(_claims(stored))
        for claim in _claims(vm.params):
            claims.setdefault(claim[:2], []).append(_Holder(vm.label, claim[2], not _is_held(claim, held)))
        known = {failure.cause for failure in _stray_gateways(stored)}
        for failure in _stray_gateways(vm.params):
            findings.add("fleet", vm.explained(failure), vm.label, fatal=failure.cause not in known)
    for (kind, value), holders in claims.items():
        if clashing := _clashing(holders):
            labels, fatal = [each.label for each in clashing], any(each.is_new for each in clashing)
            findings.add("fleet", _duplicate(kind, value, labels), *labels, fatal=fatal)


def _as_declared(vm: Vm | None, params: Params) -> Params:
    """A VM in the form of options. Only an id tells namesakes apart, and a VM that is to start takes its addresses."""
    name = vm.name if vm and params["vmid"] else None
    state = "stopped" if vm and not vm.running and params["state"] != "present" else "present"
    return {"name": name, "vmid": None, "state": state, "nics": None, "config": vm and vm.config}


def _is_held(claim: _Claim, held: Sequence[_Claim]) -> bool:
    bridge, vlan = (None, "") if claim[0] == "name" else claim[2]
    return any(each[:2] == claim[:2] and bridge in (None, each[2][0]) and vlan == each[2][1] for each in held)


def computer_name_problem(name: str) -> Failure | None:
    if len(name.partition(".")[0]) <= _LONGEST_COMPUTER_NAME:
        return None
    return Failure(
        "computer_name_invalid",
        f"{name} is too long for Windows, which would cut it to {_LONGEST_COMPUTER_NAME} characters.",
        fix="Give the VM a shorter name.",
    )


def declared_addresses(params: Params) -> dict[str, str]:
    """By setting, such as net0.ip6. Empty text says that there is to be no static one."""
    declared: dict[str, str] = {}
    for nic in params["nics"] or ():
        declared |= {
            f"{nic['slot']}.{family}": "" for family in ("ip", "ip6") if nic[family] or nic["state"] != "present"
        }
    for nic in _nics(params):
        for address, _gateway in _addresses(nic):
            declared[f"{nic['slot']}.{'ip6' if address.version == 6 else 'ip'}"] = str(address.ip)
    return declared


def _duplicate(kind: str, value: object, labels: list[str]) -> Failure:
    fix = f"Give each its own {kind}."
    if kind == "name":
        fix += " Templates may share one if each has a vmid and a node of its own."
        return Failure("duplicate_name", f"{len(labels)} VMs are named {value}.", fix=fix)
    if kind == "vmid":
        return Failure("duplicate_vmid", f"{listed(labels)} have the same vmid, {value}.", fix=fix)
    return Failure("duplicate_address", f"{listed(labels)} have the same {kind}, {value}.", fix=fix)


def _claims(params: Params) -> Iterator[_Claim]:
    """What no other VM may have, and on which network. Two VLANs may well use the same addresses."""
    # A template's name is its own only on its node. Without an id, it would be one template that moves.
    scopes = {"name": params["node"] if params["state"] == "template" and params["vmid"] else None, "vmid": None}
    yield from ((kind, str(params[kind]).lower(), (node, "")) for kind, node in scopes.items() if params[kind])
    # A VM that is kept switched off may have handed its address to its successor.
    for nic in _nics(params) if params["state"] not in ("stopped", "template") else ():
        network = (nic.get("bridge"), str(nic.get("vlan") or ""))
        if nic.get("mac"):
            yield "MAC address", nic["mac"].strip().upper().replace("-", ":"), network
        yield from (("address", address.ip, network) for address, _gateway in _addresses(nic))


def _clashing(holders: Sequence[_Holder]) -> list[_Holder]:
    """A NIC that names no bridge keeps its template's, which may be any."""
    networks = Counter(each.network for each in holders)
    vlans = Counter(each.network[1] for each in holders)
    return [
        each
        for each in holders
        if networks[each.network] > 1 or (networks[None, each.network[1]] and vlans[each.network[1]] > 1)
    ]


def _nics(params: Params) -> list[Params]:
    """Those in `nics`, and those in `config` in the same form."""
    nics = {nic["slot"]: nic for nic in params["nics"] or () if nic["state"] == "present"}
    for name, value in (params["config"] or {}).items():
        key, _dot, field = name.partition(".")
        slot, fields = key.replace("ipconfig", "net"), {field: str(value)} if field else fields_of(key, str(value))
        if NIC.fullmatch(slot):
            names = {"tag": "vlan", "macaddr": "mac", "gw": "gateway", "gw6": "gateway6"}
            nics[slot] = {"slot": slot, **nics.get(slot, {}), **{names.get(k, k): text for k, text in fields.items()}}
    return list(nics.values())


def _addresses(nic: Params) -> Iterator[tuple[_Interface, str | None]]:
    """The static ones, each with its gateway. The vm module's planner refuses those that are malformed."""
    for ip, gateway in (("ip", "gateway"), ("ip6", "gateway6")):
        with suppress(ValueError):
            yield ipaddress.ip_interface((nic.get(ip) or "").strip()), nic.get(gateway)


def _stray_gateways(params: Params) -> Iterator[Failure]:
    for nic in _nics(params):
        for address, text in _addresses(nic):
            with suppress(ValueError):
                gateway = ipaddress.ip_address((text or "").strip())
                # A lone address with an on-link gateway is how hosting providers route, and so is fe80::1.
                on_link = address.network.num_addresses == 1 or gateway.is_link_local
                if gateway.version == address.version and gateway not in address.network and not on_link:
                    yield Failure(
                        "gateway_outside_subnet",
                        f"The gateway {gateway} of {nic['slot']} is outside its subnet, {address.network}.",
                        fix="Correct the gateway, or the address and its prefix length.",
                        about=(nic["slot"], str(text)),
                    )
