"""Turns a route into the hops to log in to, following the SSH config as ssh would."""

from __future__ import annotations

import hashlib
import os
import re
import socket
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from ..._core.errors import Failure
from .config import Config, local_user_and_home, read_config
from .route import Credentials, Endpoint, Route, SocksProxy, host_and_port, parse_bastions
from .route import endpoint as checked_endpoint

_DEFAULT_TIMEOUT = 20
# A short ConnectTimeout must not end a running command when its host is busy for a moment.
_DEFAULT_PATIENCE = 45
_MOST_NESTED_JUMPS = 10
_POLICIES = {"accept-new": "accept-new", "false": "off", "no": "off", "off": "off"}


@dataclass(frozen=True)
class Trust:
    """What decides whether a host key is accepted."""

    policy: str
    pins: tuple[str, ...]
    alias: str | None
    user_files: tuple[str, ...]
    system_files: tuple[str, ...]
    revoked_file: str | None
    hash_names: bool

    @property
    def files(self) -> tuple[str, ...]:
        return (*self.user_files, *self.system_files)


@dataclass(frozen=True)
class Identities:
    """What the SSH config offers at login, after the credentials that were given."""

    files: tuple[str, ...]
    certificates: tuple[str, ...]
    files_only: bool
    agent_socket: str | None


@dataclass(frozen=True)
class Hop:
    """Equal hops behind equal hops share one login, so everything that affects access is compared."""

    host: str
    port: int
    user: str
    credentials: Credentials
    identities: Identities
    trust: Trust
    proxy_command: str | None = field(repr=False)
    socks_proxy: SocksProxy | None
    timeout: int = field(compare=False)  # seconds for each stage of connecting
    patience: int = field(compare=False)  # seconds of silence that end a connection
    role: str = field(compare=False)

    @property
    def address(self) -> str:
        return f"{self.user}@{host_and_port(self.host, self.port)}"

    @property
    def known_as(self) -> str:
        """Its name in known_hosts."""
        return (self.trust.alias or (self.host if self.port == 22 else f"[{self.host}]:{self.port}")).lower()

    def __str__(self) -> str:
        return f"{self.role} {self.address}"


Chain: TypeAlias = tuple[Hop, ...]
# The alternatives for one hop as it was written. Each is a chain, since the SSH config may put jumps before the first.
Stage: TypeAlias = tuple[Chain, ...]


@dataclass(frozen=True)
class Tunnel:
    """What carries a TCP connection: bastions, or else a ProxyCommand, or else a SOCKS proxy."""

    stages: tuple[Stage, ...] = ()
    command: str | None = field(default=None, repr=False)  # with %h and %p left in
    socks_proxy: SocksProxy | None = None
    alias: tuple[str, str] | None = None  # a name in the SSH config, and its HostName
    timeout: int = field(default=_DEFAULT_TIMEOUT, compare=False)

    def destination(self, host: str) -> str:
        return self.alias[1] if self.alias and self.alias[0].lower() == host.lower() else host

    def command_for(self, host: str, port: int) -> str:
        name = checked_endpoint(self.destination(host)).host
        return _expand(self.command or "", {"%": "%", "h": name, "p": str(port)})

    def __str__(self) -> str:
        return describe_stages(self.stages) if self.stages else str(self.socks_proxy or "ProxyCommand")


def describe(chain: Chain) -> str:
    start = "ProxyCommand" if chain[0].proxy_command else chain[0].socks_proxy
    return " -> ".join([*([str(start)] if start else []), *(hop.address for hop in chain)])


def describe_stages(stages: Sequence[Stage]) -> str:
    return " -> ".join(" | ".join(map(describe, stage)) for stage in stages)


def name_last(chain: Chain) -> str:
    """Name the last hop and the way to it, for an error."""
    behind = f" (behind {describe(chain[:-1])})" if chain[:-1] else ""
    return f"{chain[-1]}{behind}"


