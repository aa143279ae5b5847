"""What a run has learnt and must not forget: one record that its forks and threads take turns at."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

T = TypeVar("T", bound=Any)


class RunRecord(Generic[T]):
    """`shape` is a dataclass of plain data, with a default for each field. Without a directory, only threads share."""

    def __init__(self, shape: type[T], run_directory: Path | None, kind: str, subject: object) -> None:
        self._shape = shape
        self._file = run_directory and run_directory / f"{kind}-{key_of(subject)}"
        self._own = shape()
        self._lock = threading.Lock()

    @contextmanager
    def turn(self) -> Iterator[T]:
        """What the block changes is kept, also if it raises."""
        with self._lock:
            if (file := self._open()) is None:
                yield self._own
                return
            with file:
                fcntl.flock(file, fcntl.LOCK_EX)
                before = file.read()
                record = self._shape(**json.loads(before or "{}"))
                try:
                    yield record
                finally:
                    if (after := json.dumps(asdict(record))) != before:
                        file.seek(0)
                        file.write(after)
                        file.truncate()

    def _open(self) -> IO[str] | None:
        # The directory goes with a broker that was killed.
        with suppress(FileNotFoundError):
            if self._file:
                return os.fdopen(os.open(self._file, os.O_RDWR | os.O_CREAT, 0o600), "r+")
        return None


def key_of(subject: object) -> str:
    return hashlib.sha256(repr(subject).encode()).hexdigest()
