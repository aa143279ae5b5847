"""The file that takes a token's secret, which Proxmox shows only once. docs/stored-data.md defines its format.

It is written before the token is made, without a secret, and shares a random serial with the token's comment. So after
an interruption it is known that nobody has that token's secret, and the file of another token is never overwritten.
"""

from __future__ import annotations

import os
import re
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .._core.errors import Failure

_MARK = re.compile(r"drawbridge\.proxmox: v1 serial=([0-9a-f]+)")


@dataclass(frozen=True)
class StoredToken:
    serial: str | None  # None in a file that is not ours
    has_secret: bool


def mark(serial: str) -> str:
    return f"drawbridge.proxmox: v1 serial={serial}"


def serial_in(text: str) -> str | None:
    return match[1] if (match := _MARK.search(text)) else None


def read(file: str) -> StoredToken | None:
    try:
        text = Path(file).read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise _unusable(file, error.strerror) from None
    return StoredToken(serial_in(text), "PROXMOX_TOKEN_SECRET=" in text) if text else None


def check_writable(file: str) -> None:
    if not os.access(Path(file).resolve().parent, os.W_OK | os.X_OK):
        raise _unusable(file, "its directory is missing or not writable")


def write(file: str, serial: str, token: str, secret: str | None) -> None:
    """In one step, and never readable by others."""
    values = {"PROXMOX_TOKEN_ID": token, "PROXMOX_TOKEN_SECRET": secret} if secret else {}
    lines = [f"# {mark(serial)}", *(f"export {name}={shlex.quote(value)}" for name, value in values.items())]
    target = Path(file).resolve()
    try:
        with tempfile.NamedTemporaryFile("w", dir=target.parent, prefix=f".{target.name}.", delete=False) as draft:
            draft.write("\n".join(lines) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(target)
    except OSError as error:
        raise _unusable(file, error.strerror) from None


def _unusable(file: str, reason: str | None) -> Failure:
    return Failure(
        "token_file_unusable",
        f"The token's secret cannot be kept in {file}: {reason}.",
        fix="Set access_token_file to a file in a directory that you may write.",
    )
