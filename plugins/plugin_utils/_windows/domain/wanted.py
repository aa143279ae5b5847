"""Turns a host's variables into the member or the controller that they declare. Pure, so it needs no host."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ....module_utils._core.errors import Failure, invalid_option
from ..names import base_of, check_computer_name, check_domain_name, check_server, path_in, plain_value

Variables = Mapping[str, Any]

COLLECTIONS = ("microsoft.ad",)
_SHARED = ("domain", "name", "user", "password", "wait", "reboot_timeout", "check_sid")
_JOIN = ("state", "ou", "server", "workgroup", "local_groups", "trust_timeout", "repair")
_JOIN_LOGINS = ("login_user", "login_password", "local_user", "local_password")
_CONTROLLER = ("mode", "netbios_name", "site", "safe_mode_password", "ous")
VARIABLES = (
    *(f"domain_join_{name}" for name in (*_SHARED, *_JOIN, *_JOIN_LOGINS)),
    *(f"domain_controller_{name}" for name in (*_SHARED, *_CONTROLLER)),
    "windows_bootstrap_admin_password",
    "windows_bootstrap_name",
    "windows_bootstrap_result",
)


@dataclass(frozen=True)
class Account:
    user: str
    password: str = field(repr=False)
    source: str = "ansible_password"  # the variable that holds the password; in capitals, one of the environment

    @property
    def qualified(self) -> bool:
        return bool(re.fullmatch(r"(?!\.\\)[^\\@]+[\\@][^\\]+", self.user))


@dataclass(frozen=True)
class Unit:
    """An organizational unit."""

    dn: str
    name: str
    parent: str


@dataclass(frozen=True)
class Member:
    domain: str
    name: str
    account: Account
    present: bool = True
    renames: bool = False  # whether the name was given, and so holds for a member too
    needs_record: bool = False  # whether it is not the inventory's, so that `down` can learn it only from the VM
    ou: str | None = None
    server: str | None = None
    workgroup: str = "WORKGROUP"
    local_groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    login: Account | None = None  # for later tasks
    local: Account | None = None  # for when the domain can't vouch for a login
    wait: int | None = None  # None depends on whether another job may be building the controller
    reboot_timeout: int = 600
    trust_timeout: int = 120
    repair: bool = True
    check_sid: bool = True


@dataclass(frozen=True)
class Controller:
    domain: str
    name: str
    safe_mode_password: str = field(repr=False)
    account: Account | None = None  # a further controller has one; the first of a forest has none
    netbios_name: str | None = None
    site: str | None = None
    units: tuple[Unit, ...] = ()  # parents first
    wait: int | None = None
    reboot_timeout: int = 1800
    check_sid: bool = True


def parse_member(host: str, variables: Variables, environ: Mapping[str, str]) -> Member:
    given = _Given("domain_join", variables)
    domain, ou = given.domain(), given.text("ou")
    name = given.computer_name(host)
    if ou:
        path_in(domain, ou, "domain_join_ou", "OU|CN")
    login = given.account("login_")
    if login and not login.qualified:
        raise _unqualified("domain_join_login_user", login)
    return Member(
        domain,
        name,
        _domain_account([given], environ, domain),
        present=given.choice("state", ("present", "absent")) == "present",
        renames=given.name() is not None,
        ou=ou,
        server=given.server(),
        workgroup=given.text("workgroup") or Member.workgroup,
        local_groups=_local_groups(given.value("local_groups") or {}),
        login=login,
        local=_local_account(given),
        wait=given.seconds("wait"),
        reboot_timeout=given.seconds("reboot_timeout") or Member.reboot_timeout,
        trust_timeout=Member.trust_timeout if (seconds := given.seconds("trust_timeout")) is None else seconds,
        repair=given.switch("repair"),
        check_sid=given.switch("check_sid"),
    )


def parse_controller(host: str, variables: Variables, environ: Mapping[str, str]) -> Controller:
    given = _Given("domain_controller", variables)
    domain, name = given.domain(), given.computer_name(host)
    replica = given.choice("mode", ("forest", "replica")) == "replica"
    if not (safe_mode_password := given.text("safe_mode_password")):
        raise invalid_option(
            "domain_controller_safe_mode_password is not set.",
            fix="Give it a strong password. Directory Services Restore Mode asks for it.",
        )
    if netbios_name := given.text("netbios_name"):
        check_computer_name(netbios_name, "domain_controller_netbios_name")
    return Controller(
        domain,
        name,
        safe_mode_password,
        account=_domain_account([given, _Given("domain_join", variables)], environ, domain) if replica else None,
        netbios_name=netbios_name,
        site=given.text("site"),
        units=_units(domain, given.value("ous") or []),
        wait=given.seconds("wait"),
        reboot_timeout=given.seconds("reboot_timeout") or Controller.reboot_timeout,
        check_sid=given.switch("check_sid"),
    )


def problems(host: str, variables: Variables, environ: Mapping[str, str]) -> list[Failure]:
    try:
        _declared(host, variables, environ)
    except Failure as failure:
        return [failure]
    return []


def fleet_problems(hosts: Mapping[str, Variables], environ: Mapping[str, str]) -> list[tuple[str, Failure]]:
    """What is wrong only between hosts. Those with a problem of their own are left out."""
    found = []
    first: dict[tuple[str, str | None], str] = {}
    for host, variables in hosts.items():
        wanted = None if problems(host, variables, environ) else _declared(host, variables, environ)
        if wanted is None:
            continue
        if (other := first.setdefault((wanted.domain, wanted.name.lower()), host)) != host:
            cause = f"{other} and {host} would both be {wanted.name} in {wanted.domain}."
            fix = "Give one of them another domain_join_name or domain_controller_name."
            found.append((host, Failure("computer_name_invalid", cause, fix=fix)))
        founds = isinstance(wanted, Controller) and not wanted.account
        if founds and (other := first.setdefault((wanted.domain, None), host)) != host:
            cause = f"{other} and {host} would each create a forest named {wanted.domain}."
            found.append((host, invalid_option(cause, fix="Set domain_controller_mode to replica on all but one.")))
    return found


def _declared(host: str, variables: Variables, environ: Mapping[str, str]) -> Member | Controller | None:
    if "domain_controller_domain" in variables:
        return parse_controller(host, variables, environ)
    return parse_member(host, variables, environ) if "domain_join_domain" in variables else None


@dataclass(frozen=True)
class _Given:
    """The variables of one role."""

    role: str
    variables: Variables

    def value(self, name: str) -> Any:
        value = self.variables.get(f"{self.role}_{name}")
        return None if value == "" else value

    def text(self, name: str) -> str | None:
        return None if (value := self.value(name)) is None else str(value)

    def domain(self) -> str:
        domain = self.text("domain") or ""
        check_domain_name(domain, f"{self.role}_domain")
        return domain.lower()

    def server(self) -> str | None:
        if server := self.text("server"):
            check_server(server, f"{self.role}_server")
        return server

    def name(self) -> str | None:
        return self.text("name") or str(self.variables.get("windows_bootstrap_name") or "") or None

    def computer_name(self, host: str) -> str:
        name = self.name() or host.partition(".")[0]
        check_computer_name(name, f"{self.role}_name")
        return name

    def account(self, kind: str = "") -> Account | None:
        user, password = self.text(f"{kind}user"), self.text(f"{kind}password")
        if bool(user) != bool(password):
            both = f"{self.role}_{kind}user and {self.role}_{kind}password"
            raise invalid_option(f"Only one of {both} is set.", fix="Set both, or neither.")
        return Account(user, password, f"{self.role}_{kind}password") if user and password else None

    def choice(self, name: str, choices: tuple[str, ...]) -> str:
        """The first choice is the default."""
        if (value := self.text(name) or choices[0]) not in choices:
            raise invalid_option(f"{self.role}_{name} is '{value}'.", fix=f"Set it to {' or '.join(choices)}.")
        return value

    def seconds(self, name: str) -> int | None:
        if (value := self.text(name)) and not value.isdecimal():
            raise invalid_option(f"{self.role}_{name} is '{value}'.", fix="Give a whole number of seconds.")
        return int(value) if value else None

    def switch(self, name: str) -> bool:
        """On unless it is turned off."""
        value = (self.text(name) or "true").lower()
        if value not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
            raise invalid_option(f"{self.role}_{name} is '{value}'.", fix="Set it to true or false.")
        return value in ("true", "yes", "on", "1")


def _domain_account(roles: list[_Given], environ: Mapping[str, str], domain: str) -> Account:
    """A password is only ever sent with the user that it was given with."""
    given = next((role for role in roles if role.text("user") or role.text("password")), roles[0])
    prefix, injected_user = given.role, environ.get("PROXMOX_DOMAIN_USER")
    user, password, source = given.text("user") or injected_user, given.text("password"), f"{prefix}_password"
    if user and not password and (injected_user or user).lower() == user.lower():
        password, source = environ.get("PROXMOX_DOMAIN_PASSWORD"), "PROXMOX_DOMAIN_PASSWORD"
    if not user or not password:
        raise invalid_option(
            f"{prefix}_{'password' if user else 'user'} is not set.",
            fix=f"Set {prefix}_user and {prefix}_password, or PROXMOX_DOMAIN_USER and PROXMOX_DOMAIN_PASSWORD "
            "in the environment.",
        )
    account = Account(user if re.search(r"[\\@]", user) else f"{domain}\\{user}", password, source)
    if not account.qualified:
        raise _unqualified(f"{prefix}_user", account)
    return account


def _local_account(given: _Given) -> Account | None:
    """The built-in administrator's name differs between languages, and windows_bootstrap has looked it up."""
    found = str((given.variables.get("windows_bootstrap_result") or {}).get("user") or "")
    # It is the guest's word, which must not turn the local password on an account of the domain.
    built_in = found if re.fullmatch(r"[^\\@]+", found) else "Administrator"
    for source in ("domain_join_local_password", "windows_bootstrap_admin_password"):
        if password := given.variables.get(source):
            return Account(given.text("local_user") or built_in, str(password), source)
    return None


