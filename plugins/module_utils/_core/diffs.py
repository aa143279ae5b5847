"""Says whose a diff is. Ansible prints it above the line that names the host, among those of other hosts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_HEADERS = ("before_header", "after_header")


def headed(diff: Any, name: str | None) -> Any:
    """`diff` is one or a list. `name` goes before what its headers say already."""
    if isinstance(diff, list):
        return [headed(each, name) for each in diff]
    if not (name and diff and isinstance(diff, Mapping)):
        return diff
    return {**diff, **{key: _header(name, diff.get(key)) for key in _HEADERS}}


def _header(name: str, said: str | None) -> str:
    return name if said in (None, name) else f"{name}: {said}"
