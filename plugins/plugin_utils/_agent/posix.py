"""The dialect of guests with /bin/sh. It needs no Python, so that `raw` can install one."""

from __future__ import annotations

import re
from shlex import quote

from .model import BLOCK_SIZE, Call, CommandResult, Stage

# The first line of input is the command. As a service, the agent has neither HOME nor USER to pass on.
_RUN = (
    'USER=$(id -un); LOGNAME=$USER; [ -n "$HOME" ] || eval "HOME=~$USER"; export HOME USER LOGNAME; cd 2>/dev/null; '
    'IFS= read -r agent_line && eval "$(printf %b "$agent_line")"'
)
# Arguments: the stage, the size of its data, then the command.
_FEED = (
    '(cd "$1" && printf "%s\\n" 0* | xargs cat >all && [ $(wc -c <all) -eq "$2" ]) || '
    '{ rm -rf "$1"; echo "The input could not be put together in $1." >&2; exit 125; }; '
    'exec <"$1/all"; rm -rf "$1"; shift 2; exec "$@"'
)
_FITS_IN_MEMORY = 4 << 20


def command(text: str, data: bytes = b"") -> Call:
    raw = text.encode(errors="surrogateescape")
    line = re.sub(rb"[^ -\[\]-~]", lambda match: b"\\0%03o" % match[0][0], raw)
    return Call(("/bin/sh", "-c", _RUN), line + b"\n" + data)


def make_stage(size: int) -> Call:
    # In memory, a module's arguments stay off the disk, and a full disk can still be repaired.
    first = "/dev/shm" if size <= _FITS_IN_MEMORY else "/var/tmp"
    make = "mktemp -d {}/ansible-agent.XXXXXXXXXX"
    return command(f'made=$({make.format(first)} 2>/dev/null || LC_ALL=C {make.format("/tmp")}) && echo "$made/"')


def remove_stage(stage: Stage) -> Call:
    return command(f"rm -rf {quote(stage.directory)}")


def feed(stage: Stage, argv: tuple[str, ...]) -> Call:
    return Call(("/bin/sh", "-c", _FEED, "sh", stage.directory, str(stage.size), *argv))


def write_file(stage: Stage, path: str) -> Call:
    directory = quote(stage.directory)
    join = f'(cd {directory} && printf "%s\\n" 0* | xargs cat)' if stage.parts else "true"
    return command(
        f"export LC_ALL=C; umask 077; {{ {join}; }} >{quote(path)}; status=$?; rm -rf {directory}; exit $status"
    )


def read_block(path: str, number: int) -> Call:
    # dd only seeks: it would take a short read, as from /proc, for a whole block.
    seek = f"dd bs={BLOCK_SIZE} skip={number} count=0 2>/dev/null && " if number else ""
    return command(f"export LC_ALL=C; exec <{quote(path)}; {seek}head -c {BLOCK_SIZE}")


def decode_block(stdout: bytes) -> bytes:
    return stdout


def decode_errors(stderr: bytes) -> bytes:
    return stderr


def check_started(outcome: CommandResult) -> None:
    """Nothing keeps /bin/sh from running a command."""
