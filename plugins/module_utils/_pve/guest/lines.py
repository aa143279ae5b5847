"""The versioned lines that the collection leaves in descriptions. docs/stored-data.md defines each."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

from ..._core.errors import Failure


def readable(line: re.Pattern[str], description: str, newest: int, *, of: object, kind: str) -> Iterator[str]:
    """The text of each such line. `line` captures the version and the text, and a later version is refused."""
    for version, text in line.findall(description):
        if int(version) > newest:
            raise Failure(
                "mark_too_new",
                f"{of} carries {kind} of version {version}, which this release cannot read.",
                fix="Upgrade drawbridge.proxmox.",
            )
        yield text


def join_fields(fields: dict[str, object]) -> str:
    """Some values come from a guest, and must not add a field or a line."""
    return " ".join(f"{name}={quote(str(value), safe='')}" for name, value in fields.items() if value)


def split_fields(text: str) -> dict[str, str]:
    return {name: unquote(value) for name, value in re.findall(r"(\w+)=(\S+)", text)}