class Resolver:
    """Asks ssh about each endpoint once."""

    def __init__(self) -> None:
        self._configs: dict[tuple[Endpoint, str | None], Config] = {}
        self._locks: dict[tuple[Endpoint, str | None], threading.Lock] = {}

    def chain(self, route: Route) -> Chain:
        """The preferred way: the first alternative of each hop."""
        return tuple(hop for stage in self.stages(route) for hop in stage[0])

    def stages(self, route: Route) -> tuple[Stage, ...]:
        """Every alternative of each bastion, and then the target. Any one of a stage leads on to any of the next."""
        endpoints = (*route.bastions, route.target) if route.target else route.bastions
        return self._stages(endpoints, route, 0)

    def tunnel(self, route: Route) -> Tunnel | None:
        """Return the way to the target's other ports, which is the way that SSH takes. None if that is direct."""
        if route.bastions:
            stages = self.stages(replace(route, target=None))
            return Tunnel(stages, timeout=stages[-1][0][-1].timeout)
        if route.target:
            *jumps, last = self.chain(route)
            alias = (route.target.host, last.host) if last.host != route.target.host.lower() else None
            if jumps:
                return Tunnel(((tuple(jumps),),), alias=alias, timeout=last.timeout)
            if last.proxy_command:
                config = self._config(route.target, route.ssh_config)
                return Tunnel(command=_command_for_any_port(route.target, config), alias=alias)
        timeout = route.timeout or _DEFAULT_TIMEOUT
        return Tunnel(socks_proxy=route.socks_proxy, timeout=timeout) if route.socks_proxy else None

    def _stages(self, endpoints: Sequence[Endpoint], route: Route, depth: int) -> tuple[Stage, ...]:
        def resolved(endpoint: Endpoint, *, is_first: bool) -> Chain:
            # As with ssh -J, only the first hop's own ProxyJump or ProxyCommand counts.
            if is_first:
                return self._follow(endpoint, route, depth)
            return (_hop(endpoint, self._config(endpoint, route.ssh_config), route, is_first=False),)

        return tuple(
            tuple(resolved(each, is_first=index == 0) for each in endpoint.choices)
            for index, endpoint in enumerate(endpoints)
        )

    def _follow(self, first: Endpoint, route: Route, depth: int) -> Chain:
        config = self._config(first, route.ssh_config)
        hop = _hop(first, config, route, is_first=True)
        jumps = parse_bastions(_expand(_value(config, "proxyjump") or "", _tokens(first, config)))
        if not jumps:
            return (hop,)
        if depth == _MOST_NESTED_JUMPS:
            raise Failure(
                "ssh_config_invalid",
                f"ProxyJump in the SSH config goes round in a circle at {first.host}.",
                fix=f"Give the outermost bastion 'ProxyJump none' above the block that matches {first.host}.",
            )
        outer = replace(route, ssh_config=_config_argument(first.ssh_args) or route.ssh_config, target=None)
        before = (jump for stage in self._stages(jumps, outer, depth + 1) for jump in stage[0])
        return (*before, replace(hop, socks_proxy=None))

    def _config(self, endpoint: Endpoint, path: str | None) -> Config:
        key = (replace(endpoint, credentials=Credentials(), host_keys=()), path)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._configs:
                self._configs[key] = read_config(endpoint, path)
            return self._configs[key]


def _command_for_any_port(endpoint: Endpoint, config: Config) -> str:
    command = _value(config, "proxycommand") or ""
    if not {"h", "p"} <= set(re.findall(r"%(.)", command)):
        raise Failure(
            "ssh_proxy_unsupported",
            f"The SSH config reaches {endpoint.host} with a ProxyCommand that lacks %h or %p, so it cannot carry the "
            "API or WinRM.",
            fix="Set proxmox_bastion to a host that SSH can reach, or to none to connect directly.",
        )
    return _expand(command, _tokens(endpoint, config) | {"%": "%%", "h": "%h", "p": "%p"})


