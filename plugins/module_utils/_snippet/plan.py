"""Which snippet files to write or remove."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._core.errors import invalid_option

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}")


@dataclass(frozen=True)
class File:
    content: bytes
    mode: int


@dataclass(frozen=True)
class SnippetChange:
    name: str
    before: File | None
    after: File | None


@dataclass(frozen=True)
class Sync:
    """All the changes on one node, which travel together."""

    node: str
    changes: tuple[SnippetChange, ...]

    @property
    def names(self) -> list[str]:
        return [change.name for change in self.changes]

    @property
    def summary(self) -> str:
        verb = "write" if self.changes[0].after else "remove"
        return f"{verb} {', '.join(self.names)} on {self.node} over SSH"


def check_name(name: str) -> str:
    if _NAME.fullmatch(name):
        return name
    suggestion = re.sub(r"[^A-Za-z0-9_.-]", "_", name.rpartition("/")[2]).lstrip(".-")[:200] or "user-data.yaml"
    problem = "has a directory" if "/" in name else "may hold only letters, digits and _.- and not start with . or -"
    raise invalid_option(f"The snippet name {name!r} {problem}.", fix=f"Use {suggestion}.")


def parse_mode(mode: object) -> int:
    # YAML turns an unquoted 0644 into 420, and an unquoted 644 into a number that sets the sticky bit.
    value = int(mode, 8) if isinstance(mode, str) and re.fullmatch(r"0?[0-7]{3}", mode) else mode
    # An unquoted 400 or 500 would let the group write.
    if not isinstance(value, int) or not 0o400 <= value <= 0o777 or (value is mode and value & 0o022):
        raise invalid_option(f"mode cannot be {mode!r}.", fix="Give quoted octal that the owner can read, as '0644'.")
    return value


def plan_node(node: str, wanted: Mapping[str, File | None], actual: Mapping[str, File | None]) -> list[Sync]:
    changes = tuple(SnippetChange(name, actual[name], file) for name, file in wanted.items() if file != actual[name])
    return [Sync(node, changes)] if changes else []


def diff(steps: Sequence[Sync], *, with_content: bool) -> list[dict[str, Any]]:
    return [
        {
            "before_header": _header(step.node, change.name, change.before),
            "after_header": _header(step.node, change.name, change.after),
            "before": _shown(change.before, change, with_content),
            "after": _shown(change.after, change, with_content),
        }
        for step in steps
        for change in step.changes
    ]


def _header(node: str, name: str, file: File | None) -> str:
    return f"{node}: {name}" if file else f"{node}: no {name}"


def _shown(file: File | None, change: SnippetChange, with_content: bool) -> str:
    """No pattern finds every secret, and a digest would let a short one be guessed."""
    if file is None:
        return ""
    before, after = change.before or file, change.after or file
    mode = f"(mode {file.mode:04o})\n" if before.mode != after.mode else ""
    if with_content:
        return mode + file.content.decode(errors="replace")
    return f"{mode}({'' if file.content == before.content else 'other '}content, {len(file.content)} bytes)\n"
