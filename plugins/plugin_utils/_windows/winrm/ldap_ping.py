"""Asks a domain controller whether it takes logons yet, as Windows does (MS-ADTS 6.3.3). It needs no password."""

from __future__ import annotations

import socket
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from ....module_utils._core.errors import Failure
from ....module_utils._core.libraries import require
from .web import innermost_reason

PORT = 389
_TIMEOUT = 10
# A controller whose Netlogon is paused, or whose directory or SYSVOL is not ready, answers with another opcode.
_LOGON_SAM_LOGON_RESPONSE_EX = b"\x17\x00"
_LONGEST_ANSWER = 0x10000


def require_ready(address: tuple[str, int], domain: str, proxy: str | None) -> None:
    require("sansldap")
    try:
        with connect(address, proxy) as stream:
            if says_ready(stream, domain):
                return
        reason = "it says that it is not ready, or serves another domain"
    except OSError as error:
        reason = f"port {address[1]} does not answer ({innermost_reason(error)})"
    raise Failure(
        "winrm_domain_unavailable",
        f"The domain controller {address[0]} takes no logons for {domain} yet: {reason}. No password was sent.",
        fix="If it is starting, raise proxmox_winrm_wait or the reboot's timeout. Otherwise correct or unset "
        "proxmox_winrm_domain_controller.",
    )


def says_ready(stream: socket.socket, domain: str) -> bool:
    import sansldap

    client = sansldap.LDAPClient()
    wanted = {"DnsDomain": domain.encode(), "NtVer": b"\x06\0\0\0"}
    condition = sansldap.FilterAnd([sansldap.FilterEquality(name, value) for name, value in wanted.items()])
    client.search_request("", sansldap.SearchScope.BASE, filter=condition, attributes=["Netlogon"])
    stream.sendall(client.data_to_send())
    messages: list[sansldap.LDAPMessage] = []
    received = 0
    # Whatever listens there may not speak LDAP.
    with suppress(sansldap.LDAPError):
        while not messages and received < _LONGEST_ANSWER and (data := stream.recv(4096)):
            messages, received = client.receive(data), received + len(data)
    entries = (each for each in messages if isinstance(each, sansldap.SearchResultEntry))
    values = (value for entry in entries for attribute in entry.attributes for value in attribute.values)
    return any(value.startswith(_LOGON_SAM_LOGON_RESPONSE_EX) for value in values)


def connect(address: tuple[str, int], proxy: str | None) -> socket.socket:
    if not proxy:
        return socket.create_connection(address, _TIMEOUT)
    import socks

    url = urlsplit(proxy)
    login = {"proxy_username": unquote(url.username or ""), "proxy_password": unquote(url.password or "")}
    stream: socket.socket = socks.create_connection(
        address, _TIMEOUT, proxy_type=socks.SOCKS5, proxy_addr=url.hostname, proxy_port=url.port, **login
    )
    return stream
