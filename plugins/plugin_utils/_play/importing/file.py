"""Writes the inventory: whole or not at all, and never over something that is there."""

from __future__ import annotations

import os
import secrets
from pathlib import Path

from ....module_utils._core.errors import Failure, invalid_option


def check_free(file: Path) -> None:
    if os.path.lexists(file):
        raise _exists(file)
    if not (file.parent.is_dir() and os.access(file.parent, os.W_OK | os.X_OK)):
        raise _unwritable(file, "its directory is missing or not writable")


def create(file: Path, text: str) -> None:
    # Ansible passes over hidden files in an inventory directory.
    draft = file.with_name(f".import-{secrets.token_hex(8)}")
    try:
        with draft.open("x", encoding="utf-8") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        _name(draft, file)
    except FileExistsError:
        raise _exists(file) from None
    except OSError as error:
        raise _unwritable(file, error.strerror) from None
    finally:
        draft.unlink(missing_ok=True)


def _name(draft: Path, file: Path) -> None:
    try:
        file.hardlink_to(draft)
    except OSError:
        # Some file systems have no hard links. This too fails if the name is taken.
        file.touch(exist_ok=False)
        draft.replace(file)


def _exists(file: Path) -> Failure:
    return Failure(
        "import_file_exists",
        f"{file} exists, and import never overwrites anything.",
        fix="Give import_file another name, or move that file away.",
    )


def _unwritable(file: Path, reason: str | None) -> Failure:
    cause = f"import_file {file} cannot be written: {reason}."
    return invalid_option(cause, fix="Give a file in a directory that exists and may be written.")
