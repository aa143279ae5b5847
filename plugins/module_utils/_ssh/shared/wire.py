"""The frames between a task and the broker. Each request has a connection of its own."""

from __future__ import annotations

import json
import socket
import threading
from collections.abc import Iterator
from typing import Any

from ..._core.errors import Failure
from .shared_socket import SharedSocket

MESSAGE, FAILURE, DATA, ERROR_DATA, END = range(5)
BLOCK_SIZE = 255 * 1024


class PeerGoneError(Exception):
    """The other end closed the connection or died."""


class Wire:
    def __init__(self, stream: socket.socket) -> None:
        self._stream = SharedSocket(stream)
        self._sending = threading.Lock()

    def send(self, kind: int, payload: bytes = b"") -> None:
        try:
            with self._sending:
                self._stream.sendall(bytes([kind]) + len(payload).to_bytes(4, "big") + payload)
        except OSError:
            raise PeerGoneError from None

    def send_message(self, message: Any) -> None:
        self.send(MESSAGE, json.dumps(message).encode())

    def send_failure(self, failure: Failure) -> None:
        self.send(FAILURE, json.dumps(failure.as_result()).encode())

    def receive(self) -> tuple[int, bytes]:
        """Return the next frame, or raise the Failure that it carries."""
        header = self._read(5)
        payload = self._read(int.from_bytes(header[1:], "big"))
        if header[0] == FAILURE:
            fields = json.loads(payload)
            raise Failure.from_result(fields)
        return header[0], payload

    def receive_message(self) -> Any:
        return json.loads(self.receive()[1])

    def blocks(self) -> Iterator[bytes]:
        """Yield data up to the END frame, which tells a whole stream from a cut one."""
        while (frame := self.receive())[0] != END:
            yield frame[1]

    def has_frame_within(self, seconds: float) -> bool:
        self._stream.settimeout(max(seconds, 0.001))
        try:
            self._stream.recv(1, socket.MSG_PEEK)
        except TimeoutError:
            return False
        except OSError:
            raise PeerGoneError from None
        finally:
            self._stream.settimeout(None)
        return True

    def is_connected(self) -> bool:
        try:
            return bool(self._stream.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT))
        except OSError as error:
            return isinstance(error, BlockingIOError)

    def close(self) -> None:
        self._stream.close()

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            try:
                part = self._stream.recv(size - len(data))
            except OSError:
                raise PeerGoneError from None
            if not part:
                raise PeerGoneError
            data += part
        return bytes(data)
