"""A route as the user wrote it, before the SSH config has had its say."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ..._core.errors import Failure, invalid_option
from ..._core.public_keys import key_lines
from ..._core.ssh_settings import HOST_KEY_POLICIES

_ADDRESS = re.compile(r"(?:ssh://)?(?:(?P<user>.+)@)?(?:\[(?P<literal>[^]]+)\]|(?P<name>[^:@]+))(?::(?P<port>\d+))?")
_BARE_IPV6 = re.compile(r"(?:(?P<user>.+)@)?(?P<literal>[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*)")
# Host and user end up in ssh's arguments and, through %h and %r, in the user's ProxyCommand.
_HOST = re.compile(r"[\w:][\w.:%+/-]*")
_USER = re.compile(r"\w[\w.@\\+=/-]*\$?")
_HOP_KEYS = ("host", "port", "user", "private_key_file", "private_key", "passphrase", "password", "host_keys")
_BASTION_FIX = (
    "Write a bastion as user@host:port, such as ops@bastion.example.com:22, with commas between hops and | between "
    "the alternatives of one."
)


@dataclass(frozen=True)
class Credentials:
    private_key_file: str | None = None
    private_key: str | None = field(default=None, repr=False)
    passphrase: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)

    def over(self, shared: Credentials) -> Credentials:
        """Take the shared keys unless this hop has its own. A password is never shared."""
        keys = self if self.private_key_file or self.private_key else shared
        return replace(keys, passphrase=self.passphrase or shared.passphrase, password=self.password)


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int | None = None
    user: str | None = None
    credentials: Credentials = Credentials()
    host_keys: tuple[str, ...] = ()
    host_key_checking: str | None = None
    ssh_args: tuple[str, ...] = ()
    is_node: bool = False
    uses_agent: bool = True
    alternatives: tuple[Endpoint, ...] = ()  # the bastions that stand in for this one

    @property
    def choices(self) -> tuple[Endpoint, ...]:
        """This one and its alternatives, in the order of preference, each standing alone."""
        return (replace(self, alternatives=()), *self.alternatives) if self.alternatives else (self,)


@dataclass(frozen=True)
class SocksProxy:
    host: str
    port: int
    user: str | None
    password: str | None = field(repr=False)

    def __str__(self) -> str:
        return f"SOCKS5 proxy {host_and_port(self.host, self.port)}"


@dataclass(frozen=True)
class Route:
    bastions: tuple[Endpoint, ...] = ()
    target: Endpoint | None = None
    ssh_config: str | None = None
    credentials: Credentials = Credentials()
    host_key_checking: str | None = None
    timeout: int | None = None
    agent_socket: str | None = None
    socks_proxy: SocksProxy | None = None

    @property
    def has_alternatives(self) -> bool:
        return any(hop.alternatives for hop in self.bastions)


def parse_route(settings: Mapping[str, Any], agent_socket: str | None) -> Route:
    checking = settings.get("ssh_host_key_checking")
    checking = "off" if checking is False else text(checking)  # YAML reads a bare off as false
    if checking not in (None, *HOST_KEY_POLICIES):
        raise invalid_option(
            f"ssh_host_key_checking is {checking!r}.", fix=f"Set it to one of: {', '.join(HOST_KEY_POLICIES)}."
        )
    config = text(settings.get("ssh_config"))
    return Route(
        bastions=parse_bastions(settings.get("bastion")),
        ssh_config=config if config == "none" else _path(config),
        credentials=replace(parse_credentials(settings, "ssh_"), password=None),
        host_key_checking=checking,
        timeout=_number(settings.get("ssh_timeout"), "ssh_timeout", 86400),
        agent_socket=agent_socket or None,
        socks_proxy=parse_socks_proxy(settings, "socks_proxy"),
    )


def parse_credentials(values: Mapping[str, Any], prefix: str = "") -> Credentials:
    key_file = text(values.get(f"{prefix}private_key_file"))
    if key_file and "PRIVATE KEY" in key_file:
        raise invalid_option(
            f"{prefix}private_key_file holds a key, not the path of one.", fix=f"Move it to {prefix}private_key."
        )
    return Credentials(
        _path(key_file), *(text(values.get(prefix + name)) for name in ("private_key", "passphrase", "password"))
    )


def parse_bastions(value: Any) -> tuple[Endpoint, ...]:
    if not value:
        return ()
    if isinstance(value, Mapping):
        return (_parse_hop_mapping(value),)
    if isinstance(value, (list, tuple)):
        return tuple(hop for item in value for hop in _parse_list_item(item))
    if isinstance(value, (bool, int, float)):
        raise invalid_option(f"The bastion {value!r} is not a host.", fix=_BASTION_FIX)
    if str(value).strip().lower() in ("", "none"):
        return ()
    return tuple(_any_of(_parse_choices(part)) for part in str(value).split(","))


def endpoint(host: Any, port: Any = None, user: Any = None, **details: Any) -> Endpoint:
    name = str(host).removeprefix("[").removesuffix("]")
    if not _HOST.fullmatch(name):
        raise invalid_option(f"{name!r} is not a host name or address.", fix="Give a DNS name or an IP address.")
    if text(user) and not _USER.fullmatch(str(user)):
        raise invalid_option(
            f"The SSH user for {name} is not an account name.",
            fix="Give the name alone, with no password, spaces or shell characters.",
        )
    return Endpoint(name, _number(port, f"The SSH port of {name}", 65535), text(user), **details)


def parse_host_keys(value: Any) -> tuple[str, ...]:
    items = value if isinstance(value, (list, tuple)) else [value or ""]
    return tuple(sorted(set(key_lines("A pinned host key", map(str, items)))))


def route_from_json(data: Mapping[str, Any]) -> Route:
    """Undo dataclasses.asdict and the trip through JSON."""
    nested = {
        "bastions": tuple(_endpoint_from_json(hop) for hop in data["bastions"]),
        "target": data["target"] and _endpoint_from_json(data["target"]),
        "socks_proxy": data["socks_proxy"] and SocksProxy(**data["socks_proxy"]),
        "credentials": Credentials(**data["credentials"]),
    }
    return Route(**{**data, **nested})


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def text(value: Any) -> str | None:
    """Return a plain string, which a vaulted value is not, or None for a blank."""
    return None if value is None else str(value) or None


def _endpoint_from_json(data: Mapping[str, Any]) -> Endpoint:
    nested = {
        "credentials": Credentials(**data["credentials"]),
        "host_keys": tuple(data["host_keys"]),
        "ssh_args": tuple(data["ssh_args"]),
        "alternatives": tuple(map(_endpoint_from_json, data["alternatives"])),
    }
    return Endpoint(**{**data, **nested})


def parse_socks_proxy(settings: Mapping[str, Any], name: str) -> SocksProxy | None:
    value = text(settings.get(name))
    if value is None or value.lower() == "none":
        return None
    try:
        url = urlsplit(value if "://" in value else f"socks5://{value}")
        if (
            url.scheme in ("socks5", "socks5h")
            and url.hostname
            and not (url.path.strip("/") + url.query + url.fragment)
        ):
            user, password = (part and unquote(part) for part in (url.username, url.password))
            return SocksProxy(url.hostname, url.port or 1080, user, password)
    except ValueError:
        pass
    raise invalid_option(
        f"{name} is not the URL of a SOCKS5 proxy.",
        fix="Write it as socks5://user:password@proxy.example.com:1080, with the login percent-encoded or left out.",
    )


def _parse_list_item(item: Any) -> tuple[Endpoint, ...]:
    """A list in the list of hops holds the alternatives of one."""
    if not (item and isinstance(item, (list, tuple))):
        return parse_bastions(item)
    each = (_parse_hop_mapping(one).choices if isinstance(one, Mapping) else _parse_choices(one) for one in item)
    return (_any_of(choice for choices in each for choice in choices),)


def _any_of(choices: Iterable[Endpoint]) -> Endpoint:
    first, *others = dict.fromkeys(choices)
    return replace(first, alternatives=tuple(others))


def _parse_choices(value: Any) -> list[Endpoint]:
    if value is None or isinstance(value, (Mapping, list, tuple)):
        raise invalid_option("A bastion's host is neither text nor a list of texts.", fix=_BASTION_FIX)
    parts = [part.strip() for part in str(value).split("|")]
    if len(parts) == 1 and parts[0].lower() != "none":
        return [_parse_hop_text(parts[0])]
    with suppress(Failure):
        if "none" not in map(str.lower, parts):
            return list(map(_parse_hop_text, parts))
    # The bar may be in a password, of which no half is to be quoted.
    raise invalid_option(
        "An alternative of a bastion is empty, is none, or is not in ProxyJump syntax.", fix=_BASTION_FIX
    )


def _parse_hop_text(value: str) -> Endpoint:
    match = _BARE_IPV6.fullmatch(value) or _ADDRESS.fullmatch(value)
    if not match:
        # What stands before an @ may be a password.
        raise invalid_option(f"The bastion {value.rpartition('@')[2]!r} is not in ProxyJump syntax.", fix=_BASTION_FIX)
    parts = match.groupdict()
    return endpoint(parts["literal"] or parts["name"], parts.get("port"), parts["user"])


def _parse_hop_mapping(hop: Mapping[str, Any]) -> Endpoint:
    unknown = sorted(str(key) for key in hop if key not in _HOP_KEYS)
    if unknown or not hop.get("host"):
        problem = f"has the unknown key {unknown[0]!r}" if unknown else "has no host"
        fix = f"Give it a host, or a list of alternatives as its host, and any of: {', '.join(_HOP_KEYS[1:])}."
        raise invalid_option(f"A bastion {problem}.", fix=fix)
    hosts = hop["host"] if isinstance(hop["host"], (list, tuple)) else [hop["host"]]
    shared = {"credentials": parse_credentials(hop), "host_keys": parse_host_keys(hop.get("host_keys"))}
    return _any_of(
        endpoint(written.host, hop.get("port") or written.port, hop.get("user") or written.user, **shared)
        for host in hosts
        for written in _parse_choices(host)
    )


def _path(value: str | None) -> str | None:
    if value is None:
        return None
    try:
        return str(Path(value).expanduser().absolute())
    except RuntimeError:
        raise invalid_option(f"The home directory in {value} is unknown.", fix="Give an absolute path.") from None


def _number(value: Any, name: str, highest: int) -> int | None:
    if text(value) is None:
        return None
    if not str(value).isdecimal() or not 1 <= int(value) <= highest:
        raise invalid_option(f"{name} is {value}.", fix=f"Give a whole number from 1 to {highest}.")
    return int(value)
