"""The server's side of a SOCKS5 request."""

from __future__ import annotations

import socket
from collections.abc import Callable
from typing import TypeVar

from ..._core.errors import Failure
from ..shared.shared_socket import SharedSocket

T = TypeVar("T")

VERSION = 5
_PASSWORD_METHOD, _NO_METHOD, _CONNECT = 2, 0xFF, 1
_IPV4, _NAME, _IPV6 = 1, 3, 4
_SUCCEEDED, _FAILED, _NOT_ALLOWED, _UNREACHABLE, _REFUSED, _UNSUPPORTED = 0, 1, 2, 4, 5, 7


class SocksDialogue:
    def __init__(self, client: SharedSocket) -> None:
        self._client = client

    def log_in(self, check: Callable[[bytes, bytes], T | None]) -> T | None:
        _version, methods = self._read(1), self._read_counted()
        if _PASSWORD_METHOD not in methods:
            self._client.sendall(bytes([VERSION, _NO_METHOD]))
            return None
        self._client.sendall(bytes([VERSION, _PASSWORD_METHOD]))
        _version, user, password = self._read(1), self._read_counted(), self._read_counted()
        granted = check(user, password)
        self._client.sendall(bytes([1, _FAILED if granted is None else _SUCCEEDED]))
        return granted

    def destination(self) -> tuple[str, int] | None:
        _version, command, _reserved, kind = self._read(4)
        if command != _CONNECT or kind not in (_IPV4, _NAME, _IPV6):
            self._reply(_UNSUPPORTED)
            return None
        if kind == _NAME:
            host = self._read_counted().decode("ascii", "replace")
        else:
            family, size = (socket.AF_INET, 4) if kind == _IPV4 else (socket.AF_INET6, 16)
            host = socket.inet_ntop(family, self._read(size))
        return host, int.from_bytes(self._read(2), "big")

    def refuse(self, failure: Failure) -> None:
        if failure.code == "tunnel_target_unreachable":
            self._reply(_REFUSED if "refused" in failure.cause.lower() else _UNREACHABLE)
        else:
            self._reply(_NOT_ALLOWED if failure.code == "bastion_forwarding_denied" else _FAILED)

    def accept(self) -> bytes:
        """Return what the destination must be sent first."""
        self._reply(_SUCCEEDED)
        return b""

    def _reply(self, status: int) -> None:
        self._client.sendall(bytes([VERSION, status, 0, _IPV4]) + bytes(6))

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (part := self._client.recv(size - len(data))):
                raise EOFError
            data += part
        return data

    def _read_counted(self) -> bytes:
        return self._read(self._read(1)[0])
