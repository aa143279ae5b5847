"""Asks a domain controller whether it takes logons yet, as Windows does (MS-ADTS 6.3.3). It needs no password."""

from __future__ import annotations

import socket
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from ....module_utils._core.errors import Failure
from ....module_utils._core.libraries import require
from .web import innermost_reason

PORT = 389
_TIMEOUT = 10
# A controller whose Netlogon is paused, or whose directory or SYSVOL is not ready, answers with another opcode.
_LOGON_SAM_LOGON_RESPONSE_EX = b"\x17\x00"
_LONGEST_ANSWER = 0x10000
_FIRST_NAME = 24  # after the opcode, the flags and the domain's GUID (MS-ADTS 6.3.1.9)
_LONGEST_NAMES = 800
_POINTER = 0xC0


@dataclass(frozen=True)
class Advertisement:
    domain: str
    dns_name: str  # the controller's own


def require_ready(address: tuple[str, int], domain: str, proxy: str | None) -> Advertisement:
    try:
        with connect(address, proxy) as stream:
            if answer := ping(stream, domain):
                return answer
        reason = "it says that it is not ready, or serves another domain"
    except OSError as error:
        reason = f"port {address[1]} does not answer ({innermost_reason(error)})"
    raise Failure(
        "winrm_domain_unavailable",
        f"The domain controller {address[0]} takes no logons for {domain} yet: {reason}. No password was sent.",
        fix="If it is starting, raise proxmox_winrm_wait or the reboot's timeout. Otherwise correct or unset "
        "proxmox_winrm_domain_controller.",
    )


def ping(stream: socket.socket, domain: str | None) -> Advertisement | None:
    """None unless the controller is ready. Without a domain, it answers for its own."""
    require("sansldap")
    import sansldap

    client = sansldap.LDAPClient()
    wanted = {**({"DnsDomain": domain.encode()} if domain else {}), "NtVer": b"\x06\0\0\0"}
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
    ready = next((value[:_LONGEST_NAMES] for value in values if value.startswith(_LOGON_SAM_LOGON_RESPONSE_EX)), None)
    if ready is None:
        return None
    _forest, end = _name(ready, _FIRST_NAME)
    served, end = _name(ready, end)
    return Advertisement(served, _name(ready, end)[0])


def _name(answer: bytes, start: int) -> tuple[str, int]:
    """A name as DNS packs it, and where the next begins. Its end may point to an earlier name (RFC 1035, 4.1.4)."""
    labels, at = [], start
    while 0 < (length := int.from_bytes(answer[at : at + 1], "big")) < _POINTER:
        labels.append(answer[at + 1 : at + 1 + length].decode(errors="replace").lower())
        at += 1 + length
    if not length:
        return ".".join(labels), at + 1
    earlier = int.from_bytes(answer[at : at + 2], "big") & 0x3FFF
    return ".".join([*labels, _name(answer[:start], earlier)[0]]), at + 2


def connect(address: tuple[str, int], proxy: str | None, timeout: float = _TIMEOUT) -> socket.socket:
    if not proxy:
        return socket.create_connection(address, timeout)
    import socks

    url = urlsplit(proxy)
    login = {"proxy_username": unquote(url.username or ""), "proxy_password": unquote(url.password or "")}
    stream: socket.socket = socks.create_connection(
        address, timeout, proxy_type=socks.SOCKS5, proxy_addr=url.hostname, proxy_port=url.port, **login
    )
    return stream
