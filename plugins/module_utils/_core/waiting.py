"""The one way to wait: poll with back-off until a deadline."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator

_FIRST_WORD_SECONDS = 5
_NEXT_WORD_SECONDS = 30
_LONGEST_SETBACK_SECONDS = 60


def attempts(
    seconds: float,
    *,
    first_pause: float = 0.05,
    longest_pause: float = 2.0,
    tell: Callable[[int], None] = lambda _waited: None,
) -> Iterator[int]:
    """Yield at once, then after growing pauses, and a last time at the deadline.

    The pauses are jittered, so that forks which collided once do not collide again. A wait that drags on calls
    `tell` now and then, with the seconds that it has lasted.
    """
    start = time.monotonic()
    deadline, next_word = start + seconds, start + _FIRST_WORD_SECONDS
    pause = first_pause
    count = 0
    while True:
        yield count
        now = time.monotonic()
        if (left := deadline - now) <= 0:
            return
        if now >= next_word:
            tell(round(now - start))
            next_word = now + _NEXT_WORD_SECONDS
        time.sleep(min(left, pause * random.uniform(0.7, 1.3)))
        pause = min(pause * 1.6, longest_pause)
        count += 1


def pause_after(started: float) -> float:
    """For how many seconds a failure to connect, which has just ended, stands for further tries.

    A quick refusal is cheap to ask for again. A timeout is not, and would be paid by every batch of forks.
    """
    return min(3 * (time.monotonic() - started), _LONGEST_SETBACK_SECONDS)
