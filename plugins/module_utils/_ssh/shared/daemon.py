"""A server as a process of its own, which lives as long as the run that it serves."""

from __future__ import annotations

import contextlib
import os
import resource
import select
import shutil
import signal
import socket
import struct
import sys
import threading
import time
from typing import Protocol

_POLL_SECONDS = 0.1
_WANTED_DESCRIPTORS = 8192


class RunServer(Protocol):
    def serve(self, stream: socket.socket) -> None: ...

    def close(self) -> None: ...


def main(server: RunServer, listener_descriptor: int, owner: int, directory: str) -> None:
    """Serve on the inherited socket until the owner is gone, then remove the socket's directory."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _raise_descriptor_limit()
    listener = socket.socket(fileno=listener_descriptor)
    threading.Thread(target=_accept, args=(listener, server), daemon=True).start()
    try:
        _wait_for_exit(owner)
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        server.close()
        # Threads may be waiting for servers that no longer matter.
        os._exit(0)


def _accept(listener: socket.socket, server: RunServer) -> None:
    while True:
        try:
            stream = listener.accept()[0]
        except OSError:
            time.sleep(_POLL_SECONDS)
            continue
        if _is_same_user(stream):
            threading.Thread(target=server.serve, args=(stream,), daemon=True).start()
        else:
            stream.close()


def _is_same_user(stream: socket.socket) -> bool:
    if not sys.platform.startswith("linux"):
        return True  # The socket's directory is private on every system.
    _pid, uid, _gid = struct.unpack("iII", stream.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return bool(uid == os.geteuid())


def _wait_for_exit(pid: int) -> None:
    try:
        watcher = select.poll()
        watcher.register(os.pidfd_open(pid), select.POLLIN)
        watcher.poll()
    except (AttributeError, OSError):
        with contextlib.suppress(OSError):
            while True:
                os.kill(pid, 0)
                time.sleep(_POLL_SECONDS)


def _raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _WANTED_DESCRIPTORS)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