def _unqualified(variable: str, account: Account) -> Failure:
    return invalid_option(
        f"{variable} is '{account.user}', which does not name a domain account.",
        fix="Write it as DOMAIN\\user or user@domain.",
    )


def _local_groups(groups: Any) -> dict[str, tuple[str, ...]]:
    fix = "Map each local group to a list of DOMAIN\\name, with the NetBIOS name: {Administrators: ['CORP\\Ops']}."
    if not isinstance(groups, Mapping) or not all(isinstance(members, list) for members in groups.values()):
        raise invalid_option("domain_join_local_groups is not a mapping of lists.", fix=fix)
    for members in groups.values():
        for member in members:
            # Windows lists members in this form, so no other could be compared.
            if not re.fullmatch(r"[^\\.@]{1,15}\\[^\\]+", str(member)):
                raise invalid_option(f"domain_join_local_groups has the member '{member}'.", fix=fix)
    return {str(group): tuple(map(str, members)) for group, members in groups.items()}


def _units(domain: str, names: Any) -> tuple[Unit, ...]:
    if not isinstance(names, list):
        raise invalid_option("domain_controller_ous is not a list.", fix="Give a list of distinguished names.")
    units: dict[str, Unit] = {}
    for name in names:
        parent = base_of(domain)
        for part in reversed(path_in(domain, str(name), "domain_controller_ous")):
            unit = Unit(f"{part},{parent}", plain_value(part), parent)
            parent = units.setdefault(unit.dn.lower(), unit).dn
    return tuple(units.values())
