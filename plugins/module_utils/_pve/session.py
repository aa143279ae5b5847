"""The way to one cluster, for whatever needs it: modules, roles, connections and the inventory."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from .._core.options import Params
from .._core.settings import SETTINGS, parse_login
from .._core.validation import validated
from .._ssh.gateway import Gateway
from .api import Api
from .cluster import Cluster
from .sharing import Sharing
from .snippets.store import SnippetStore


def _ignore(_line: str) -> None:
    pass


@dataclass(frozen=True)
class Invocation:
    """What Ansible asked for, and how to talk back to it."""

    check_mode: bool = False
    diff_mode: bool = False
    warn: Callable[[str], None] = _ignore
    log: Callable[[str], None] = _ignore
    broker_socket: Callable[[], str] | None = None
    progress: Callable[[str], None] = _ignore
    sharing: Sharing = field(default_factory=Sharing)


@dataclass(frozen=True)
class Session:
    cluster: Cluster
    gateway: Gateway
    snippets: SnippetStore
    warn: Callable[[str], None]
    log: Callable[[str], None]

    def close(self) -> None:
        """Needed only without the run's broker."""
        self.gateway.close()


def open_session(given: Params, invocation: Invocation) -> Session:
    """`given` holds what `resolve_settings` returned, and may hold more. Nothing is sent until the first request."""
    own = {setting.name: given.get(setting.name) for setting in SETTINGS}
    settings = validated(SETTINGS, own, see="ansible-doc drawbridge.proxmox.vm")
    gateway = Gateway(settings, invocation.broker_socket, invocation.log, invocation.warn)
    # Every setting counts: two sites may use one address, and two users see different things.
    sharing = replace(invocation.sharing, cluster=json.dumps(settings, sort_keys=True))
    cluster = Cluster(Api(parse_login(settings), gateway, sharing, invocation.progress, invocation.warn))
    snippets = SnippetStore(cluster, gateway, settings["node_addresses"])
    return Session(cluster, gateway, snippets, invocation.warn, invocation.log)
