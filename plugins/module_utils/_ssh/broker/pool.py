"""Keeps one login per hop, and remembers failures so that fifty forks don't repeat them."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from ..._core.errors import Failure
from ..._core.waiting import pause_after
from ..shared.hops import Chain, Hop
from .dial import dial
from .link import Link
from .watch import LinkWatch

T = TypeVar("T")

# Under the 10 unfinished logins at which sshd starts to drop connections.
_DIALS_PER_SERVER = 4


@dataclass(frozen=True)
class _Setback:
    failure: Failure
    expires: float
    evidence: tuple[int, ...]


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    link: Link | None = None
    # By role, since the same machine fails with other words as a bastion than as a node.
    setbacks: dict[str, _Setback] = field(default_factory=dict)


class LinkPool:
    def __init__(self) -> None:
        self._slots: dict[Chain, _Slot] = {}
        self._servers: dict[tuple[Chain, str, int], threading.Semaphore] = {}
        self._lock = threading.Lock()
        self._watch = LinkWatch()

    def link(self, chain: Chain) -> Link:
        slot, hop = self._slot(chain), chain[-1]
        asked_at = time.monotonic()
        with slot.lock:
            if slot.link and slot.link.alive and not slot.link.stalled:
                return slot.link
            setback = slot.setbacks.get(hop.role)
            if setback and asked_at < setback.expires and setback.evidence == _evidence(hop, setback.failure):
                raise Failure(setback.failure.code, setback.failure.cause, fix=setback.failure.fix)
            if len(chain) == 1:
                slot.link = self._dial(slot, chain, None)
            else:
                slot.link = self.using(chain[:-1], lambda bastion: self._dial(slot, chain, bastion))
            return slot.link

    def using(self, chain: Chain, work: Callable[[Link], T]) -> T:
        """Do work that is safe to repeat, once more if the connection is cut under it."""
        link = self.link(chain)
        try:
            return work(link)
        except Failure as failure:
            if failure.code != "ssh_connection_lost" or link.stalled:
                raise
        return work(self.link(chain))

    def outage(self, chain: Chain) -> Failure | None:
        """Why the last hop's connection carries nothing, if that is so. It dials nobody."""
        link = self._slot(chain).link
        return link.lost() if link and not link.answers() else None

    def stalled(self, chain: Chain) -> Link | None:
        """The outermost connection of the chain that has fallen silent."""
        return next((link for link in self._links(chain) if link and link.stalled), None)

    def up_to_the_break(self, chain: Chain) -> Chain:
        """The chain up to its first hop that has no connection."""
        working = takewhile(lambda link: link and link.alive and not link.stalled, self._links(chain))
        return chain[: len(list(working)) + 1]

    def reset(self, chain: Chain) -> None:
        """Make the next use of the last hop a fresh login. The bastions stay."""
        slot = self._slot(chain)
        with slot.lock:
            if slot.link:
                slot.link.retire()
            slot.link = None
            slot.setbacks.clear()

    def close(self) -> None:
        with self._lock:
            slots = sorted(self._slots.items(), key=lambda item: len(item[0]))
        # Outermost first: closing it frees every hop behind it, even on a stalled link.
        for _chain, slot in slots:
            if slot.link:
                slot.link.close()

    def _links(self, chain: Chain) -> list[Link | None]:
        return [self._slot(chain[:length]).link for length in range(1, len(chain) + 1)]

    def _slot(self, chain: Chain) -> _Slot:
        with self._lock:
            return self._slots.setdefault(chain, _Slot())

    def _dial(self, slot: _Slot, chain: Chain, bastion: Link | None) -> Link:
        hop = chain[-1]
        with self._lock:
            server = self._servers.setdefault((chain[:-1], hop.host, hop.port), threading.Semaphore(_DIALS_PER_SERVER))
        with server:
            started = time.monotonic()
            try:
                link = dial(chain, bastion)
            except Failure as failure:
                if bastion and not bastion.answers():
                    raise bastion.lost() from None
                slot.setbacks[hop.role] = _Setback(failure, _expiry(failure, started), _evidence(hop, failure))
                raise
        self._watch.add(link)
        return link


def _expiry(failure: Failure, started: float) -> float:
    if failure.code not in ("ssh_unreachable", "bastion_unreachable"):
        return math.inf
    return time.monotonic() + pause_after(started)


def _evidence(hop: Hop, failure: Failure) -> tuple[int, ...]:
    """A play may mend known_hosts or write a key, and then deserves a new try."""
    if failure.code.startswith("host_key"):
        return tuple(_modified(path) for path in hop.trust.user_files)
    return tuple(_modified(path) for path in (hop.credentials.private_key_file, *hop.identities.files) if path)


def _modified(path: str) -> int:
    try:
        return Path(path).stat().st_mtime_ns
    except OSError:
        return 0
