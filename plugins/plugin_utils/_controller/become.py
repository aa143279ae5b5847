"""Answers a become plugin's password prompt, before a command gets its own input."""

from __future__ import annotations

import time
from typing import Any

from ...module_utils._core.errors import Failure
from ...module_utils._ssh.remote import Command


def escalate(command: Command, become: Any, seconds: float) -> None:
    """Return once the command runs as the other user, or has exited. The dialogue is dropped from its output."""
    deadline = time.monotonic() + seconds
    marker = become.success.encode()
    answered = False
    while not _drop_through_line(command.stdout, marker):
        outputs = [bytes(command.stdout), bytes(command.stderr)]
        prompted = become.expect_prompt() and any(become.check_password_prompt(output) for output in outputs)
        if answered and (prompted or any(become.check_incorrect_password(output) for output in outputs)):
            raise _failed(become, "did not accept the password")
        password = become.get_option("become_pass") if prompted else None
        if (prompted and not password) or any(become.check_missing_password(output) for output in outputs):
            raise _failed(become, "needs a password")
        if command.status is not None:
            return
        if prompted:
            command.stdout.clear()
            command.stderr.clear()
            command.send(f"{password}\n".encode(errors="surrogateescape"))
            answered = True
        if not command.read(deadline - time.monotonic()):
            raise _failed(become, f"neither ran the command nor showed the expected prompt in {seconds} s")


def _drop_through_line(output: bytearray, marker: bytes) -> bool:
    # The marker must end its line: an error message may quote the whole command.
    position = 0
    for line in bytes(output).split(b"\n")[:-1]:
        position += len(line) + 1
        if line.rstrip().endswith(marker):
            del output[:position]
            return True
    return False


def _failed(become: Any, what: str) -> Failure:
    return Failure(
        "become_failed",
        f"{become.name} {what}, so the task cannot run as {become.get_option('become_user') or 'root'}.",
        fix="Set ansible_become_password to the right password, or pass --ask-become-pass.",
    )
