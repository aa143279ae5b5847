"""The snapshots of the guests' disks. A disk is a folder, and an object that the guest remembers the rest in."""

import copy
import hashlib
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any


class Shelf:
    def __init__(self, directory: Path, disks: dict[str, Any], folder_of: Callable[[str], Path]) -> None:
        self._directory = directory
        self._disks = disks
        self._folder_of = folder_of
        self._saved: dict[tuple[str, str], Any] = {}

    def save(self, disk_id: str, snapshot: str) -> None:
        if disk_id in self._disks:
            self._saved[disk_id, snapshot] = copy.deepcopy(self._disks[disk_id])
            _copy(self._folder_of(disk_id), self._place(disk_id, snapshot))

    def restore(self, disk_id: str, snapshot: str) -> None:
        """A disk that had never been booted from is as its template's again."""
        self._disks.pop(disk_id, None)
        _copy(self._place(disk_id, snapshot), self._folder_of(disk_id))
        if (disk_id, snapshot) in self._saved:
            self._disks[disk_id] = copy.deepcopy(self._saved[disk_id, snapshot])

    def forget(self, disk_id: str, snapshot: str) -> None:
        self._saved.pop((disk_id, snapshot), None)
        shutil.rmtree(self._place(disk_id, snapshot), ignore_errors=True)

    def _place(self, disk_id: str, snapshot: str) -> Path:
        return self._directory / hashlib.sha256(f"{disk_id}@{snapshot}".encode()).hexdigest()[:12]


def _copy(source: Path, target: Path) -> None:
    """With owners and special files. A running guest may remove a file meanwhile, which is no failure."""
    shutil.rmtree(target, ignore_errors=True)
    if source.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["cp", "--archive", source, target], check=False, capture_output=True)
