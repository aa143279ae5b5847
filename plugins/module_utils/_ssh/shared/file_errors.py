"""The failures of a file on a host, whichever way it travelled."""

from __future__ import annotations

from ..._core.errors import Failure


def file_failure(kind: str, cause: str) -> Failure:
    """`kind` is `denied`, `missing` or `failed`."""
    if kind == "denied":
        fix = "Give that user access to the file and its directory, or log in as one who has it."
        return Failure("remote_file_denied", cause, fix=fix)
    if kind == "missing":
        return Failure("remote_file_missing", cause, fix="Check the path, and that its file system is mounted.")
    return Failure(
        "remote_file_failed",
        cause,
        fix="Check that the file system is neither full (df -h) nor read-only, and that the path is no directory.",
    )
