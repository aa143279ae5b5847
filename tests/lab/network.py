"""Listening sockets: one thread accepts for all of them, and a relay adds latency."""

import queue
import selectors
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from .plan import GATEWAY

Handler = Callable[[socket.socket], None]


def in_background(function: Callable[..., object], *args: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread


def reserve_port(stack: ExitStack) -> int:
    """Hold a port on the gateway's address, so that no other lab picks it for the addresses that labs share."""
    holder = stack.enter_context(socket.socket())
    holder.bind((GATEWAY, 0))
    return int(holder.getsockname()[1])


class Acceptor:
    """Hands each new connection to its listener's handler, in a thread of its own."""

    def __init__(self) -> None:
        self._selector = selectors.EpollSelector()
        in_background(self._accept_forever)

    def add(self, listener: socket.socket, handler: Handler) -> None:
        listener.setblocking(False)
        self._selector.register(listener, selectors.EVENT_READ, (listener, handler))

    def remove(self, listener: socket.socket) -> None:
        self._selector.unregister(listener)
        listener.close()

    def _accept_forever(self) -> None:
        while True:
            for key, _unused in self._selector.select():
                listener, handler = key.data
                with suppress(OSError):
                    in_background(handler, listener.accept()[0])


def relay_to(target: tuple[str, int], rtt_ms: float, hold: Callable[[], object] = bool) -> Handler:
    """Return a handler that passes a connection on, each direction late by half the round trip, or as `hold` says."""
    delay = rtt_ms / 2000

    def relay(client: socket.socket) -> None:
        time.sleep(2 * delay)  # TCP's handshake
        with client, suppress(OSError), socket.create_connection(target) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            upstream = in_background(_copy, client, server, delay, hold)
            _copy(server, client, delay, hold)
            upstream.join()

    return relay


def _copy(source: socket.socket, sink: socket.socket, delay: float, hold: Callable[[], object]) -> None:
    # Reading goes on while earlier data waits, so the delay doesn't limit throughput.
    in_flight: queue.Queue[tuple[float, bytes]] = queue.Queue(1024)
    writer = in_background(_deliver, in_flight, source, sink)
    with suppress(OSError):
        while data := source.recv(65536):
            hold()
            in_flight.put((time.monotonic() + delay, data))
    hold()
    in_flight.put((time.monotonic() + delay, b""))
    writer.join()


def _deliver(in_flight: queue.Queue[tuple[float, bytes]], source: socket.socket, sink: socket.socket) -> None:
    data = b"-"
    while data:
        due, data = in_flight.get()
        if (wait := due - time.monotonic()) > 0:
            time.sleep(wait)
        try:
            if data:
                sink.sendall(data)
            else:
                sink.shutdown(socket.SHUT_WR)
        except OSError:
            with suppress(OSError):
                source.shutdown(socket.SHUT_RDWR)
