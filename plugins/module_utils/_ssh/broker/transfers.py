"""Streams one file of any size over SFTP, with a window of requests in flight."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable

from . import sftp as protocol
from .sftp import END_OF_FILE, Sftp

# Twice sshd's channel window, so that the link never waits for us.
_BYTES_IN_FLIGHT = 4 * 1024 * 1024


def upload(sftp: Sftp, path: str, mode: int, blocks: Iterable[bytes]) -> None:
    chunk = sftp.chunk_size()
    handle = sftp.check(sftp.ask(protocol.open_file(path, protocol.OVERWRITING, mode)), "write", path).data
    pending: deque[int] = deque()
    offset = 0
    try:
        for block in blocks:
            starts = range(0, len(block), chunk)
            pending += sftp.submit(protocol.write(handle, offset + at, block[at : at + chunk]) for at in starts)
            offset += len(block)
            while len(pending) * chunk > _BYTES_IN_FLIGHT:
                sftp.check(sftp.reply(pending.popleft()), "write", path)
    finally:
        # After an error the unread replies mark the session as spent, and its link closes it.
        pending += sftp.submit([protocol.close(handle)])
    for ticket in pending:
        sftp.check(sftp.reply(ticket), "write", path)


def download(sftp: Sftp, path: str, deliver: Callable[[bytes], None]) -> None:
    chunk = sftp.chunk_size()
    handle = sftp.check(sftp.ask(protocol.open_file(path, protocol.READING)), "read", path).data
    pending: deque[int] = deque()
    offset, window = 0, 1
    try:
        while True:
            offsets = [offset + index * chunk for index in range(len(pending), window)]
            pending += sftp.submit(protocol.read(handle, at, chunk) for at in offsets)
            reply = sftp.reply(pending.popleft())
            if reply.status == END_OF_FILE:
                break
            data = sftp.check(reply, "read", path).data
            deliver(data)
            offset += len(data)
            window = min(2 * window, _BYTES_IN_FLIGHT // chunk) if len(data) == chunk else 1
            # A short read, as files in /proc give, leaves a gap before what is in flight.
            while len(data) < chunk and pending:
                sftp.reply(pending.popleft())
    finally:
        pending += sftp.submit([protocol.close(handle)])
    for ticket in pending:
        sftp.reply(ticket)
