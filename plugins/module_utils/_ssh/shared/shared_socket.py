"""A socket that one thread may close while others are using it."""

from __future__ import annotations

import contextlib
import socket
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


class SharedSocket:
    """Closing wakes every call in progress, and the last of them to return gives up the descriptor.

    The system hands out a closed descriptor's number at once. A thread that had just read the number would then wait
    on another task's pipe and keep it open, or take another task's bytes.
    """

    def __init__(self, stream: socket.socket) -> None:
        self._stream = stream
        self._lock = threading.Lock()
        self._calls = 0
        self.closed = False

    def settimeout(self, seconds: float | None) -> None:
        self._call(self._stream.settimeout, seconds)

    def send(self, data: bytes) -> int:
        return self._call(self._stream.send, data)

    def sendall(self, data: bytes) -> None:
        if data:
            self._call(self._stream.sendall, data)

    def recv(self, size: int, flags: int = 0) -> bytes:
        return self._call(self._stream.recv, size, flags)

    def accept(self) -> socket.socket:
        return self._call(self._stream.accept)[0]

    def shutdown_write(self) -> None:
        self._call(self._stream.shutdown, socket.SHUT_WR)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._call(self._shut_down)

    def _shut_down(self) -> None:
        self.closed = True
        self._stream.shutdown(socket.SHUT_RDWR)

    def _call(self, method: Callable[..., T], *arguments: Any) -> T:
        with self._lock:
            self._calls += 1
        try:
            return method(*arguments)
        finally:
            with self._lock:
                self._calls -= 1
                if self.closed and not self._calls:
                    self._stream.close()
