"""Keeping secrets out of what is shown."""

from __future__ import annotations

from collections.abc import Iterable

HIDDEN = "********"


def masked(text: str, secrets: Iterable[object]) -> str:
    """The longest goes first, since one secret may be part of another."""
    for secret in sorted(filter(None, (str(each).strip() for each in secrets if each)), key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text
