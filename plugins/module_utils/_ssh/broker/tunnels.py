"""Opens TCP connections for HTTP clients, and remembers why one failed, which a proxy protocol cannot say."""

from __future__ import annotations

import socket
import threading
import weakref
from typing import Any

from ..._core.errors import Failure
from ..shared.carriers import CommandStream, connect_socks
from ..shared.hops import Chain, Tunnel, name_last
from ..shared.route import host_and_port
from ..shared.shared_socket import SharedSocket
from .link import ChannelRefusedError
from .ways import Ways


class Tunnels:
    def __init__(self, ways: Ways) -> None:
        self._ways = ways
        self._failures: dict[tuple[Tunnel, str, int], Failure] = {}
        self._commands: weakref.WeakSet[CommandStream] = weakref.WeakSet()
        self._lock = threading.Lock()

    def close(self) -> None:
        """End the ProxyCommands, since not every one exits when its input does."""
        with self._lock:
            for command in list(self._commands):
                command.close()

    def last_failure(self, tunnel: Tunnel, host: str, port: int) -> Failure | None:
        return self._failures.get((tunnel, _canonical(host), port))

    def open(self, tunnel: Tunnel, host: str, port: int) -> Any:
        """Return a channel, or a stream that acts as one."""
        key = (tunnel, _canonical(host), port)
        self._failures.pop(key, None)
        address = host_and_port(host, port)

        def command_failed(words: str) -> None:
            self._failures[key] = _unreachable(f"The SSH config gives no way to {address}{words}.", "proxy")

        try:
            if tunnel.command:
                with self._lock:
                    self._commands.add(command := CommandStream(tunnel.command_for(host, port), command_failed))
                return command
            return self._connect(tunnel, tunnel.destination(host), port)
        except Failure as failure:
            self._failures[key] = failure
            raise

    def _connect(self, tunnel: Tunnel, host: str, port: int) -> Any:
        address = host_and_port(host, port)
        if tunnel.socks_proxy:
            try:
                stream = SharedSocket(connect_socks(tunnel.socks_proxy, host, port, tunnel.timeout))
            except OSError as error:
                raise _unreachable(f"Cannot connect to {address}: {error}.", "proxy") from None
            stream.settimeout(None)
            return stream
        try:
            return self._ways.using(tunnel.stages, lambda link: link.forward(host, port, tunnel.timeout))
        except ChannelRefusedError as error:
            raise _not_forwarded(self._ways.current(tunnel.stages), address, error) from None


def _not_forwarded(chain: Chain, address: str, error: ChannelRefusedError) -> Failure:
    if error.prohibited:
        return Failure(
            "bastion_forwarding_denied",
            f"The {name_last(chain)} does not permit forwarding to {address}.",
            fix=f"Allow it there with 'AllowTcpForwarding local' and 'PermitOpen {address}' in sshd_config, and check "
            "the key's options in authorized_keys.",
        )
    return _unreachable(f"The {name_last(chain)} cannot connect to {address}: {error.reason}.", "bastion")


def _unreachable(cause: str, carrier: str) -> Failure:
    return Failure(
        "tunnel_target_unreachable",
        cause,
        fix=f"Check the address and port, that the service runs, and that the {carrier} can resolve and reach it.",
    )


def _canonical(host: str) -> str:
    host = host.strip("[]").lower()
    try:
        return socket.inet_ntop(socket.AF_INET6, socket.inet_pton(socket.AF_INET6, host))
    except (OSError, ValueError):
        return host
