"""SFTP version 3 with many requests in flight. paramiko's client drops errors of pipelined writes and can't fsync."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..._core.errors import Failure
from ..shared.file_errors import file_failure
from .packing import Unpacker, string, uint32, uint64

Request: TypeAlias = tuple[int, bytes]

OK, END_OF_FILE, NO_SUCH_FILE, PERMISSION_DENIED = 0, 1, 2, 3
READING, CREATING_NEW, OVERWRITING = 0x01, 0x02 | 0x08 | 0x20, 0x02 | 0x08 | 0x10
# Every server must take this much in one read or write.
SAFE_CHUNK = 32768

_INIT, _VERSION, _STATUS, _EXTENDED = 1, 2, 101, 200
_HAS_SIZE, _HAS_OWNER, _HAS_MODE, _HAS_TIMES, _HAS_EXTRAS = 0x1, 0x2, 0x4, 0x8, 0x80000000
_LARGEST_CHUNK = 255 * 1024
_LARGEST_PACKET = 1024 * 1024


class SftpBrokenError(Exception):
    """The session is unusable. Its link knows whether the connection is too."""


@dataclass(frozen=True)
class Attributes:
    size: int
    mode: int
    modified: int


@dataclass(frozen=True)
class Reply:
    """`status` is OK for every reply that carries a handle, data or attributes."""

    status: int
    body: bytes = b""
    message: str = ""

    @property
    def data(self) -> bytes:
        return Unpacker(self.body).string()


def open_file(path: str, flags: int, mode: int | None = None) -> Request:
    return 3, string(path) + uint32(flags) + _mode(mode)


def close(handle: bytes) -> Request:
    return 4, string(handle)


def read(handle: bytes, offset: int, size: int) -> Request:
    return 5, string(handle) + uint64(offset) + uint32(size)


def write(handle: bytes, offset: int, data: bytes) -> Request:
    return 6, string(handle) + uint64(offset) + string(data)


def set_mode(handle: bytes, mode: int) -> Request:
    return 10, string(handle) + _mode(mode)


def open_directory(path: str) -> Request:
    return 11, string(path)


def read_directory(handle: bytes) -> Request:
    return 12, string(handle)


def remove(path: str) -> Request:
    return 13, string(path)


def make_directory(path: str) -> Request:
    return 14, string(path) + _mode(0o755)


def stat(path: str) -> Request:
    return 17, string(path)


def fsync(handle: bytes) -> Request:
    return _EXTENDED, string("fsync@openssh.com") + string(handle)


def replace(source: str, target: str) -> Request:
    return _EXTENDED, string("posix-rename@openssh.com") + string(source) + string(target)


def parse_attributes(fields: Unpacker) -> Attributes:
    flags = fields.uint32()
    size = fields.uint64() if flags & _HAS_SIZE else 0
    fields.take(8 if flags & _HAS_OWNER else 0)
    mode = fields.uint32() if flags & _HAS_MODE else 0
    modified = fields.uint64() & 0xFFFFFFFF if flags & _HAS_TIMES else 0
    for _index in range(2 * fields.uint32() if flags & _HAS_EXTRAS else 0):
        fields.string()
    return Attributes(size, mode, modified)


def _mode(mode: int | None) -> bytes:
    return uint32(0) if mode is None else uint32(_HAS_MODE) + uint32(mode)


class Sftp:
    """One session, used by one thread at a time."""

    def __init__(self, channel: Any, host: str) -> None:
        self.channel = channel
        self.extensions: set[str] = set()
        # Other runs' temporary files, by directory, listed at the first write there.
        self.leftovers: dict[str, dict[str, Attributes]] = {}
        self._host = host
        self._last_id = 0
        self._awaited: dict[int, Reply | None] = {}
        self._chunk: int | None = None
        self._send(string(bytes([_INIT]) + uint32(3)))
        kind, _version, body = self._receive()
        if kind != _VERSION:
            raise SftpBrokenError("it answered with something other than SFTP")
        fields = Unpacker(body)
        while not fields.exhausted:
            self.extensions.add(fields.text())
            fields.string()

    @property
    def reusable(self) -> bool:
        return not self._awaited and not self.channel.closed

    def chunk_size(self) -> int:
        if self._chunk is None:
            self._chunk = SAFE_CHUNK
            if "limits@openssh.com" in self.extensions:
                fields = Unpacker(self.ask((_EXTENDED, string("limits@openssh.com"))).body)
                _packet, reading, writing = fields.uint64(), fields.uint64(), fields.uint64()
                self._chunk = min(reading or SAFE_CHUNK, writing or SAFE_CHUNK, _LARGEST_CHUNK)
        return self._chunk

    def ask(self, request: Request) -> Reply:
        return self.wave([request])[0]

    def wave(self, requests: Iterable[Request]) -> list[Reply]:
        """Send all the requests, then collect their replies: one round trip."""
        return [self.reply(ticket) for ticket in self.submit(requests)]

    def submit(self, requests: Iterable[Request]) -> list[int]:
        tickets, packets = [], []
        for kind, body in requests:
            self._last_id = (self._last_id + 1) % 2**32
            self._awaited[self._last_id] = None
            tickets.append(self._last_id)
            packets.append(string(bytes([kind]) + uint32(self._last_id) + body))
        self._send(b"".join(packets))
        return tickets

    def reply(self, ticket: int) -> Reply:
        while (reply := self._awaited[ticket]) is None:
            kind, answered, body = self._receive()
            if kind == _STATUS:
                fields = Unpacker(body)
                self._awaited[answered] = Reply(fields.uint32(), message="" if fields.exhausted else fields.text())
            else:
                self._awaited[answered] = Reply(OK, body)
        del self._awaited[ticket]
        return reply

    def check(self, reply: Reply, verb: str, path: str) -> Reply:
        if reply.status != OK:
            raise self.failure(reply, verb, path)
        return reply

    def failure(self, reply: Reply, verb: str, path: str) -> Failure:
        cause = f"Cannot {verb} {path} on {self._host} over SFTP: {reply.message or f'status {reply.status}'}."
        return file_failure({PERMISSION_DENIED: "denied", NO_SUCH_FILE: "missing"}.get(reply.status, "failed"), cause)

    def _send(self, data: bytes) -> None:
        # Channel.sendall copies all that is left for every packet.
        try:
            for start in range(0, len(data), _LARGEST_CHUNK + 1024):
                self.channel.sendall(data[start : start + _LARGEST_CHUNK + 1024])
        except (OSError, EOFError):
            raise SftpBrokenError("it stopped taking requests") from None

    def _receive(self) -> tuple[int, int, bytes]:
        size = int.from_bytes(self._read(4), "big")
        if not 5 <= size <= _LARGEST_PACKET:
            raise SftpBrokenError("it answered with something other than SFTP")
        packet = self._read(size)
        return packet[0], int.from_bytes(packet[1:5], "big"), packet[5:]

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            try:
                part = self.channel.recv(size - len(data))
            except TimeoutError:
                raise SftpBrokenError("it stopped answering, as it does when a file system hangs") from None
            if not part:
                raise SftpBrokenError("the server ended the session")
            data += part
        return bytes(data)
