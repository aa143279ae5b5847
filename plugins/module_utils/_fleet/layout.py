"""Which node each VM of a fleet gets. Pure: the same VMs and figures give the same nodes, in whichever order."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .matching import cheapest_matching

_SHARE_STEPS = 1 << 32


@dataclass(frozen=True)
class Wish:
    name: str  # no other has it
    nodes: tuple[str, ...]  # that it can be on; at least one
    at: str | None = None  # None for a new VM
    spread: str | None = None
    memory: int = 0
    takes: Mapping[str, int] = field(default_factory=dict)  # of the storages and devices of a node that it comes to
    effort: int = 0  # of moving it, as against the others of its spread
    awkward: frozenset[str] = frozenset()  # nodes that it may well fail to get to
    detours: frozenset[str] = frozenset()  # nodes that only take longer to get to


@dataclass(frozen=True)
class Figures:
    memory: Mapping[str, int]  # by node
    committed: Mapping[str, int] = field(default_factory=dict)  # by node, to guests that have no wish
    room: Mapping[tuple[str, str], int] = field(default_factory=dict)  # by thing and node. What it lacks has no limit


@dataclass(frozen=True)
class Layout:
    nodes: Mapping[str, str]  # by name, for every wish
    short: Sequence[tuple[str, ...]]  # for each spread that cannot be met, the members that have too few nodes


def lay_out(wishes: Sequence[Wish], figures: Figures, *, by_load: bool = True) -> Layout:
    """Without `by_load`, the order of a wish's nodes takes the place of their load."""
    groups: dict[tuple[bool, str], list[Wish]] = {}
    for wish in sorted(wishes, key=lambda each: (each.effort, each.memory, each.name)):
        groups.setdefault((wish.spread is None, wish.spread or wish.name), []).append(wish)
    ledger = _Ledger(wishes, figures, by_load)
    short = [ledger.settle(group) for group in sorted(groups.values(), key=_urgency)]
    return Layout(ledger.nodes, sorted(filter(None, short)))


def _urgency(group: Sequence[Wish]) -> tuple[int, int, str]:
    """Those with the least choice go first, then the largest, so that the small ones fill what is left."""
    choices = min(len(wish.nodes) for wish in group) - len(group)
    return choices, -max(wish.memory for wish in group), min(wish.name for wish in group)


class _Ledger:
    def __init__(self, wishes: Sequence[Wish], figures: Figures, by_load: bool) -> None:
        self.nodes: dict[str, str] = {}
        self._memory = figures.memory
        self._room = dict(figures.room)
        self._by_load = by_load
        self._committed = Counter(figures.committed)
        for wish in (each for each in wishes if each.at):
            self._committed[str(wish.at)] += wish.memory

    def settle(self, group: Sequence[Wish]) -> tuple[str, ...]:
        """`group` has the easiest to move first. One that cannot be kept apart moves no VM for that."""
        picks, short = cheapest_matching([self._costs(wish, rank, len(group)) for rank, wish in enumerate(group)])
        if not short:
            for rank, wish in enumerate(group):
                self._book(wish, picks[rank])
            return ()
        crowd: Counter[str] = Counter()
        for wish in sorted(group, key=lambda each: each.at not in each.nodes):
            costs = self._costs(wish, 0, 1)
            node = min((node != wish.at, crowd[node], cost, node) for node, cost in costs.items())[-1]
            self._book(wish, node)
            crowd[node] += 1
        return tuple(sorted(group[rank].name for rank in short))

    def _costs(self, wish: Wish, rank: int, members: int) -> dict[str, int]:
        """Each consideration is a digit so wide that no sum of the later ones outweighs it."""
        width = 128 + members
        costs = dict.fromkeys(wish.nodes, 0)
        for node in (each for each in wish.nodes if each != wish.at):
            moves, is_awkward = wish.at is not None, node in wish.awkward
            # No figure has a say in who moves, or a plan's digest would change with the load.
            for digit in (moves and is_awkward, moves, moves << rank, is_awkward, *self._strain(wish, node)):
                costs[node] = (costs[node] << width) + digit
        return costs

    def _strain(self, wish: Wish, node: str) -> tuple[int, ...]:
        lacking = sum(amount > self._room.get((thing, node), amount) for thing, amount in wish.takes.items())
        committed = self._committed[node] + wish.memory
        if self._by_load:
            # Weighted, so that the largest member of a spread gets the emptiest node.
            choice = max(wish.memory, 1) * (committed * _SHARE_STEPS // self._memory[node]), int(node in wish.detours)
        else:
            choice = wish.nodes.index(node), zlib.crc32(f"{wish.name}/{node}".encode())
        return lacking, committed > self._memory[node], *choice

    def _book(self, wish: Wish, node: str) -> None:
        self.nodes[wish.name] = node
        if node == wish.at:
            return
        self._committed[node] += wish.memory
        if wish.at:
            self._committed[wish.at] -= wish.memory
        for thing, amount in wish.takes.items():
            if (thing, node) in self._room:
                self._room[thing, node] -= amount
