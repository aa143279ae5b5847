"""What was found out about a guest, kept for the run's other tasks and forks. It holds no secret."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from ...module_utils._pve.sharing import Sharing
from .._controller.broker import run_directory
from .._controller.changes import changed_at, note_change

# Plain data, with the VM's id as `vmid` where it is known, and `is_pinned` if the agent has vouched for the guest.
Answer: TypeAlias = dict[str, Any]
Recall: TypeAlias = Callable[[object, Callable[[], Answer]], Answer]  # a question, and how to ask it


@dataclass(frozen=True)
class Recollection:
    question: object  # all that the answer depends on. Only a digest of it is stored

    def recall(self, ask: Callable[[], Answer]) -> Answer:
        """One fork asks while the others wait. A failure is not kept."""
        entry = self._entry(lambda: _timed(ask))
        if entry["asked_at"] <= changed_at(entry["answer"].get("vmid")):
            fresh = _timed(ask)
            # Only another pin replaces one. Whoever has just failed it must not get in while the agent is silent.
            if fresh["answer"].get("is_pinned") or not entry["answer"].get("is_pinned"):
                self._sharing.forget(self._key)
                entry = self._entry(lambda: fresh)
        return dict(entry["answer"])

    def renew(self, ask: Callable[[], Answer]) -> Answer:
        """For an answer that has proved wrong."""
        note_change((self.last() or {}).get("vmid"))
        return self.recall(ask)

    def last(self) -> Answer | None:
        entry = self._entry(lambda: None)
        return entry and dict(entry["answer"])

    def _entry(self, ask: Callable[[], Any]) -> Any:
        return self._sharing.answer(self._key, ask, as_long_as="the run")

    @property
    def _sharing(self) -> Sharing:
        return Sharing(run_directory(), "guests")

    @property
    def _key(self) -> str:
        return json.dumps(self.question, sort_keys=True, default=repr)


def _timed(ask: Callable[[], Answer]) -> dict[str, Any]:
    """A change that comes while the cluster is asked outdates the answer."""
    return {"asked_at": time.monotonic(), "answer": ask()}
