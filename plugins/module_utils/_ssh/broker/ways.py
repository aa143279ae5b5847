"""Chooses among the alternatives of a route's bastions. A run keeps to one way until a bastion on it goes away."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from ..._core.errors import Failure
from ..shared.hops import Chain, Stage, describe
from .link import Link
from .pool import LinkPool

T = TypeVar("T")

# A wrong host key or a refused login is no outage, and going around it would hide it.
_OUTAGES = ("bastion_unreachable", "ssh_connection_lost")


class Ways:
    def __init__(self, pool: LinkPool) -> None:
        self._pool = pool
        self._left: dict[Chain, tuple[float, Failure]] = {}  # each chain up to a hop that was given up: when, and why
        self._told: set[Chain] = set()
        self._news: list[str] = []
        self._lock = threading.Lock()

    def current(self, stages: Iterable[Stage]) -> Chain:
        """The way that is in use, or that would be tried first. It dials nobody."""
        return self._in_order(stages)[0]

    def link(self, stages: tuple[Stage, ...]) -> Link:
        return self.using(stages, lambda link: link)

    def using(self, stages: tuple[Stage, ...], work: Callable[[Link], T]) -> T:
        """Do work that is safe to repeat, by another way if a bastion goes away under it."""
        bastions, rest = _split(stages)
        if not bastions:
            return self._pool.using(rest, work)
        for _way in _chains(bastions):
            way = self._choose(bastions)
            try:
                return self._pool.using((*way.chain, *rest), work)
            except Failure as failure:
                if failure.code not in _OUTAGES or way.answers():
                    raise
        return self._pool.using((*self._choose(bastions).chain, *rest), work)

    def detoured(self, stages: tuple[Stage, ...], since: float) -> bool:
        """Whether the way that was in use at that time is gone, and there is another."""
        bastions, _rest = _split(stages)
        # This waits until a silence has been judged.
        self._pool.outage(self.current(bastions))
        try:
            return self._choose(bastions).opened_at >= since
        except Failure:
            return False

    def reset(self, stages: tuple[Stage, ...]) -> None:
        for chain in _chains(stages):
            self._pool.reset(chain)

    def news(self) -> list[str]:
        """What was given up. Each line is handed out once."""
        with self._lock:
            news, self._news = self._news, []
        return news

    def _choose(self, bastions: tuple[Stage, ...]) -> Link:
        # Dialling one that has fallen silent would cost a second timeout.
        if stalled := self._pool.stalled(self.current(bastions)):
            failure = stalled.lost()
            with self._lock:
                self._left.setdefault(stalled.chain, (time.monotonic(), failure))
        failures: dict[Chain, Failure] = {}
        for chain in self._in_order(bastions):
            if failures.keys() & _starts(chain):
                continue
            try:
                link = self._pool.link(chain)
            except Failure as failure:
                if failure.code not in _OUTAGES:
                    raise _after(failures.values(), failure) from None
                failures[broken := self._pool.up_to_the_break(chain)] = failure
                with self._lock:
                    self._left[broken] = (time.monotonic(), failure)
            else:
                self._settle(bastions, chain)
                return link
        *earlier, last = failures.values()
        raise _after(earlier, last)

    def _in_order(self, stages: Iterable[Stage]) -> list[Chain]:
        """As written, but what was given up comes last, and of that the longest ago first."""
        with self._lock:
            times = {chain: time for chain, (time, _failure) in self._left.items()}
        return sorted(_chains(stages), key=lambda chain: max(times.get(start, 0) for start in _starts(chain)))

    def _settle(self, bastions: tuple[Stage, ...], chain: Chain) -> None:
        with self._lock:
            for start in _starts(chain):
                self._left.pop(start, None)
            ours = {start for each in _chains(bastions) for start in _starts(each)}
            if untold := [start for start in self._left if start in ours - self._told]:
                self._told.update(untold)
                causes = " ".join(self._left[start][1].cause for start in untold)
                self._news.append(f"The run goes on through {describe(chain)}. {causes}")


def _split(stages: tuple[Stage, ...]) -> tuple[tuple[Stage, ...], Chain]:
    """The bastions, if any has alternatives, and the hops that follow."""
    if all(len(stage) == 1 for stage in stages):
        return (), _chains(stages)[0]
    return (stages, ()) if stages[-1][0][-1].role == "bastion" else (stages[:-1], stages[-1][0])


def _chains(stages: Iterable[Stage]) -> list[Chain]:
    return [tuple(itertools.chain(*choices)) for choices in itertools.product(*stages)]


def _starts(chain: Chain) -> set[Chain]:
    return {chain[:length] for length in range(1, len(chain) + 1)}


def _after(earlier: Iterable[Failure], last: Failure) -> Failure:
    return Failure(last.code, " ".join(each.cause for each in (*earlier, last)), fix=last.fix)
