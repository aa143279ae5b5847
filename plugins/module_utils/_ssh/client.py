"""Reaches a broker: the run's shared one, or a private one in threads of this process."""

from __future__ import annotations

import contextlib
import socket
import threading
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from .._core.errors import Failure
from .._core.libraries import require
from .shared.route import Route
from .shared.wire import PeerGoneError, Wire

if TYPE_CHECKING:
    from .broker.server import Broker


class BrokerClient:
    def __init__(self, broker_socket: Callable[[], str] | None, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._broker_socket = broker_socket
        self._path: str | None = None
        self._private: Broker | None = None
        self._lock = threading.Lock()

    def ask(self, operation: str, route: Route, **arguments: Any) -> Any:
        with self.request(operation, route, **arguments) as wire:
            return wire.receive_message()

    @contextlib.contextmanager
    def request(self, operation: str, route: Route, **arguments: Any) -> Iterator[Wire]:
        with self._request(operation, route, arguments) as wire:
            yield wire
        self.pass_on_news(route)

    def detoured(self, route: Route, since: float) -> bool:
        """Whether a bastion of the route has gone away since that time, and another has taken its place."""
        return route.has_alternatives and bool(self.ask("detoured", route, since=since))

    def pass_on_news(self, route: Route) -> None:
        """The broker has no screen, so whoever comes next tells the user which bastion was given up."""
        if route.has_alternatives and (self._path or self._private):
            with contextlib.suppress(Failure), self._request("news", route, {}) as wire:
                for line in wire.receive_message():
                    self._warn(line)

    @contextlib.contextmanager
    def _request(self, operation: str, route: Route, arguments: dict[str, Any]) -> Iterator[Wire]:
        if not (self._path or self._private):
            require("paramiko", "cryptography")
        try:
            with contextlib.closing(Wire(self._connect())) as wire:
                wire.send_message({"operation": operation, "route": _as_json(route), "arguments": arguments})
                yield wire
        except PeerGoneError:
            raise Failure(
                "broker_lost",
                "The process that holds this run's SSH connections ended in the middle of a request.",
                fix="Run again. If it recurs, check whether the controller is short of memory.",
            ) from None

    def close(self) -> None:
        with self._lock:
            if self._private:
                self._private.close()
            self._private = None

    def _connect(self) -> socket.socket:
        if self._broker_socket is None:
            ours, theirs = socket.socketpair()
            threading.Thread(target=self._private_broker().serve, args=(theirs,), daemon=True).start()
            return ours
        stream = self._path and connect_unix(self._path)
        if not stream:
            self._path = self._broker_socket()
            stream = connect_unix(self._path)
        if not stream:
            raise PeerGoneError
        return stream

    def _private_broker(self) -> Broker:
        with self._lock:
            if self._private is None:
                from .broker.server import Broker

                self._private = Broker()
            return self._private


@lru_cache(maxsize=64)
def _as_json(route: Route) -> dict[str, Any]:
    return asdict(route)


def connect_unix(path: str) -> socket.socket | None:
    stream = socket.socket(socket.AF_UNIX)
    try:
        stream.connect(path)
    except OSError:
        stream.close()
        return None
    return stream
