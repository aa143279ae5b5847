"""Turns a host's variables into the guest that they declare. Pure, so it can run before the VM exists."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_interface, ip_network
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ....module_utils._core.errors import invalid_option
from ....module_utils._core.options import Option, argument_spec
from ..._controller.hand_over import cloud_init_of, uses_http
from ..names import check_computer_name
from .actual import Interface

PREFIX = "windows_bootstrap_"
_OPTIONS = (
    Option("admin_password", "raw", ""),
    Option("initial_password", "raw", ""),
    Option("update_password", "str", "", default="always", choices=("always", "on_create")),
    Option("method", "str", "", default="auto", choices=("auto", "agent", "winrm", "none")),
    Option("name", "str", ""),
    Option("credssp", "bool", ""),
    Option("http", "bool", ""),
    Option("allow_from", "list", "", default=["Any"], elements="str"),
    Option("timeout", "int", "", default=1200),
)
_NAMES = ("windows_bootstrap_name", "domain_controller_name", "domain_join_name")
VARIABLES = (
    *(PREFIX + option.name for option in _OPTIONS),
    *(*_NAMES[1:], "domain_join_domain", "domain_join_login_user"),
    *("domain_controller_domain", "domain_controller_mode"),
    *("inventory_hostname", "provision_vm", "ansible_winrm_transport"),
    *("ansible_port", "ansible_winrm_port", "ansible_winrm_scheme", "__provision_handed_over"),
)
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
    method: str = "auto"
    timeout: int = 1200
    loses_local_login: bool = False  # once it is in a domain
    promoted: bool = False  # whether it is to become a domain controller


def parse_wanted(variables: Mapping[str, Any]) -> Wanted:
    """Reads only the names in VARIABLES."""
    given, cloud_init = _validated(variables), cloud_init_of(variables)
    transports = _transports(variables)
    password = cloud_init.get("password") if given["admin_password"] is None else given["admin_password"]
    return Wanted(
        name=_name(variables),
        password=_password(password, "admin_password"),
        password_once=given["update_password"] == "on_create",
        initial_password=_password(given["initial_password"], "initial_password"),
        addressing=tuple(_addressing(variables.get("provision_vm"))),
        dns_servers=[_ip(each, "cloud_init.dns_servers") for each in _listed(cloud_init.get("dns_servers"))],
        search_domains=_listed(cloud_init.get("search_domains")),
        credssp=("credssp" in transports or None) if given["credssp"] is None else given["credssp"],
        http=uses_http(variables) if given["http"] is None else given["http"],
        allow_from=_sources(given["allow_from"]),
        method=given["method"],
        timeout=given["timeout"],
        loses_local_login="domain_join_login_user" in variables or variables.get("domain_controller_mode") == "replica",
        promoted="domain_controller_domain" in variables,
    )


def refuse_misspelt(names: Sequence[str]) -> None:
    """Only near misses: an inventory may have variables of its own with the role's prefix."""
    known = tuple(option.name for option in _OPTIONS)
    for name in (each.removeprefix(PREFIX) for each in names if each.startswith(PREFIX)):
        extends_one = any(f"_{each}_" in f"_{name}_" for each in known)
        if not extends_one and (nearest := difflib.get_close_matches(name, known, n=1, cutoff=0.7)):
            raise invalid_option(f"There is no variable {PREFIX}{name}.", fix=f"Did you mean {PREFIX}{nearest[0]}?")


def _validated(variables: Mapping[str, Any]) -> Mapping[str, Any]:
    spec = {PREFIX + name: row for name, row in argument_spec(_OPTIONS).items()}
    outcome = ArgumentSpecValidator(spec).validate({n: variables[n] for n in spec if variables.get(n) is not None})
    if outcome.error_messages:
        raise invalid_option(
            "; ".join(outcome.error_messages).rstrip(".") + ".",
            fix="See ansible-doc -t role drawbridge.proxmox.windows_bootstrap.",
        )
    return {name.removeprefix(PREFIX): value for name, value in outcome.validated_parameters.items()}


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
        raise invalid_option(f"{PREFIX}{name} is not text.", fix="Put it in quotes, so that YAML keeps it as written.")
    if not 0 < len(value) <= _LONGEST_PASSWORD or not value.isprintable():
        raise invalid_option(
            f"{PREFIX}{name} is empty, is longer than {_LONGEST_PASSWORD} characters, or holds a line break or "
            "another control character.",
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
            f"{PREFIX}allow_from cannot be {list(sources)}.", fix="List addresses, subnets, LocalSubnet or Any."
        )
    # Windows refuses a prefix of 0, and Any beside anything else.
    texts = ["Any" if str(each).endswith("/0") else str(each) for each in networks]
    return ["Any"] if "Any" in texts else texts


def _listed(value: object) -> list[str]:
    """Ansible takes text with commas for a list."""
    items = value if isinstance(value, (list, tuple)) else str(value or "").split(",")
    return [text for item in items if (text := str(item).strip())]
