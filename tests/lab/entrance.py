"""The way to a bastion from outside, which a test can take away."""

import socket
import threading
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from .network import relay_to
from .pve import Cluster
from .pve.outages import Trigger


class Entrance:
    def __init__(self, cluster: Cluster, bastion: tuple[str, int], rtt_ms: float) -> None:
        self._cluster = cluster
        self._open = threading.Event()
        self._open.set()
        self._relay = relay_to(bastion, rtt_ms, self._open.wait)
        self._clients: set[socket.socket] = set()
        self._is_cut = False

    def admit(self, client: socket.socket) -> None:
        self._clients.add(client)
        with client:
            if not self._is_cut:
                self._relay(client)
        self._clients.discard(client)

    def lose(self, how: Literal["cut", "silence"] = "cut", node: str = "pve1", **when: Any) -> None:
        """Now, or at a request to that node that `after`, `acted` and `writes` choose: see `Trigger`."""
        if when:
            self._cluster.outages.add(Trigger(node, partial(self.lose, how), **when))
        elif how == "silence":
            self._open.clear()
        else:
            self._is_cut = True
            for client in self._clients.copy():
                with suppress(OSError):
                    client.shutdown(socket.SHUT_RDWR)

    def mend(self) -> None:
        self._is_cut = False
        self._open.set()
