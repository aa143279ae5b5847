"""The connection settings that every module shares, and where their values come from."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .api_hosts import DEFAULT_PORT, ApiHost, listed, parse_api_hosts, parse_fingerprints
from .errors import Failure, invalid_option
from .options import Option, Params
from .ssh_settings import SSH_SETTINGS
from .terraform import terraform_settings

# Proxmox gives up on a request that it forwards to another node after 30 s. Its answer says more than our timeout.
DEFAULT_TIMEOUT = 45

API_SETTINGS = (
    Option(
        "api_host",
        "list",
        "The name, IP address or URL of any node of the cluster.\n"
        "Give several nodes, as a list or separated by commas, to fail over to the next when one stops answering.",
        elements="str",
    ),
    Option("api_port", "int", f"The port of the API, unless O(api_host) includes one. The default is {DEFAULT_PORT}."),
    Option(
        "api_user",
        "str",
        "The user with its realm, such as V(ansible@pve). It is not needed if O(api_token_id) includes the user.",
    ),
    Option(
        "api_password", "str", "The password of O(api_user). If a token is set too, the token is used.", no_log=True
    ),
    Option(
        "api_otp",
        "str",
        "A one-time code for two-factor authentication, which is sent with O(api_password).",
        no_log=True,
    ),
    Option(
        "api_token_id",
        "str",
        "The API token's id, as V(user@realm!name), or only its name if O(api_user) is set. "
        "V(user@realm!name=secret) gives the secret too.",
        no_log=False,
    ),
    Option("api_token_secret", "str", "The API token's secret.", no_log=True),
    Option(
        "ca_path",
        "path",
        "A file with the CA that signed the API's certificate, such as a copy of C(/etc/pve/pve-root-ca.pem).",
    ),
    Option(
        "api_fingerprint",
        "list",
        "The SHA-256 fingerprint of the API's certificate, or a list with one for each O(api_host). Only these "
        "certificates are then trusted, whatever O(ca_path) and O(validate_certs) say.",
        elements="str",
    ),
    Option(
        "validate_certs", "bool", "V(false) turns off the check of the API's certificate. By default it is checked."
    ),
    Option(
        "api_min_tls", "str", "The oldest TLS version to accept, V(1.2) or V(1.3). Versions before 1.2 are never used."
    ),
    Option("api_timeout", "int", f"Seconds to wait for each answer of the API. The default is {DEFAULT_TIMEOUT}."),
)
SETTINGS = API_SETTINGS + SSH_SETTINGS

# These follow community.proxmox. Every other setting is PROXMOX_<NAME>.
_SHORT_NAMES = {"api_host", "api_port", "api_user", "api_password", "api_token_id", "api_token_secret"}

# The secret of every token is a UUID.
_SECRET = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_TOKEN_NAME = r"[A-Za-z0-9._-]+"
_USER = r"[^\s:/]+@[A-Za-z][A-Za-z0-9._-]+"
_TOKEN_FIX = "Give user@realm!name as api_token_id, and the UUID as api_token_secret."
LOAD_THE_TOKEN = "The playbook drawbridge.proxmox.access makes a token. Each new shell needs `. ~/proxmox-token.env`."


def variable_name(setting: str) -> str:
    return f"proxmox_{setting}"


def environment_name(setting: str) -> str:
    return "PROXMOX_" + (setting.removeprefix("api_") if setting in _SHORT_NAMES else setting).upper()


def resolve_settings(options: Params, variables: Params, environment: Mapping[str, str]) -> dict[str, Any]:
    """Take each setting from the first of: task option, variable, PROXMOX_*, PROXMOX_VE_*."""
    names = [setting.name for setting in SETTINGS]
    sources = (
        {name: options.get(name) for name in names},
        {name: variables.get(variable_name(name)) for name in names},
        {name: environment.get(environment_name(name)) for name in names},
    )
    layers = [_layer(source) for source in sources]
    layers.append(_layer(terraform_settings(environment, _merged(layers))))
    resolved = _merged(layers)
    _refuse_stray_secret(resolved)
    if "api_password" in resolved and _token_user(layers) not in (None, resolved.get("api_user")):
        # A task that logs in as root@pam must not pick up another user's token from the environment.
        resolved.pop("api_token_id", None)
        resolved.pop("api_token_secret", None)
    return resolved


def _layer(source: Params) -> dict[str, Any]:
    return _split_token({name: value for name, value in source.items() if value not in (None, "", [""])})


def _merged(layers: list[dict[str, Any]]) -> dict[str, Any]:
    return {name: value for layer in reversed(layers) for name, value in layer.items()}


def _refuse_stray_secret(settings: Params) -> None:
    """Errors and -v quote these settings, and DNS and SSH servers log them. Paths and names may hold other UUIDs."""
    secret = str(settings.get("api_token_secret", "")).strip()
    for setting in SETTINGS:
        if setting.no_log or setting.name in ("api_user", "api_token_id"):
            continue
        given = settings.get(setting.name, "")
        for value in listed(given) if setting.type == "list" else [str(given).strip()]:
            holds_ours = re.fullmatch(_SECRET, secret) and secret in value
            if holds_ours or re.search(rf"(^\W*|=|!{_TOKEN_NAME}\W+){_SECRET}\W*$", value):
                cause = f"{setting.name} holds what looks like the secret of an API token."
                raise invalid_option(cause, fix=_TOKEN_FIX)


def _split_token(layer: dict[str, Any]) -> dict[str, Any]:
    """A whole token may be pasted into either setting. From here on, its secret is only where no_log covers it."""
    for name, id_form in (("api_token_id", "[^=]+"), ("api_token_secret", "[^=]+@[^=]+![^=]+")):
        if whole := re.fullmatch(f"(?:PVEAPIToken=)?({id_form})=(.*)", str(layer.get(name, "")).strip(), re.DOTALL):
            return {**layer, "api_token_id": whole[1], "api_token_secret": whole[2]}
    return layer


def _token_user(layers: list[dict[str, Any]]) -> str | None:
    """The user that the token belongs to, if a stronger source than the token's names a user of its own."""
    for depth, layer in enumerate(layers):
        if "api_token_id" in layer:
            if not any("api_user" in stronger for stronger in layers[:depth]):
                return None
            user = str(layer["api_token_id"]).rpartition("!")[0]
            return user or next((weaker["api_user"] for weaker in layers[depth:] if "api_user" in weaker), None)
    return None


