"""The module winrm_check: its options, and its report of how far a login gets."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ....module_utils._core.errors import Failure
from ....module_utils._core.options import Option
from .client import WinRmClient
from .requirements import check_login
from .session import client_errors

OPTIONS = (
    Option(
        "host",
        "str",
        "Name or address of the Windows host. Behind a bastion, the last bastion resolves the name.\n"
        "Without it, the task's own host is checked, and its C(ansible_*) variables fill in the other options.",
    ),
    Option("port", "int", "Port of the listener. Without it, 5985 if O(scheme=http) and otherwise 5986."),
    Option("scheme", "str", "Without it, V(http) on port 5985 and V(https) on any other.", choices=("http", "https")),
    Option(
        "user",
        "str",
        "A local account as V(user) or V(.\\\\user), or a domain account as V(DOMAIN\\\\user) or V(user@domain).\n"
        "Without a user and a password, the check ends after the NTLM challenge.",
    ),
    Option("password", "str", "The account's password. It is sent once for each transport tried.", no_log=True),
    Option(
        "transport",
        "list",
        "Ways to log in, tried in order, from V(ntlm), V(credssp), V(kerberos), V(certificate) and V(basic). "
        "Without it, V(ntlm).",
        elements="str",
    ),
    Option("wait", "int", "Seconds to poll for the listener. The polling sends no password.", default=0),
    Option(
        "certificate",
        "str",
        "The only certificate to accept over HTTPS, as PEM text or as its SHA-256 fingerprint.\n"
        "Also read from the variable C(proxmox_winrm_certificate).",
    ),
    Option(
        "allow_unverified",
        "bool",
        "Let V(credssp) and V(basic) give the password to a host that HTTPS has not verified.\n"
        "Without O(host), also read from the variable C(ansible_winrm_allow_unverified).",
    ),
)

# The failures of the first probe that show a connection was made, and whether TLS was too.
_PAST_TCP = {
    "winrm_tls_failed": False,
    "winrm_certificate_untrusted": False,
    "winrm_certificate_changed": False,
    "winrm_not_a_listener": True,
}


def check(client: WinRmClient) -> dict[str, Any]:
    """The task's result. A failure keeps all that was learnt before it."""
    finding: dict[str, Any] = {}
    try:
        _take_steps(client)
    except Failure as failure:
        finding = failure.as_failed()
    greeting = client.greeting
    return {
        "url": client.endpoint.url,
        "passed": list(_passed(client, finding.get("code"))),
        "offered": list(greeting.offered) if greeting else [],
        "identity": asdict(greeting.identity) if greeting and greeting.identity else None,
        "certificate": greeting.certificate if greeting else None,
        "transport": client.transport,
        **finding,
    }


def _take_steps(client: WinRmClient) -> None:
    login = client.login
    if not (login.user or login.password or {"kerberos", "certificate"} & set(login.transports)):
        client.greet()
        client.usable_transports()
        return
    check_login(client.endpoint, login)
    protocol, shell_id = client.open_shell()
    with contextlib.suppress(Failure, *client_errors()):
        protocol.close_shell(shell_id)


def _passed(client: WinRmClient, code: str | None) -> Iterator[str]:
    greeting = client.greeting
    steps = {
        "tcp": greeting or code in _PAST_TCP,
        "tls": client.endpoint.scheme == "https" and (greeting or _PAST_TCP.get(code or "")),
        "schemes": greeting and code != "winrm_transport_not_offered",
        "challenge": greeting and greeting.identity,
        "login": client.transport,
        "shell": client.transport and not code,
    }
    return (step for step, has_passed in steps.items() if has_passed)
