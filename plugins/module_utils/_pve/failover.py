"""Which of a cluster's API hosts a run uses. It keeps to one until that fails, and all its forks move on together."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from .._core.api_hosts import ApiHost
from .._core.errors import Failure
from .._core.waiting import pause_after
from .records import RunRecord
from .refusals import ProxyFailure, Unsent, is_outage

# Asks a host for GET /nodes, or for less if the run has no login yet.
Probe: TypeAlias = Callable[[ApiHost], Iterable[Mapping[str, Any]]]


@dataclass
class HostsRecord:
    """All by address."""

    left: list[str] = field(default_factory=list)  # the hosts that were given up or passed over, the latest last
    setbacks: dict[str, tuple[float, dict[str, str]]] = field(default_factory=dict)  # until when each failure stands
    told: list[str] = field(default_factory=list)


class Failover:
    def __init__(self, hosts: Iterable[ApiHost], record: RunRecord[HostsRecord], warn: Callable[[str], None]) -> None:
        self._hosts = {host.address: host for host in hosts}
        self._record = record
        self._warn = warn

    def current(self) -> ApiHost:
        """While another fork looks for a host, this waits for its choice."""
        with self._record.turn() as record:
            return self._hosts[self._in_use(record)]

    def refuse_hopeless(self, host: ApiHost) -> None:
        """After a search that found nothing, each task would sit out the same timeouts."""
        with self._record.turn() as record:
            if failure := _standing(record, host.address, time.monotonic()):
                raise Unsent.of(failure)

    def leave(self, host: ApiHost, failure: Failure, probe: Probe, since: float) -> None:
        """Move to a host that answers, or raise what is wrong with each. `since` is when `host` was asked."""
        with self._record.turn() as record:
            if self._in_use(record) != host.address:
                return
            search = _Search(record, {host.address: failure}, since)
            found = search.run(self._others(record), probe) or search.last_resort
            if found:
                self._move(record, search, found)
                return
        raise _none_answers(failure, search.failures.values())

    def leave_minority(self, host: ApiHost, nodes: Iterable[Mapping[str, Any]], probe: Probe) -> bool:
        """Whether another host is in use now. One that is cut off from most nodes has old data, and cannot write."""
        if not (failure := _without_quorum(host, nodes)):
            return False
        with self._record.turn() as record:
            if self._in_use(record) != host.address:
                return True
            search = _Search(record, {host.address: failure}, time.monotonic())
            if found := search.run(self._others(record), probe):
                self._move(record, search, found)
            return found is not None

    def _in_use(self, record: HostsRecord) -> str:
        return self._unused(record)[0]

    def _others(self, record: HostsRecord) -> list[ApiHost]:
        """Those that were given up come last. After a reboot, they are good again."""
        return [self._hosts[address] for address in (*self._unused(record)[1:], *record.left)]

    def _unused(self, record: HostsRecord) -> list[str]:
        return [address for address in self._hosts if address not in record.left]

    def _move(self, record: HostsRecord, search: _Search, found: ApiHost) -> None:
        given_up = {address: failure for address, failure in search.failures.items() if address != found.address}
        record.left = [*(each for each in record.left if each not in (*given_up, found.address)), *given_up]
        record.setbacks.pop(found.address, None)
        if news := [address for address in given_up if address not in record.told]:
            record.told += news
            causes = " ".join(given_up[address].cause for address in news)
            self._warn(f"The run goes on with the API at {found.address}, in place of {', '.join(news)}. {causes}")


@dataclass
class _Search:
    record: HostsRecord
    failures: dict[str, Failure]  # by address
    started: float
    last_resort: ApiHost | None = None  # one that answers, but has no quorum

    def run(self, hosts: Iterable[ApiHost], probe: Probe) -> ApiHost | None:
        for host in hosts:
            if (failure := self._known(host.address) or self._fault_of(host, probe)) is None:
                return host
            self.failures[host.address] = failure
        self._remember()
        return None

    def _known(self, address: str) -> Failure | None:
        return _standing(self.record, address, self.started)

    def _remember(self) -> None:
        until = time.monotonic() + pause_after(self.started)
        for address, failure in self.failures.items():
            # A host that took a request may only be slow.
            if isinstance(failure, Unsent) and not self._known(address):
                self.record.setbacks[address] = (until, failure.as_result())

    def _fault_of(self, host: ApiHost, probe: Probe) -> Failure | None:
        try:
            failure = _without_quorum(host, probe(host))
        except Failure as error:
            if is_outage(error):
                # Whatever became of the probe, the request itself has not gone there.
                return error if isinstance(error, Unsent) else Unsent("api_unreachable", error.cause, fix=error.fix)
            # A wrong certificate or a refused login ends the search, since the next host would hide it.
            self._remember()
            causes = " ".join(each.cause for each in (*self.failures.values(), error))
            raise Failure(error.code, causes, fix=error.fix) from error
        self.last_resort = self.last_resort or (host if failure else None)
        return failure


def _standing(record: HostsRecord, address: str, at: float) -> Failure | None:
    until, failure = record.setbacks.get(address, (0, {}))
    return Failure.from_result(failure) if at < until else None


def _without_quorum(host: ApiHost, nodes: Iterable[Mapping[str, Any]]) -> Failure | None:
    """Only Sys.Audit may ask for the quorum itself. Half of the nodes can have it, with a QDevice."""
    states = [node.get("status") for node in nodes]
    if 2 * (offline := states.count("offline")) <= len(states):
        return None
    return Failure(
        "api_unreachable",
        f"The node at {host.address} is cut off from {offline} of the cluster's {len(states)} nodes.",
        fix="Check pvecm status on the nodes.",
    )


def _none_answers(first: Failure, failures: Iterable[Failure]) -> Failure:
    causes = dict.fromkeys(failure.cause for failure in failures)
    if len(causes) == 1:
        return first  # a bastion that is in front of them all
    if first.code == "api_answer_lost":
        cause = f"{first.cause} No other API host answers. {' '.join([*causes][1:])}"
        if isinstance(first, ProxyFailure):
            return ProxyFailure(cause, timed_out=first.timed_out)
        return Failure(first.code, cause, fix=first.fix)
    return Failure(
        "api_unreachable",
        f"No API host answers. {' '.join(causes)}",
        fix="Check that a node is up, and api_host and api_port. If only a jump host can reach them, set bastion.",
    )
