"""What the forks of one run share: answers that every host of a task needs, and turns at a scarce resource."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

_OLDEST_SECONDS = 120


@dataclass(frozen=True)
class Sharing:
    """Without a directory nothing is shared. Only cost may depend on it: another controller does not see it."""

    directory: Path | None = None  # private to the run
    task: str = ""
    cluster: str = ""

    def answer(self, question: str, ask: Callable[[], Any], *, as_long_as: str | None = None) -> Any:
        """What `ask` returned to any fork in this task. Neither a failure nor None is kept.

        An answer lasts for two minutes, or with `as_long_as` until that text is another.
        """
        if self.directory is None:
            return ask()
        file = self._file(question)
        if (known := self._load(file, as_long_as)) is not None:
            return known
        with file.with_suffix(".lock").open("a") as lock:
            if _take(lock):
                known = self._load(file, as_long_as)
                return self._store(file, ask(), as_long_as) if known is None else known
            fcntl.flock(lock, fcntl.LOCK_SH)
        # If that fork failed, the rest ask side by side. In a queue, each would sit out a timeout of its own.
        known = self._load(file, as_long_as)
        return ask() if known is None else known

    def forget(self, question: str) -> None:
        if self.directory:
            self._file(question).unlink(missing_ok=True)

    @contextmanager
    def turn(self, resource: str, at_once: int) -> Iterator[None]:
        with ExitStack() as stack:
            if self.directory:
                seats = [stack.enter_context(self._file(f"{resource} {seat}").open("a")) for seat in range(at_once)]
                if not any(map(_take, seats)):
                    fcntl.flock(random.choice(seats), fcntl.LOCK_EX)
            yield

    @contextmanager
    def reservation(self, thing: str) -> Iterator[bool]:
        """Whether it is ours for now, which it is unless another fork holds it."""
        with ExitStack() as stack:
            yield self.directory is None or _take(stack.enter_context(self._file(f"reserved {thing}").open("a")))

    def _file(self, name: str) -> Path:
        return Path(str(self.directory), "drawbridge-" + hashlib.sha256(f"{self.cluster} {name}".encode()).hexdigest())

    def _load(self, file: Path, as_long_as: str | None) -> Any:
        with suppress(FileNotFoundError):
            scope, asked_at, answer = json.loads(file.read_bytes())
            if scope == [self.task, as_long_as] and (as_long_as or time.monotonic() - asked_at < _OLDEST_SECONDS):
                return answer
        return None

    def _store(self, file: Path, answer: Any, as_long_as: str | None) -> Any:
        draft = file.with_suffix(f".{os.getpid()}")
        with suppress(OSError):
            draft.write_text(json.dumps([[self.task, as_long_as], time.monotonic(), answer]))
            draft.replace(file)
        return answer


def _take(lock: IO[str]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
