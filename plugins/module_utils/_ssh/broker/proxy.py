"""A listener on loopback that carries HTTP clients through the bastions, as a SOCKS5 proxy or an HTTP proxy.

The user name picks the route. The password keeps other local users out.
"""

from __future__ import annotations

import contextlib
import hmac
import secrets
import socket
import threading
from typing import Any

from ..._core.errors import Failure
from ..shared.hops import Tunnel
from ..shared.shared_socket import SharedSocket
from .http_proxy import HttpDialogue
from .link import close_channel
from .socks import VERSION, SocksDialogue
from .tunnels import Tunnels

_GREETING_SECONDS = 10
_BLOCK_SIZE = 64 * 1024


class ProxyServer:
    def __init__(self, tunnels: Tunnels) -> None:
        self._tunnels = tunnels
        self._password = secrets.token_hex(16)
        self._users: dict[Tunnel, str] = {}
        self._routes: dict[bytes, Tunnel] = {}
        self._lock = threading.Lock()
        self._listener: SharedSocket | None = None
        self._port = 0

    def authority(self, tunnel: Tunnel) -> str:
        """Return the part of the proxy's URL after the scheme."""
        with self._lock:
            if self._listener is None:
                listener = socket.create_server(("127.0.0.1", 0), backlog=512)
                self._listener, self._port = SharedSocket(listener), listener.getsockname()[1]
                threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()
            user = self._users.setdefault(tunnel, f"route{len(self._users) + 1}")
            self._routes[user.encode()] = tunnel
            return f"{user}:{self._password}@127.0.0.1:{self._port}"

    def close(self) -> None:
        if self._listener:
            self._listener.close()

    def _accept(self, listener: SharedSocket) -> None:
        while not listener.closed:
            with contextlib.suppress(OSError):
                threading.Thread(target=self._serve, args=(listener.accept(),), daemon=True).start()

    def _serve(self, accepted: socket.socket) -> None:
        with contextlib.closing(SharedSocket(accepted)) as client, contextlib.suppress(OSError, EOFError):
            client.settimeout(_GREETING_SECONDS)
            accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            is_socks = client.recv(1, socket.MSG_PEEK) == bytes([VERSION])
            dialogue = SocksDialogue(client) if is_socks else HttpDialogue(client)
            tunnel = dialogue.log_in(self._tunnel_of)
            destination = dialogue.destination() if tunnel else None
            # sshd ends the whole connection, which every task shares, on a name with a NUL in it.
            if not tunnel or not destination or not destination[0].isprintable():
                return
            try:
                channel = self._tunnels.open(tunnel, *destination)
            except Failure as failure:
                dialogue.refuse(failure)
                return
            try:
                channel.sendall(dialogue.accept())
                _relay(client, channel)
            finally:
                close_channel(channel)

    def _tunnel_of(self, user: bytes, password: bytes) -> Tunnel | None:
        return self._routes.get(user) if hmac.compare_digest(password, self._password.encode()) else None


def _relay(client: SharedSocket, channel: Any) -> None:
    def outward() -> None:
        try:
            while data := client.recv(_BLOCK_SIZE):
                channel.sendall(data)
            channel.shutdown_write()
        except (OSError, EOFError):
            close_channel(channel)

    client.settimeout(None)
    sender = threading.Thread(target=outward, daemon=True)
    sender.start()
    while data := channel.recv(_BLOCK_SIZE):
        client.sendall(data)
    if channel.closed:
        client.close()
    else:
        client.shutdown_write()
    sender.join()
