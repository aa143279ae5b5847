"""When this run last changed a VM, so that what a connection has found out about its guest does not outlast that."""

from __future__ import annotations

import os
import time
from pathlib import Path

from .broker import run_directory

_ANY, _UNKNOWN = "any", "unknown"


def note_change(vmid: int | None) -> None:
    """None counts for every VM."""
    for name in (vmid or _UNKNOWN, _ANY):
        draft = _file(name).with_suffix(f".{os.getpid()}")
        draft.write_text(str(time.monotonic()))
        draft.replace(_file(name))


def changed_at(vmid: int | None = None) -> float:
    """On the monotonic clock, which a machine's processes share. Without `vmid`, for any VM."""
    return max(map(_read, (vmid, _UNKNOWN) if vmid else (_ANY,)))


def since_the_last_change() -> str:
    """The scope within which connections may share a listing."""
    return f"connections since {changed_at()}"


def _read(name: object) -> float:
    try:
        return float(_file(name).read_text())
    except FileNotFoundError:
        return 0


def _file(name: object) -> Path:
    return run_directory() / f"drawbridge-changed-{name}"
