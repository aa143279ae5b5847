"""The integers and strings of the SSH wire format."""

from __future__ import annotations


def uint32(value: int) -> bytes:
    return value.to_bytes(4, "big")


def uint64(value: int) -> bytes:
    return value.to_bytes(8, "big")


def string(value: bytes | str) -> bytes:
    data = value.encode(errors="surrogateescape") if isinstance(value, str) else value
    return uint32(len(data)) + data


class Unpacker:
    """Reads fields in order, and raises ValueError when the data runs out."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    @property
    def exhausted(self) -> bool:
        return self._position == len(self._data)

    def take(self, size: int) -> bytes:
        start, self._position = self._position, self._position + size
        if self._position > len(self._data):
            raise ValueError("the message is cut short")
        return self._data[start : self._position]

    def uint32(self) -> int:
        return int.from_bytes(self.take(4), "big")

    def uint64(self) -> int:
        return int.from_bytes(self.take(8), "big")

    def string(self) -> bytes:
        return self.take(self.uint32())

    def text(self) -> str:
        return self.string().decode(errors="replace")
