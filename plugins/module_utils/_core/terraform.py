"""The PROXMOX_VE_* variables, with the meaning that the bpg Terraform provider gives them."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

from .options import Params

_PREFIX = "PROXMOX_VE_"
_HTTPS_PORT = 443


def terraform_settings(environment: Mapping[str, str], stronger: Params) -> dict[str, Any]:
    """`stronger` has the settings that outrank these, as the provider's block does. An empty variable is unset."""
    given = {name.removeprefix(_PREFIX): str(value) for name, value in environment.items() if _is_set(name, value)}
    login = _login(given, stronger)
    return {
        "api_host": given.get("ENDPOINT"),
        "api_port": None if "api_host" in stronger else _default_port(given.get("ENDPOINT", "")),
        "validate_certs": False if _is_true(given.get("INSECURE")) else None,
        "api_min_tls": given.get("MIN_TLS", "").strip(),
        **login,
        **_node_login(given, {**login, **stronger}),
        "ssh_private_key": given.get("SSH_PRIVATE_KEY"),
        "node_ssh_agent": _is_true(given["SSH_AGENT"]) if "SSH_AGENT" in given else None,
        "node_socks_proxy": _socks_url(given),
    }


def _is_set(name: str, value: object) -> bool:
    return str(name).startswith(_PREFIX) and value not in (None, "")


def _is_true(value: str | None) -> bool:
    return value in ("true", "1")


def _default_port(endpoint: str) -> int | None:
    """To the provider it is a URL like any other, and so a reverse proxy's needs no port."""
    with suppress(ValueError):
        url = urlsplit(endpoint.strip())
        if url.scheme == "https" and url.port is None:
            return _HTTPS_PORT
    return None


def _login(given: Mapping[str, str], stronger: Params) -> dict[str, Any]:
    """A token wins over a ticket, and a ticket over a password."""
    token = {"api_token_id": given.get("API_TOKEN")}
    if "AUTH_TICKET" in given and "CSRF_PREVENTION_TOKEN" in given and "api_password" not in stronger:
        # PVE:user@realm:time::signature. Proxmox takes a ticket in place of the password, and of a second factor.
        user = given["AUTH_TICKET"].partition(":")[2].partition(":")[0]
        if stronger.get("api_user", user) == user:
            return {**token, "api_user": user, "api_password": given["AUTH_TICKET"]}
    user_and_password = {"api_user": given.get("USERNAME"), "api_password": given.get("PASSWORD")}
    return {**token, **user_and_password, "api_otp": given.get("OTP")}


def _node_login(given: Mapping[str, str], login: Params) -> dict[str, Any]:
    """Where the API login is by PROXMOX_VE_USERNAME and PROXMOX_VE_PASSWORD, they stand in for the SSH ones."""
    user, password = given.get("USERNAME"), given.get("PASSWORD")
    in_use = not login.get("api_token_id") and (login["api_user"], login["api_password"]) == (user, password)
    api = {"ssh_user": user.partition("@")[0], "ssh_password": password} if in_use and user and password else {}
    return {
        "ssh_user": given.get("SSH_USERNAME", api.get("ssh_user")),
        "ssh_password": given.get("SSH_PASSWORD", api.get("ssh_password")),
    }


def _socks_url(given: Mapping[str, str]) -> str | None:
    server, user, password = (given.get(f"SSH_SOCKS5_{part}", "") for part in ("SERVER", "USERNAME", "PASSWORD"))
    login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user or password else ""
    return f"socks5://{login}{server}" if login or server else None
