"""Commands and files of any size, over a channel that takes 64 KiB at a time."""

from __future__ import annotations

import contextlib
import io
import itertools
import re
from collections.abc import Iterator
from typing import BinaryIO

from ...module_utils._core.errors import Failure
from .channel import Channel, GuestError
from .model import BLOCK_SIZE, PART_SIZE, Call, CommandResult, Dialect, Stage, part_name

_MISSING = re.compile(r"No such file|Directory nonexistent|NotFoundException")
_DENIED = re.compile(r"Permission denied|not permitted|UnauthorizedAccessException")
# After these, a request to clean up would only wait and fail too.
_GUEST_GONE = ("guest_agent_silent", "vm_not_running", "api_unreachable", "node_offline")
_REPEATS = 2


class AgentSession:
    def __init__(self, channel: Channel, dialect: Dialect) -> None:
        self._channel = channel
        self._dialect = dialect

    def run(self, text: str, data: bytes) -> CommandResult:
        call = self._dialect.command(text, data)
        if call.fits:
            return self._once(call)
        with self._staged(io.BytesIO(call.stdin), len(call.stdin)) as stage:
            return self._once(self._dialect.feed(stage, call.argv))

    def put(self, source: BinaryIO, size: int, path: str) -> None:
        with self._staged(source, size) as stage:
            outcome = self._once(self._dialect.write_file(stage, path))
        self._check(outcome, f"write {path}")

    def fetch(self, path: str, target: BinaryIO) -> None:
        # Not file-read: it ends at 16 MiB, and has no offset before Proxmox VE 9.1.
        for number in itertools.count():
            outcome = self._harmless(self._dialect.read_block(path, number))
            self._check(outcome, f"read {path}")
            if target.write(self._dialect.decode_block(outcome.stdout)) < BLOCK_SIZE:
                return

    @contextlib.contextmanager
    def _staged(self, source: BinaryIO, size: int) -> Iterator[Stage]:
        """The call that uses the stage removes it."""
        made = self._harmless(self._dialect.make_stage(size))
        directory = made.stdout.decode(errors="replace").strip()
        if made.status or not directory:
            raise GuestError(self._channel.vm, f"no temporary directory could be made: {_reason(made)}")
        stage = Stage(directory, size)
        try:
            for number in range(stage.parts):
                self._channel.write(directory + part_name(number), source.read(PART_SIZE))
            yield stage
        except Failure as failure:
            if failure.code not in _GUEST_GONE:
                with contextlib.suppress(Failure):
                    self._once(self._dialect.remove_stage(stage))
            raise

    def _once(self, call: Call) -> CommandResult:
        outcome = self._channel.run(call)
        self._dialect.check_started(outcome)
        return CommandResult(outcome.status, outcome.stdout, self._dialect.decode_errors(outcome.stderr))

    def _harmless(self, call: Call) -> CommandResult:
        """For a step of our own that does no harm when it runs twice."""
        for _repeat in range(_REPEATS):
            try:
                return self._once(call)
            except Failure as failure:
                if failure.code != "guest_command_lost":
                    raise
        return self._once(call)

    def _check(self, outcome: CommandResult, action: str) -> None:
        if not outcome.status:
            return
        reason = _reason(outcome)
        cause = f"The guest agent of {self._channel.vm} cannot {action}: {reason}."
        if _MISSING.search(reason):
            raise Failure("remote_file_missing", cause, fix="Check the path, and that its file system is mounted.")
        if _DENIED.search(reason):
            raise Failure("remote_file_denied", cause, fix="Give the agent's account access to the file.")
        raise Failure(
            "remote_file_failed",
            cause,
            fix="Check that the file system is neither full nor read-only, and that the path is no directory.",
        )


def _reason(outcome: CommandResult) -> str:
    return outcome.stderr.decode(errors="replace").strip().rstrip(".") or f"status {outcome.status}"
