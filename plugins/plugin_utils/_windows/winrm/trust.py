"""Which hosts may be given the password itself. Pure.

NTLM and Kerberos only prove that we know it. Basic sends it, and CredSSP hands it to whoever can check an NTLM login,
which for a domain account is every member of the domain. So these two need a host that TLS has verified.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....module_utils._core.errors import Failure
from .endpoint import WinRmEndpoint, WinRmLogin


def without_needless_delegation(endpoint: WinRmEndpoint, login: WinRmLogin) -> WinRmLogin:
    """For a client that does not need CredSSP, NTLM takes its place where it would be refused."""
    if login.needs_delegation or _may_have_password(endpoint, login):
        return login
    transports = ("ntlm" if each == "credssp" else each for each in login.transports)
    return replace(login, transports=tuple(dict.fromkeys(transports)))


def permitted(
    endpoint: WinRmEndpoint, login: WinRmLogin, transports: Sequence[str], certificate: str | None
) -> list[str]:
    """Those of `transports` that may be used. `certificate` is the fingerprint of the one that the host shows."""
    if not login.password or _may_have_password(endpoint, login):
        return list(transports)
    if discreet := [each for each in transports if not _gives_password(each, login)]:
        return discreet
    if endpoint.scheme == "http":
        why = "HTTP does not show who answers there"
        how = (
            "Use HTTPS: set ansible_port to 5986, remove ansible_winrm_scheme, and pin the listener's certificate with "
            "proxmox_winrm_certificate. The role windows_bootstrap makes that listener, and pins it for the run."
        )
    else:
        why = "ansible_winrm_server_cert_validation turns the check of its certificate off"
        how = f"If it is the host's own certificate, set proxmox_winrm_certificate: {certificate}."
    raise Failure(
        "winrm_host_unverified",
        f"{' or '.join(transports)} would give the password of {login.user} to {endpoint.address}, and {why}. "
        "No password was sent.",
        fix=f"{how} Or set ansible_winrm_transport to ntlm, with become for tasks that reach further machines.",
    )


def _may_have_password(endpoint: WinRmEndpoint, login: WinRmLogin) -> bool:
    return endpoint.is_verified or login.allow_unverified


def _gives_password(transport: str, login: WinRmLogin) -> bool:
    # pywinrm's ssl is Basic, unless there is a client certificate.
    return transport in ("credssp", "basic", "plaintext") or (transport == "ssl" and not login.has_certificate)
