"""Relays one remote command between its SSH channel and the task that asked for it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable

from ..shared.wire import BLOCK_SIZE, DATA, END, ERROR_DATA, PeerGoneError, Wire
from .link import Link, close_channel

with contextlib.suppress(ImportError):
    from paramiko.channel import Channel
    from paramiko.ssh_exception import SSHException

# What ssh exits with when a signal ends the command.
_NO_EXIT_STATUS = 255


def relay(link: Link, channel: Channel, wire: Wire, command: str, *, terminal: bool) -> int:
    try:
        if terminal:
            channel.get_pty(width=0, height=0)
        channel.exec_command(command.encode(errors="surrogateescape"))
    except (SSHException, EOFError, OSError):
        refused = "no terminal or command is allowed" if terminal else "no command is allowed"
        raise link.lost() if link.has_died() else link.session_refused(refused) from None
    wire.send_message("started")
    threading.Thread(target=_feed, args=(wire, channel), daemon=True).start()
    errors = threading.Thread(target=_drain, args=(channel.recv_stderr, wire, ERROR_DATA, channel), daemon=True)
    errors.start()
    _drain(channel.recv, wire, DATA, channel)
    errors.join()
    status = int(channel.recv_exit_status())
    if status < 0 and link.has_died():
        raise link.lost()
    return _NO_EXIT_STATUS if status < 0 else status


def _feed(wire: Wire, channel: Channel) -> None:
    """Pass on standard input, and hang up on the command when the task goes away."""
    with contextlib.suppress(PeerGoneError):
        while True:
            kind, data = wire.receive()
            # A command may exit without reading its input.
            with contextlib.suppress(SSHException, EOFError, OSError):
                if kind == END:
                    channel.shutdown_write()
                else:
                    channel.sendall(data)
    close_channel(channel)


def _drain(receive: Callable[[int], bytes], wire: Wire, kind: int, channel: Channel) -> None:
    try:
        while data := receive(BLOCK_SIZE):
            wire.send(kind, data)
    except (PeerGoneError, EOFError, OSError):
        close_channel(channel)
