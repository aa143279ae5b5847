"""What a task is at and how far it has come, from its id and its log. Pure.

Only figures are taken from a log. Its other lines can quote a URL with a secret in it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

_WORK = {
    "qmclone": "the clone of VM {}",
    "qmcreate": "the creation of VM {}",
    "qmconfig": "the update of VM {}",
    "qmmove": "the disk move of VM {}",
    "qmigrate": "the migration of VM {}",
    "qmshutdown": "the shutdown of VM {}",
    "qmsnapshot": "the snapshot of VM {}",
    "qmrollback": "the rollback of VM {}",
    "qmdestroy": "the removal of VM {}",
    "download": "the download of {}",
}
_SIZE = r"\d+(?:\.\d+)? [KMGTP]?i?B"
_NEXT_DRIVE = re.compile(r"create full clone of drive (\w+) ")
# qemu-img, and with a job's name the mirror of a running VM's disk.
_COPY = re.compile(rf"(?:(?:drive|mirror)-(\w+): )?transferred {_SIZE} of ({_SIZE}) \((\d+)(?:\.\d+)?%\)")
_MEMORY = re.compile(rf"migration active, transferred ({_SIZE}) of ({_SIZE}) VM-state")
# A whole line of wget's, which ends in its speed. Without a Content-Length, it has no percentage.
_WGET = re.compile(r" *(\d+)K [ .,]+(\d+%)? *\d[\d.]*[KMG]")
# dd, for the disks of a stopped VM that migrates. It knows no total.
_STREAM = re.compile(rf"\d+ bytes \({_SIZE}, ({_SIZE})\) copied")


@dataclass(frozen=True)
class Progress:
    drive: str = ""
    figures: str = ""

    def after(self, lines: Iterable[str]) -> Progress:
        state = self
        for line in lines:
            if drive := _NEXT_DRIVE.match(line):
                state = Progress(drive[1])
            elif figures := _figures(line, state.drive):
                state = replace(state, figures=figures)
        return state


def is_progress(line: str) -> bool:
    return bool(_figures(line, ""))


def described(upid: str) -> str:
    _upid, node, _pid, _start, _time, kind, subject, *_user = upid.split(":")
    work = _WORK[kind].format(subject) if kind in _WORK else f"the task {kind} {subject}".strip()
    return f"{work} on {node}"


def _figures(line: str, drive: str) -> str | None:
    if copy := _COPY.search(line):
        return f"{copy[1] or drive} {copy[3]}% of {copy[2]}".strip()
    if memory := _MEMORY.search(line):
        # Pages that change are sent again, so more than all may have been sent.
        return f"memory {min(99, int(100 * _bytes(memory[1]) / max(1, _bytes(memory[2]))))}% of {memory[2]}"
    if wget := _WGET.match(line):
        return wget[2] or f"{int(wget[1]) >> 10} MiB"
    stream = _STREAM.search(line)
    return stream and f"{stream[1]} copied"


def _bytes(size: str) -> float:
    number, unit = size.split()
    return float(number) * (1 << 10 * "BKMGTP".index(unit[0]))
