"""What is asked of a guest, what comes back, and what differs between its systems."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

# Proxmox's limits: input-data takes 65536 characters, and file-write 61440 of base64.
INPUT_LIMIT = 65536
PART_SIZE = 61440 // 4 * 3
# Proxmox waits 5 s for the agent, and the cost of reading an answer grows with the square of its size. Windows sends
# a block in base64, which makes it 512 KiB.
BLOCK_SIZE = 384 << 10


@dataclass(frozen=True)
class Call:
    """The agent logs `argv` in the guest, so whatever may be secret goes in `stdin`."""

    argv: tuple[str, ...]
    stdin: bytes = field(default=b"", repr=False)

    @property
    def fits(self) -> bool:
        # Proxmox takes input-data as text, and only ASCII is the same in every encoding.
        return len(self.stdin) <= INPUT_LIMIT and self.stdin.isascii()


@dataclass(frozen=True)
class CommandResult:
    status: int
    stdout: bytes
    stderr: bytes


@dataclass(frozen=True)
class Stage:
    """A private directory in the guest that holds data in numbered parts, since file-write cannot append."""

    directory: str
    size: int

    @property
    def parts(self) -> int:
        return -(-self.size // PART_SIZE)


class Dialect(Protocol):
    def command(self, text: str, data: bytes = b"") -> Call:
        """Run a command line of Ansible's, with `data` as its input."""

    def make_stage(self, size: int) -> Call:
        """Print the path of a new directory, followed by the path separator."""

    def remove_stage(self, stage: Stage) -> Call: ...

    def feed(self, stage: Stage, argv: tuple[str, ...]) -> Call:
        """Remove the stage, and run `argv` with its data as input, but only if all of it was there."""

    def write_file(self, stage: Stage, path: str) -> Call:
        """Move the stage's data to a file."""

    def read_block(self, path: str, number: int) -> Call: ...

    def decode_block(self, stdout: bytes) -> bytes: ...

    def decode_errors(self, stderr: bytes) -> bytes: ...

    def check_started(self, outcome: CommandResult) -> None:
        """Fail if the loader says that it could not run the command."""


def part_name(number: int) -> str:
    return f"{number:08}"