def _hop(endpoint: Endpoint, config: Config, route: Route, *, is_first: bool) -> Hop:
    tokens = _tokens(endpoint, config)
    command = _value(config, "proxycommand") if is_first and not route.socks_proxy else None
    if command and _is_on(config, "proxyusefdpass"):
        raise Failure(
            "ssh_proxy_unsupported",
            f"The SSH config reaches {endpoint.host} with ProxyUseFdpass, which this collection cannot follow.",
            fix="Use a ProxyCommand that relays its standard input and output, or set proxmox_bastion.",
        )
    role = "node" if endpoint.is_node else "host"
    return Hop(
        host=tokens["h"],
        port=int(tokens["p"]),
        user=tokens["r"],
        credentials=endpoint.credentials.over(route.credentials),
        identities=_identities(endpoint, config, route, tokens),
        trust=_trust(endpoint, config, route, tokens),
        proxy_command=command and _expand(command, tokens),
        socks_proxy=route.socks_proxy if is_first else None,
        timeout=route.timeout or int(_value(config, "connecttimeout") or 0) or _DEFAULT_TIMEOUT,
        patience=route.timeout or _DEFAULT_PATIENCE,
        role=role if endpoint is route.target else "bastion",
    )


def _identities(endpoint: Endpoint, config: Config, route: Route, tokens: Mapping[str, str]) -> Identities:
    agent = config.get("identityagent", ["SSH_AUTH_SOCK"])[0] if endpoint.uses_agent else "none"
    if agent in ("SSH_AUTH_SOCK", "$SSH_AUTH_SOCK"):
        agent_socket = route.agent_socket
    else:
        agent_socket = None if agent == "none" else os.path.expandvars(_path(agent, tokens))
    return Identities(
        files=_paths(config.get("identityfile", []), tokens),
        certificates=_paths(config.get("certificatefile", []), tokens),
        files_only=_is_on(config, "identitiesonly"),
        agent_socket=agent_socket,
    )


def _trust(endpoint: Endpoint, config: Config, route: Route, tokens: Mapping[str, str]) -> Trust:
    def files(keyword: str) -> tuple[str, ...]:
        # ssh prints the paths on one line without quotes, so only a space before a new path separates two.
        return _paths(re.split(r"\s+(?=[/~%])", _value(config, keyword) or ""), tokens)

    configured = _POLICIES.get((_value(config, "stricthostkeychecking") or "").lower(), "strict")
    return Trust(
        policy=endpoint.host_key_checking or route.host_key_checking or configured,
        pins=endpoint.host_keys,
        alias=_value(config, "hostkeyalias"),
        user_files=files("userknownhostsfile"),
        system_files=files("globalknownhostsfile"),
        revoked_file=next(iter(files("revokedhostkeys")), None),
        hash_names=_is_on(config, "hashknownhosts"),
    )


def _tokens(endpoint: Endpoint, config: Config) -> dict[str, str]:
    local_user, home = local_user_and_home()
    local_host = socket.gethostname()
    host, port, user = (config[keyword][0] for keyword in ("hostname", "port", "user"))
    return {
        "%": "%",
        "C": hashlib.sha1(f"{local_host}{host}{port}{user}".encode(), usedforsecurity=False).hexdigest(),
        "d": home,
        "h": host,
        "i": str(os.getuid()),
        "k": _value(config, "hostkeyalias") or endpoint.host,
        "L": local_host.partition(".")[0],
        "l": local_host,
        "n": endpoint.host,
        "p": port,
        "r": user,
        "u": local_user,
    }


def _expand(value: str, tokens: Mapping[str, str]) -> str:
    return re.sub(r"%(.)", lambda match: tokens.get(match[1], match[0]), value)


def _path(value: str, tokens: Mapping[str, str]) -> str:
    value = re.sub(r"\$\{(\w+)\}", lambda match: os.environ.get(match[1], match[0]), value)
    return _expand(re.sub(r"^~(?=/|$)", "%d", value), tokens)


def _paths(values: Sequence[str], tokens: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(_path(value, tokens) for value in values if value not in ("", "none"))


def _value(config: Config, keyword: str) -> str | None:
    value = config.get(keyword, ["none"])[0]
    return None if value.lower() == "none" else value


def _is_on(config: Config, keyword: str) -> bool:
    return (_value(config, keyword) or "").lower() in ("yes", "true")


def _config_argument(arguments: Sequence[str]) -> str | None:
    for argument, following in zip(arguments, (*arguments[1:], None), strict=False):
        if argument.startswith("-F"):
            return argument[2:] or following
    return None
