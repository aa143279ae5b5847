"""Puts a request through to the API host that is in use, and decides what a failure says about that host."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from .._core.api_hosts import ApiHost
from .._core.errors import Failure
from .._core.settings import ApiLogin
from .._ssh.gateway import Gateway
from .doubts import Doubts
from .failover import Failover, HostsRecord, Probe
from .line import Line
from .password import Ticket
from .records import RunRecord
from .refusals import Detoured, ProxyFailure, Refused, Silence, Unsent, is_outage


class Switchboard:
    def __init__(self, login: ApiLogin, gateway: Gateway, doubts: Doubts, warn: Callable[[str], None]) -> None:
        self._login = login
        self._gateway = gateway
        self._doubts = doubts
        self._warn = warn
        self._lines = {host: Line(login, host, gateway) for host in login.hosts}
        self._made: Failover | None = None
        self._making = threading.Lock()

    @property
    def site(self) -> object:
        """Equal for all who mean the same cluster, in whatever order they list its hosts."""
        return sorted(host.address for host in self._lines), self._gateway.site

    @property
    def host(self) -> ApiHost:
        return self._failover.current() if len(self._lines) > 1 else self._login.hosts[0]

    def open_connection(self) -> None:
        """Proxmox checks no login for this path, so none is refused."""
        self._lines[self.host].send("GET", "access/domains", {})

    def send(self, method: str, where: str, params: dict[str, Any], ticket: Ticket | None) -> Any:
        """A request goes to another host only if it is certain that none has acted on it."""
        node = where.split("/")[1] if where.startswith("nodes/") else ""
        try:
            answer = self._put_through(method, where, params, ticket)
        except Refused as refused:
            if node and refused.code == "node_offline":
                self._doubts.note_unreached(node)
            raise
        self._doubts.note_reached(node)
        return answer

    def _put_through(self, method: str, where: str, params: dict[str, Any], ticket: Ticket | None) -> Any:
        if len(self._lines) == 1:
            return self._lines[self.host].send(method, where, params, ticket)
        probe = partial(self._probe, ticket)
        for _move in self._lines:
            host, since = self.host, time.monotonic()
            try:
                self._failover.refuse_hopeless(host)
                answer = self._lines[host].send(method, where, params, ticket)
            except Failure as failure:
                if not self._moves_on(host, where, failure, probe, since):
                    raise
                if failure.code == "api_answer_lost":
                    raise Detoured(failure.code, failure.cause, fix=failure.fix) from failure
                if method != "GET" and not (isinstance(failure, Unsent) or failure.code == "node_offline"):
                    raise
            else:
                if where != "nodes" or not self._leaves_minority(host, answer, probe):
                    return answer
        return self._lines[self.host].send(method, where, params, ticket)

    def _moves_on(self, host: ApiHost, where: str, failure: Failure, probe: Probe, since: float) -> bool:
        if not _is_the_hosts_fault(where, failure):
            if not _casts_doubt(failure):
                return False
            try:
                nodes = probe(host) if self.host == host else None
            except Failure as second:
                if not is_outage(second) or isinstance(second, Detoured):
                    return False
                failure = failure if failure.code == "api_answer_lost" else second
            else:
                return nodes is None or self._leaves_minority(host, nodes, probe)
        try:
            self._failover.leave(host, failure, probe, since)
        except Failure as other:
            # Whatever else is wrong, the caller has to know that its write may have been acted on.
            if failure.code == "api_answer_lost" and other.code != failure.code:
                raise Failure(failure.code, other.cause, fix=other.fix) from other
            raise
        return True

    def _leaves_minority(self, host: ApiHost, nodes: Any, probe: Probe) -> bool:
        if has_left := self._failover.leave_minority(host, nodes, probe):
            self._doubts.note_old_answers()
        return has_left

    def _probe(self, ticket: Ticket | None, host: ApiHost) -> Any:
        """A token or a ticket is good in one cluster alone, so this also shows that `host` is a node of the same."""
        line = self._lines[host]
        if not (ticket or self._login.token_name):
            line.send("GET", "access/domains", {})
            return []
        try:
            return line.send("GET", "nodes", {}, ticket)
        except Refused as refused:
            if refused.code == "api_auth_failed":
                raise _stranger(host, refused, has_ticket=ticket is not None) from refused
            raise Refused(refused.code, f"{host.address}: {refused.cause}", fix=refused.fix, text="") from refused

    @property
    def _failover(self) -> Failover:
        with self._making:
            if self._made is None:
                record = RunRecord(HostsRecord, self._gateway.run_directory(), "api-hosts", self.site)
                self._made = Failover(self._lines, record, self._warn)
            return self._made


def _is_the_hosts_fault(where: str, failure: Failure) -> bool:
    # For a path without a node, the one that cannot be reached is the host's own daemon.
    is_ill = failure.code == "node_offline" and not where.startswith("nodes/")
    return is_ill or isinstance(failure, (Unsent, Silence, ProxyFailure))


def _casts_doubt(failure: Failure) -> bool:
    """Healthy hosts do all of this too: they recycle their workers, and pass on the troubles of other nodes."""
    if isinstance(failure, Refused):
        return failure.code == "node_offline" or failure.no_quorum
    return is_outage(failure) and not isinstance(failure, Detoured)


def _stranger(host: ApiHost, refused: Refused, *, has_ticket: bool) -> Failure:
    fix = "List only nodes of one cluster in api_host."
    if not has_ticket:
        return Failure(refused.code, f"At {host.address}, {refused.cause}", fix=f"{fix} {refused.fix}")
    return Failure(
        "api_hosts_differ",
        f"{host.address} does not take the ticket of this run's cluster, so the password was not sent there.",
        fix=f"{fix} If it is one, check its clock.",
    )
