"""Where a Windows guest's agent works. Its file commands see nothing but the guest's own disk."""

import errno
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from ..guests.execution import Execution


@dataclass(frozen=True)
class WindowsWorkspace:
    disk: Path
    start: Callable[[Sequence[str], bytes], Execution]

    def read(self, path: str) -> bytes:
        return self._on_disk(path).read_bytes()

    def write(self, path: str, data: bytes, *, append: bool) -> None:
        with self._on_disk(path).open("ab" if append else "wb") as file:
            file.write(data)

    def _on_disk(self, path: str) -> Path:
        if (named := PureWindowsPath(path)).drive.upper() == "C:":
            path = str(self.disk.joinpath(*named.parts[1:]))
        if not Path(path).resolve().is_relative_to(self.disk):
            raise OSError(errno.ENOENT, "The system cannot find the path specified.")
        return Path(path)
