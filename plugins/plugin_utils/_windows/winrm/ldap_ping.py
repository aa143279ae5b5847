"""Asks a domain controller whether it takes logons yet, as Windows does (MS-ADTS 6.3.3). It needs no password."""

from __future__ import annotations

import socket
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

from ....module_utils._core.errors import Failure
from .web import innermost_reason

PORT = 389
_TIMEOUT = 10
# A controller whose Netlogon is paused, or whose directory or SYSVOL is not ready, answers with another opcode.
_LOGON_SAM_LOGON_RESPONSE_EX = b"\x17\x00"
_SEARCH_ENTRY, _CONSTRUCTED = 0x64, 0x20


def require_ready(address: tuple[str, int], domain: str, proxy: str | None) -> None:
    try:
        with connect(address, proxy) as stream:
            stream.sendall(_question(domain))
            answer = _first_message(stream)
        if says_ready(answer):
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


def says_ready(answer: bytes) -> bool:
    items = list(_items(answer))
    values = [value for tag, value in items if tag == 0x04]
    return _SEARCH_ENTRY in dict(items) and bool(values) and values[-1].startswith(_LOGON_SAM_LOGON_RESPONSE_EX)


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


def _question(domain: str) -> bytes:
    wanted = {b"DnsDomain": domain.encode(), b"NtVer": b"\x06\0\0\0"}
    condition = _item(0xA0, *(_item(0xA3, _item(0x04, name), _item(0x04, value)) for name, value in wanted.items()))
    # The root entry alone, with no aliases, no limits, and values included.
    scope = (_item(0x04), *(_item(tag, b"\0") for tag in (0x0A, 0x0A, 0x02, 0x02, 0x01)))
    return _item(0x30, _item(0x02, b"\1"), _item(0x63, *scope, condition, _item(0x30, _item(0x04, b"Netlogon"))))


def _item(tag: int, *parts: bytes) -> bytes:
    value = b"".join(parts)
    length = bytes([len(value)]) if len(value) < 0x80 else b"\x82" + len(value).to_bytes(2, "big")
    return bytes([tag]) + length + value


def _first_message(stream: socket.socket) -> bytes:
    data = b""
    while len(data) < 0x10000 and (more := stream.recv(4096)):
        data += more
        if len(data) > 6 and len(data) >= (end := _span(data)[1]):
            return data[:end]
    return b""


def _span(data: bytes) -> tuple[int, int]:
    """Where the value of the first BER item starts and ends."""
    if data[1] < 0x80:
        return 2, 2 + data[1]
    start = 2 + data[1] - 0x80
    return start, start + int.from_bytes(data[2:start], "big")


def _items(data: bytes, depth: int = 0) -> Iterator[tuple[int, bytes]]:
    while len(data) > 1 and depth < 8:
        start, end = _span(data)
        yield data[0], data[start:end]
        if data[0] & _CONSTRUCTED:
            yield from _items(data[start:end], depth + 1)
        data = data[end:]
