"""The server's side of an HTTP proxy request. Ansible's uri and get_url cannot use SOCKS."""

from __future__ import annotations

import base64
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlsplit, urlunsplit

from ..._core.errors import Failure
from ..shared.shared_socket import SharedSocket

T = TypeVar("T")

_LONGEST_HEAD = 64 * 1024


class HttpDialogue:
    def __init__(self, client: SharedSocket) -> None:
        self._client = client
        received = b""
        while b"\r\n\r\n" not in received:
            if len(received) > _LONGEST_HEAD or not (part := client.recv(_LONGEST_HEAD)):
                raise EOFError
            received += part
        head, _blank, self._body = received.partition(b"\r\n\r\n")
        first, *self._headers = head.decode("latin-1").split("\r\n")
        self._method, self._target, self._version = [*first.split(" "), "", ""][:3]

    def log_in(self, check: Callable[[bytes, bytes], T | None]) -> T | None:
        given = next((line for line in self._headers if line.lower().startswith("proxy-authorization:")), "")
        try:
            user, _colon, password = base64.b64decode(given.rpartition(" ")[2]).partition(b":")
        except ValueError:
            user = password = b""
        if (granted := check(user, password)) is None:
            self._end("407 Proxy Authentication Required\r\nProxy-Authenticate: Basic")
        return granted

    def destination(self) -> tuple[str, int] | None:
        try:
            url = urlsplit(f"http://{self._target}" if self._method == "CONNECT" else self._target)
            if url.scheme == "http" and url.hostname:
                return url.hostname, url.port or 80
        except ValueError:
            pass
        self._end("400 Bad Request")
        return None

    def refuse(self, failure: Failure) -> None:
        # Clients show the status line and drop the body.
        self._end(f"502 {' '.join(str(failure).split())}")

    def accept(self) -> bytes:
        """Return what the destination must be sent first."""
        if self._method == "CONNECT":
            self._client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            return self._body
        url = urlsplit(self._target)
        # One request per connection, since the client's next one may be for another host.
        lines = [
            f"{self._method} {urlunsplit(('', '', url.path or '/', url.query, ''))} {self._version}",
            *(line for line in self._headers if not line.lower().startswith(("proxy-", "connection:"))),
            "Connection: close",
        ]
        return "\r\n".join([*lines, "", ""]).encode("latin-1") + self._body

    def _end(self, status: str) -> None:
        answer = f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
        self._client.sendall(answer.encode("ascii", "replace"))
