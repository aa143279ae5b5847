"""Which hosts are down together. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Turn:
    host: str
    limit: str = "1"  # its roll_batch
    spread: str | None = None
    unfinished: bool = False


def batches_of(turns: Sequence[Turn]) -> list[list[str]]:
    """Hosts that owe their checks come first, and apart. A percentage is of the hosts that have that very value."""
    alike = Counter(turn.limit for turn in turns)

    def limit(turn: Turn) -> int:
        number = int(turn.limit.rstrip("%"))
        return max(1, alike[turn.limit] * number // 100) if turn.limit.endswith("%") else number

    def takes(batch: list[Turn], turn: Turn) -> bool:
        is_apart = turn.spread is None or all(each.spread != turn.spread for each in batch)
        return len(batch) < min(map(limit, [*batch, turn])) and is_apart and batch[0].unfinished == turn.unfinished

    batches: list[list[Turn]] = []
    for turn in sorted(turns, key=lambda each: not each.unfinished):
        if batch := next((batch for batch in batches if takes(batch, turn)), None):
            batch.append(turn)
        else:
            batches.append([turn])
    return [[turn.host for turn in batch] for batch in batches]
