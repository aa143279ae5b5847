"""Turns a host's variables into the guest that they declare. Pure, so it can run before the VM exists."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_interface, ip_network
from typing import Any

from ....module_utils._core.errors import invalid_option
from ..._controller.hand_over import cloud_init_of, uses_http
from ..names import check_computer_name
from .actual import Interface
from .data_disks import DataDisk, parse_data_disks
from .options import WINDOWS_BOOTSTRAP

_NAMES = ("windows_bootstrap_name", "domain_controller_name", "domain_join_name")
_OF_THE_SCHEME = ("ansible_port", "ansible_winrm_port", "ansible_winrm_scheme", "__provision_handed_over")
_LONGEST_PASSWORD = 127


@dataclass(frozen=True)
class Addressing:
    slot: str
    version: int
    address: Interface | None  # None for DHCP and autoconfiguration
    gateway: str | None = None


@dataclass(frozen=True)
class Wanted:
    name: str
    rename: bool = True
    password: str | None = field(default=None, repr=False)
    password_once: bool = False
    initial_password: str | None = field(default=None, repr=False)
    addressing: Sequence[Addressing] = ()
    dns_servers: Sequence[str] = ()
    search_domains: Sequence[str] = ()
    credssp: bool | None = None
    http: bool = False
    allow_from: Sequence[str] = ("Any",)
    disks: Sequence[DataDisk] = ()
    leaving: Sequence[str] = ()  # the slots whose disks provision takes away
    extend: bool = True
    method: str = "auto"
    timeout: int = 1200
    loses_local_login: bool = False  # once it is in a domain
    promoted: bool = False  # whether it is to become a domain controller


def parse_wanted(variables: Mapping[str, Any]) -> Wanted:
    """`variables` has provision_vm with its layers merged. Only those that it needs are read."""
    given, cloud_init = WINDOWS_BOOTSTRAP.read(variables), cloud_init_of(variables)
    transports = _transports(variables)
    password = cloud_init.get("password") if given["admin_password"] is None else given["admin_password"]
    source = "cloud_init.password" if given["admin_password"] is None else "windows_bootstrap_admin_password"
    return Wanted(
        name=_name(variables),
        rename=not _join_follows(variables),
        password=_password(password, source),
        password_once=given["update_password"] == "on_create",
        initial_password=_password(given["initial_password"], "windows_bootstrap_initial_password"),
        addressing=tuple(_addressing(variables.get("provision_vm"))),
        dns_servers=[_ip(each, "cloud_init.dns_servers") for each in _listed(cloud_init.get("dns_servers"))],
        search_domains=_listed(cloud_init.get("search_domains")),
        credssp=("credssp" in transports or None) if given["credssp"] is None else given["credssp"],
        http=_uses_http(variables) if given["http"] is None else given["http"],
        allow_from=_sources(given["allow_from"]),
        disks=parse_data_disks(variables.get("windows_bootstrap_disks")),
        leaving=_leaving(variables.get("provision_vm")),
        extend=given["extend"],
        method=given["method"],
        timeout=given["timeout"],
        loses_local_login="domain_join_login_user" in variables or variables.get("domain_controller_mode") == "replica",
        promoted="domain_controller_domain" in variables,
    )


def _uses_http(variables: Mapping[str, Any]) -> bool:
    return uses_http({name: variables[name] for name in _OF_THE_SCHEME if name in variables})


def _join_follows(variables: Mapping[str, Any]) -> bool:
    """It renames the host too, which saves a restart."""
    if not variables.get("__drawbridge_up") or "domain_controller_domain" in variables:
        return False
    return "domain_join_domain" in variables and variables.get("domain_join_state") != "absent"


def _name(variables: Mapping[str, Any]) -> str:
    variable = next((each for each in _NAMES if variables.get(each)), None)
    name = str(variables[variable]) if variable else str(variables["inventory_hostname"]).partition(".")[0]
    # The join's name is the one that lasts.
    check_computer_name(name, variable or ("domain_join_name" if "domain_join_domain" in variables else _NAMES[0]))
    return name


def _password(value: object, name: str) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str):
        raise invalid_option(f"{name} is not text.", fix="Put it in quotes, so that YAML keeps it as written.")
    if not 0 < len(value) <= _LONGEST_PASSWORD or not value.isprintable():
        raise invalid_option(
            f"{name} is empty, is longer than {_LONGEST_PASSWORD} characters, or holds a line "
            "break or another control character.",
            fix="Give the password. If it comes from a file or a vault, pass it through the trim filter.",
        )
    return str(value)


def _transports(variables: Mapping[str, Any]) -> set[str]:
    transports = set(_listed(variables.get("ansible_winrm_transport")))
    if transports and transports <= {"basic", "plaintext", "ssl"}:
        raise invalid_option(
            "ansible_winrm_transport asks for Basic, which windows_bootstrap turns off.",
            fix="Remove the variable to use NTLM, or set windows_bootstrap_method: none.",
        )
    return transports


def _addressing(vm: object) -> Iterator[Addressing]:
    for nic in (vm.get("nics") or ()) if isinstance(vm, Mapping) else ():
        if not isinstance(nic, Mapping) or "slot" not in nic:
            raise invalid_option("An item of provision_vm.nics has no slot.", fix="Write it as {slot: net0, ...}.")
        for version, ip, gateway in ((4, "ip", "gateway"), (6, "ip6", "gateway6")):
            if nic.get(ip) is None or nic.get("state") == "absent":
                continue
            hop = _ip(nic[gateway], f"The {gateway} of {nic['slot']}") if nic.get(gateway) else None
            yield Addressing(nic["slot"], version, _interface(nic[ip], version, f"The {ip} of {nic['slot']}"), hop)


def _leaving(vm: object) -> list[str]:
    disks = vm.get("disks") if isinstance(vm, Mapping) else None
    entries = [each for each in disks if isinstance(each, Mapping)] if isinstance(disks, list) else []
    return [str(each.get("slot")) for each in entries if each.get("state") in ("detached", "destroyed")]


def _interface(value: object, version: int, what: str) -> Interface | None:
    text = str(value).strip().lower()
    if text in ("dhcp", "auto"):
        return None
    try:
        if "/" in text and (interface := ip_interface(text)).version == version:
            return interface
    except ValueError:
        pass
    raise invalid_option(f"{what} cannot be {text!r}.", fix=f"Give an IPv{version} address with its prefix, or dhcp.")


def _ip(value: object, what: str) -> str:
    try:
        return str(ip_address(str(value).strip()))
    except ValueError:
        raise invalid_option(f"{what} cannot hold {value!r}.", fix="Give an IP address.") from None


def _sources(sources: Sequence[str]) -> list[str]:
    keywords = {"any": "Any", "localsubnet": "LocalSubnet"}
    try:
        networks = [keywords.get(each.lower()) or ip_network(each.strip(), strict=False) for each in sources]
    except ValueError:
        networks = []
    if not networks:
        raise invalid_option(
            f"windows_bootstrap_allow_from cannot be {list(sources)}.",
            fix="List addresses, subnets, LocalSubnet or Any.",
        )
    # Windows refuses a prefix of 0, and Any beside anything else.
    texts = ["Any" if str(each).endswith("/0") else str(each) for each in networks]
    return ["Any"] if "Any" in texts else texts


def _listed(value: object) -> list[str]:
    """Ansible takes text with commas for a list."""
    items = value if isinstance(value, (list, tuple)) else str(value or "").split(",")
    return [text for item in items if (text := str(item).strip())]
