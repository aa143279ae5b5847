"""The lines in which a task's log says how far a copy has come."""

import time

_PERCENTS = range(0, 100, 5)
_UNITS = ("B", "KiB", "MiB", "GiB", "TiB")


def of_a_disk(slot: str, size: int, *, running: bool) -> list[str]:
    """qemu-img copies a stopped VM's, and a mirror job a running one's."""
    lines = [f"transferred {_size(size * done / 100)} of {_size(size)} ({done:.2f}%)" for done in _PERCENTS]
    return [f"drive-{slot}: {line} in {second}s" for second, line in enumerate(lines)] if running else lines


def of_memory(size: int) -> list[str]:
    stamp = time.strftime("%Y-%m-%d %H:%M:%S")
    return [
        f"{stamp} migration active, transferred {_size(size * done / 100)} of {_size(size)} VM-state, 112.0 MiB/s"
        for done in _PERCENTS
    ]


def of_a_download() -> list[str]:
    """wget --progress=dot:giga, as for a file of 640 MiB: a line is 32 MiB."""
    return [f"{row << 15:6}K{' ........' * 4}{done + 5:3}% 81.2M 9s" for row, done in enumerate(_PERCENTS)]


def _size(size: float) -> str:
    power = max(0, int(size).bit_length() - 1) // 10
    return f"{size / 1024**power:.1f} {_UNITS[power]}"
