"""A growing file with one JSON value on each line."""

import json
import threading
from pathlib import Path
from typing import Any


class Journal:
    """Calling it gives every entry so far. Each line is parsed once, since tests ask after every step."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._entries: list[Any] = []
        self._offset = 0
        self._lock = threading.Lock()

    def __call__(self) -> list[Any]:
        with self._lock, self._path.open("rb") as file:
            file.seek(self._offset)
            # What follows the last newline is still being written.
            for line in file.read().split(b"\n")[:-1]:
                self._entries.append(json.loads(line))
                self._offset += len(line) + 1
            return self._entries.copy()
