"""The way to everything behind the bastions: a proxy for HTTP clients, and SSH to nodes and guests."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from .._core.errors import Failure
from .client import BrokerClient
from .remote import Remote, RemoteFile
from .shared.hops import Resolver
from .shared.route import Credentials, Endpoint, Route, endpoint, parse_route, parse_socks_proxy, text

__all__ = ["Gateway", "Remote", "RemoteFile"]


class Gateway:
    """Does nothing until it is used.

    `settings` holds the options of SSH_SETTINGS. `broker_socket` gives the run's shared broker. Without it, the
    connections live in threads of this process until `close`.
    """

    def __init__(
        self,
        settings: Mapping[str, Any],
        broker_socket: Callable[[], str] | None = None,
        log: Callable[[str], None] = lambda _line: None,
        warn: Callable[[str], None] = lambda _line: None,
    ) -> None:
        self._settings = settings
        self._broker_socket = broker_socket
        self._client = BrokerClient(broker_socket, warn)
        self._log = log
        self._announced: set[Route] = set()
        self._resolver = Resolver()
        self._remotes: dict[Endpoint, Remote] = {}

    @property
    def uses_sudo(self) -> bool:
        return bool(self._settings.get("ssh_sudo"))

    @property
    def site(self) -> object:
        """What tells two networks apart that have the same addresses. It holds no secret."""
        route = self._route
        hops = [[(each.host, each.port, each.user) for each in hop.choices] for hop in route.bastions]
        return hops, route.ssh_config, route.socks_proxy, self._is_direct

    def run_directory(self) -> Path | None:
        """A private directory that the run's processes share. The broker removes it when the run ends."""
        return Path(self._broker_socket()).parent if self._broker_socket else None

    def proxy_url(self, host: str | None = None, scheme: str = "socks5h") -> str | None:
        """Log in to the bastions and return a proxy's URL, which holds a password. None if the way is direct.

        Without a bastion, the SSH config decides how `host` is reached. The scheme may also be http.
        """
        route = self._tunnel_route(host)
        if route is None:
            return None
        if route not in self._announced:
            self._log(f"SSH tunnel: {self.describe(host)}")
            self._announced.add(route)
        authority = self._client.ask("proxy", route)
        return f"{scheme}://{authority}" if authority else None

    def describe(self, host: str | None = None) -> str | None:
        """Return the tunnel as text, without logging in. None if the way is direct."""
        route = self._tunnel_route(host)
        return str(self._client.ask("describe_tunnel", route)) if route else None

    def explain(self, host: str, port: int) -> Failure | None:
        """Say why the last connection there through the proxy failed, which SOCKS itself cannot."""
        route = self._tunnel_route(host)
        return _failure(self._client.ask("explain", route, host=str(host), port=int(port))) if route else None

    def outage(self, host: str) -> Failure | None:
        """After a silence or a cut on the way to `host`: the bastion's part in it, if it has one."""
        route = self._tunnel_route(host)
        return _failure(self._client.ask("outage", route)) if route else None

    def detoured(self, since: float) -> bool:
        """After a failure of what began at that time: whether its bastion is gone, and another has taken its place."""
        return self._client.detoured(self._route, since)

    def node(self, address: str) -> Remote:
        settings, route = self._settings, self._route
        target = endpoint(
            address,
            settings.get("ssh_port"),
            settings.get("ssh_user"),
            credentials=Credentials(password=text(settings.get("ssh_password"))),
            is_node=True,
            uses_agent=settings.get("node_ssh_agent") is not False,
        )
        if not route.bastions and not route.socks_proxy:
            route = replace(route, socks_proxy=parse_socks_proxy(settings, "node_socks_proxy"))
        return self._remote(route, target)

    def host(self, target: Endpoint) -> Remote:
        return self._remote(self._route, target)

    def close(self) -> None:
        """End a private broker. The shared one stays for the next task."""
        if self._announced:
            self._client.pass_on_news(self._route)
        self._client.close()

    def _remote(self, route: Route, target: Endpoint) -> Remote:
        return self._remotes.setdefault(target, Remote(self._client, replace(route, target=target), self._log))

    def _tunnel_route(self, host: str | None) -> Route | None:
        route = self._route
        if route.bastions:
            return route
        if host and not self._is_direct:
            route = replace(route, target=endpoint(host))
        # Resolved here, so that a direct connection needs neither the broker nor paramiko.
        return route if self._resolver.tunnel(route) else None

    @property
    def _is_direct(self) -> bool:
        return (text(self._settings.get("bastion")) or "").strip().lower() == "none"

    @cached_property
    def _route(self) -> Route:
        return parse_route(
            self._settings, os.environ.get("SSH_AUTH_SOCK") or os.environ.get("PROXMOX_VE_SSH_AUTH_SOCK")
        )


def _failure(fields: Mapping[str, str] | None) -> Failure | None:
    return Failure.from_result(fields) if fields else None
