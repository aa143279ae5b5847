"""What a task has learnt about the cluster that its listings do not say yet."""

from __future__ import annotations

import time

# By then corosync has noticed, or the node is back.
_UNREACHED_SECONDS = 60


class Doubts:
    def __init__(self) -> None:
        self.count = 0  # whatever was planned before it went up rests on a wrong picture
        self._unreached: dict[str, float] = {}

    def is_unreached(self, node: str) -> bool:
        """A node that has just gone down is listed as online for a while, and for good if only its pveproxy has."""
        return time.monotonic() < self._unreached.get(node, 0)

    def note_unreached(self, node: str) -> None:
        self.count += not self.is_unreached(node)
        self._unreached[node] = time.monotonic() + _UNREACHED_SECONDS

    def note_reached(self, node: str) -> None:
        self._unreached.pop(node, None)

    def note_old_answers(self) -> None:
        """They came from a host that is cut off from the cluster."""
        self.count += 1
