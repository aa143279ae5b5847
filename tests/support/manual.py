"""A page of the manual as a transcript: the files that it shows, its commands, and what it says they print."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
_PART = re.compile(r"^<!-- lab: (?P<hidden>.*?) -->|^```(?P<kind>\w+)\n(?P<block>.*?)^```", re.DOTALL | re.MULTILINE)
_FILE_NAME = re.compile(r"# ([\w~][\w./-]*\.\w+)(,.*)?\n")
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
# What differs from run to run: digests, MACs, leases, ids, nodes picked by load, dates and durations.
_VOLATILE = re.compile(
    r"\b[0-9a-f]{8,}\b|\b(\w\w:){5}\w\w\b|10\.20\.30\.\d+|\b1\d\d\b(?!\.\d)|\bpve\d\b"
    r"|\b\d{4}-?\d\d-?\d\d[\w:+-]*|\b\d+ ?s\b"
)


@dataclass(frozen=True)
class File:
    path: str
    text: str


@dataclass(frozen=True)
class Command:
    text: str
    shown: str = ""


def transcript(page: str) -> list[File | Command]:
    """Files after the last command are only illustrations."""
    parts = list(_parts(page))
    while parts and isinstance(parts[-1], File):
        parts.pop()
    return parts


def _parts(page: str) -> Iterator[File | Command]:
    for part in _PART.finditer(page):
        if part["hidden"]:
            yield Command(part["hidden"])
        elif part["kind"] == "console":
            _before, *pieces = _COMMAND.split(part["block"])
            yield from map(Command, pieces[::2], pieces[1::2])
        elif name := _FILE_NAME.match(part["block"]):
            yield File(name[1], part["block"])


def first_line_missing(shown: str, printed: str) -> str | None:
    """The page may leave lines out, and parts of a line as `...`. What it has must be there, in that order."""
    lines = iter(map(_steady, printed.splitlines()))
    for line in shown.splitlines():
        if line.strip(" ."):
            pattern = ".*".join(re.escape(piece.strip()) for piece in _steady(line).split("..."))
            if not any(re.fullmatch(pattern, each) for each in lines):
                return line
    return None


def _steady(line: str) -> str:
    return " ".join(_VOLATILE.sub("_", line).rstrip("* ").split())
