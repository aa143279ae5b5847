"""A stream that one thread closes while another is about to read from it."""

import contextlib
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._ssh.shared.carriers import Carrier
from ansible_collections.drawbridge.proxmox.plugins.module_utils._ssh.shared.wire import PeerGoneError, Wire

FRAME = bytes(5)


class Preempted(socket.socket):
    """Stops where the scheduler may: after reading the descriptor's number, before the system call."""

    def __init__(self, stream: socket.socket) -> None:
        super().__init__(fileno=stream.detach())
        self.stopped, self.resumed = threading.Event(), threading.Event()

    def recv(self, size: int, _flags: int = 0) -> bytes:
        number = self.fileno()
        self.stopped.set()
        assert self.resumed.wait(30)
        return os.read(number, size)


@pytest.mark.parametrize(
    ("kind", "read"), [(Carrier, lambda carrier: carrier.recv(5)), (Wire, Wire.receive)], ids=["carrier", "wire"]
)
def test_a_late_reader_takes_nothing_from_the_next_connection(kind, read) -> None:
    near, far = socket.socketpair()
    preempted = Preempted(near)
    stream = kind(preempted)
    with far, ThreadPoolExecutor(1) as threads:
        reading = threads.submit(read, stream)
        assert preempted.stopped.wait(30)
        stream.close()
        receiver, sender = socket.socketpair()
        with receiver, sender:
            sender.sendall(FRAME)
            sender.shutdown(socket.SHUT_WR)
            preempted.resumed.set()
            with contextlib.suppress(PeerGoneError):
                reading.result()

            assert receiver.recv(5) == FRAME
    assert preempted.fileno() == -1