@dataclass(frozen=True)
class ApiLogin:
    """Where the API is and who we are to it."""

    hosts: tuple[ApiHost, ...]  # of one cluster, in the order of preference
    user: str = field(repr=False)
    token_name: str | None = field(repr=False)
    secret: str = field(repr=False)
    verify: bool | str
    timeout: int
    fingerprints: tuple[str, ...] = ()  # in hexadecimal. They take the place of `verify`
    otp: str | None = field(default=None, repr=False)
    min_tls: str | None = None

    @property
    def address(self) -> str:
        """Stands for the cluster, whichever host is in use."""
        return self.hosts[0].address

    @property
    def host(self) -> str:
        return self.hosts[0].host

    @property
    def identity(self) -> str:
        """Safe to show once Proxmox has accepted it. Until then, `label`."""
        return f"{self.user}!{self.token_name}" if self.token_name else self.user

    @property
    def label(self) -> str:
        """As much of the identity as cannot be a secret that was put in the wrong place."""
        if re.search(_SECRET, self.user) or re.fullmatch(f"{_USER}(!.*)?", self.secret):
            return "the API user"
        if self.token_name and (re.search(_SECRET, self.token_name) or not re.fullmatch(_SECRET, self.secret)):
            return f"a token of {self.user}"
        return self.identity


def parse_login(settings: Params) -> ApiLogin:
    def text(name: str) -> str:
        return str(settings.get(name) or "").strip()

    if not (hosts := parse_api_hosts(settings)):
        _missing("api_host")
    if text("api_token_id"):
        user, token_name, secret = _parse_token(text("api_token_id"), text("api_token_secret"), text("api_user"))
    else:
        secret = settings.get("api_password") or _missing("api_token_id", f", or else api_password. {LOAD_THE_TOKEN}")
        user, token_name = _checked_user(text("api_user") or _missing("api_user"), "api_user"), None
    if text("api_min_tls") not in ("", "1.0", "1.1", "1.2", "1.3"):
        raise invalid_option("api_min_tls is not a version of TLS.", fix="Give 1.2 or 1.3.")
    if (settings.get("api_timeout") or 1) < 1:
        raise invalid_option("api_timeout is negative.", fix="Give a number of seconds.")
    fingerprints = parse_fingerprints(settings)
    return ApiLogin(
        hosts=hosts,
        user=user,
        token_name=token_name,
        secret=secret,
        verify=not fingerprints and settings.get("validate_certs") is not False and (text("ca_path") or True),
        timeout=settings.get("api_timeout") or DEFAULT_TIMEOUT,
        fingerprints=fingerprints,
        otp=text("api_otp") or None,
        min_tls=text("api_min_tls") or None,
    )


def _parse_token(token_id: str, secret: str, api_user: str) -> tuple[str, str, str]:
    """No error quotes a value, since a malformed one may be the secret or have it attached."""
    owner, _bang, name = token_id.rpartition("!")
    if not re.fullmatch(_TOKEN_NAME, name):
        raise invalid_option(
            "api_token_id is not a token's name, user@realm!name, or that with =secret.", fix=_TOKEN_FIX
        )
    if re.search(_SECRET, token_id) and not re.fullmatch(_SECRET, secret):
        raise invalid_option(
            "api_token_id looks like it holds the secret, and api_token_secret does not.", fix=_TOKEN_FIX
        )
    secret = secret or _missing("api_token_secret")
    user = _checked_user(owner or api_user or _missing("api_user"), "api_token_id" if owner else "api_user")
    if not all("!" <= character <= "~" for character in user + secret):
        raise invalid_option(
            "The API token holds a space, a line break or a non-ASCII character.", fix="Paste it again."
        )
    return user, name, secret


def _checked_user(user: str, setting: str) -> str:
    if not re.fullmatch(_USER, user):
        problem = "is not of the form name@realm" if "@" in user else "has no realm"
        raise invalid_option(
            f"The user in {setting} {problem}.",
            fix="Write it as ansible@pve or root@pam. A token's name goes in api_token_id, and its secret in "
            "api_token_secret.",
        )
    return user


def _missing(setting: str, ending: str = ".") -> str:
    raise Failure(
        "setting_missing",
        f"The setting {setting} has no value.",
        fix=f"Set the option {setting}, the variable {variable_name(setting)} "
        f"or {environment_name(setting)} in the environment{ending}",
    )
