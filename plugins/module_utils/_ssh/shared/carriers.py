"""The byte streams that an SSH connection runs over."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from typing import Any

from ..._core.libraries import require
from .route import SocksProxy
from .shared_socket import SharedSocket

# paramiko asks for a tenth of this, which keeps hundreds of idle connections busy.
_POLL_SECONDS = 1.0
_RESTING_POLL_SECONDS = 60.0
_FIRST_WORDS = 64


class Carrier:
    """A socket or a bastion's channel, which remembers when the other end last sent something."""

    def __init__(self, stream: Any) -> None:
        self._stream = SharedSocket(stream) if isinstance(stream, socket.socket) else stream
        self._closed = False
        self.heard_at: float | None = None
        self.first_words = b""
        stream.settimeout(_POLL_SECONDS)

    def settimeout(self, _seconds: float | None) -> None:
        """Keep our own polling interval."""

    def rest(self) -> None:
        """After the login, paramiko has no deadline to check, and closing the stream wakes it."""
        self._stream.settimeout(_RESTING_POLL_SECONDS)

    def send(self, data: bytes) -> int:
        return int(self._stream.send(data))

    def recv(self, size: int) -> bytes:
        data: bytes = self._stream.recv(size)
        if data:
            self.heard_at = time.monotonic()
            if len(self.first_words) < _FIRST_WORDS:
                self.first_words += data[:_FIRST_WORDS]
        return data

    def close(self) -> None:
        self._closed = True
        with contextlib.suppress(OSError, EOFError):
            self._stream.close()

    def last_words(self) -> str:
        return ""


class CommandCarrier(Carrier):
    """A ProxyCommand. paramiko's runs no shell, loses the command's errors and spins when it exits."""

    def __init__(self, command: str) -> None:
        ours, theirs = socket.socketpair()
        self.socket = SharedSocket(ours)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115  (lives as long as the process)
        self._last_words = ""
        with theirs:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", f"exec {command}"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._errors,
                start_new_session=True,
            )
        super().__init__(self.socket)

    def close(self) -> None:
        super().close()
        if self._process.poll() is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        with contextlib.suppress(ValueError, OSError), self._errors:
            self._errors.seek(0)
            self._last_words = " ".join(self._errors.read().decode(errors="replace").split())[-300:]

    def last_words(self) -> str:
        return f"; its ProxyCommand said: {self._last_words or 'nothing'}"


class CommandStream:
    """A ProxyCommand for one TCP connection. `failed` gets its last words if it ends without having answered."""

    def __init__(self, command: str, failed: Callable[[str], None]) -> None:
        self._command = CommandCarrier(command)
        self._failed = failed
        self._command.socket.settimeout(None)

    @property
    def closed(self) -> bool:
        return self._command.socket.closed

    def recv(self, size: int) -> bytes:
        with contextlib.suppress(ConnectionError):
            if data := self._command.recv(size):
                return data
        if self._command.heard_at is None:
            self._command.close()
            self._failed(self._command.last_words())
        return b""

    def sendall(self, data: bytes) -> None:
        # A command that has ended is reported by recv.
        with contextlib.suppress(OSError):
            self._command.socket.sendall(data)

    def shutdown_write(self) -> None:
        self._command.socket.shutdown_write()

    def close(self) -> None:
        self._command.close()


def connect_socks(proxy: SocksProxy, host: str, port: int, timeout: float) -> socket.socket:
    require("PySocks")
    import socks

    try:
        stream: socket.socket = socks.create_connection(
            (host, port),
            timeout,
            proxy_type=socks.SOCKS5,
            proxy_addr=proxy.host,
            proxy_port=proxy.port,
            proxy_username=proxy.user,
            proxy_password=proxy.password,
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
        )
    except (OSError, UnicodeError) as error:
        raise OSError(f"the {proxy} failed: {getattr(error, 'socket_err', None) or error}") from None
    return stream


def connect_tcp(host: str, port: int, timeout: float) -> Carrier:
    stream = socket.create_connection((host, port), timeout)
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Carrier(stream)
