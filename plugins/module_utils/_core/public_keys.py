"""The text of public keys and certificates, as Ansible's lookups hand it over from a file."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .errors import invalid_option

# Ansible keeps each byte that is not UTF-8 as a surrogate.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def key_lines(option: str, entries: Iterable[str]) -> list[str]:
    """Without blank lines and comments. Files that were joined can each have a byte order mark."""
    lines = [line.lstrip("\ufeff").strip() for entry in entries for line in entry.splitlines()]
    kept = [line for line in lines if line and not line.startswith("#")]
    if any(map(_NOT_TEXT.search, kept)):
        raise invalid_option(
            f"{option} is not UTF-8 text. Its file was saved in another encoding, such as UTF-16.",
            fix="Save the file as UTF-8. In Windows PowerShell, > and Out-File write UTF-16.",
        )
    return kept
