"""Moves a file through dd on the host, where SFTP does not get it there.

The login shell may be csh or fish, so the command has no character that one of them reads inside single quotes.
Its start-up files may print, so the answer stands between marks.
"""

from __future__ import annotations

import secrets
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from .._core.errors import Failure
from .shared.file_errors import file_failure

_START = (
    'LC_ALL=C; export LC_ALL; m=$(printf "{mark}"); p=$(printf "{path}/"); p=${{p%/}}; exec 3>&1; printf %s "$m"; '
    '{work}; printf "%s%s %s%s" "$m" "$?" "$said" "$m"'
)
_READ = 'said=$(dd if="$p" bs=65536 2>&1 >&3)'
# Like SFTP, it leaves the mode of a file that exists.
_WRITE = (
    'umask 077; mode={mode:o}; test -e "$p" && mode=; said=$(exec 2>&1; said=$(dd of="$p" bs=65536 2>&1) || '
    '{{ s=$?; printf %s "$said"; exit $s; }}; test -z "$mode" || chmod $mode "$p"; wc -c <"$p")'
)
_CODES = {"Permission denied": "denied", "No such file or directory": "missing", "Not a directory": "missing"}
_NOT_FOUND = "127"


class NoShellError(Exception):
    """The account did not run the command."""


@dataclass(frozen=True)
class PipedFile:
    path: str
    host: str
    mark: bytes

    @staticmethod
    def at(path: str, host: str) -> PipedFile:
        return PipedFile(path, host, secrets.token_hex(16).encode())

    def reading(self) -> str:
        return self._command(_READ)

    def writing(self, mode: int) -> str:
        return self._command(_WRITE.format(mode=mode & ~0o022))

    def receive(self, output: Iterable[bytes], deliver: Callable[[bytes], object]) -> None:
        self._verdict("read", output, deliver)

    def confirm(self, output: Iterable[bytes], size: int) -> None:
        """dd takes any end of its input for the end of the file, and a start-up file may have read some."""
        arrived = self._verdict("write", output, lambda _nothing: None).split()[-1:]
        if arrived != [str(size)]:
            raise Failure(
                "remote_file_failed",
                f"Cannot write {self.path} on {self.host} with dd: {''.join(arrived)} of {size} bytes arrived.",
                fix="Check that the user's shell reads no input when it starts without a terminal.",
            )

    def _command(self, work: str) -> str:
        path = self.path if self.path.startswith("/") else f"./{self.path}"
        script = _START.format(mark=_octal(self.mark), path=_octal(path.encode(errors="surrogateescape")), work=work)
        return f"/bin/sh -c '{script}'"

    def _verdict(self, verb: str, output: Iterable[bytes], deliver: Callable[[bytes], object]) -> str:
        last, trailer = 0, b""
        for last, data in _sections(output, self.mark):
            if last == 1:
                deliver(data)
            elif last == 2:
                trailer += data
        if last == 0:
            raise NoShellError("the account runs no commands")
        status, _space, said = trailer.decode(errors="replace").partition(" ")
        if last < 3:
            raise file_failure("failed", f"Cannot {verb} {self.path} on {self.host} with dd: it was ended.")
        if status == _NOT_FOUND:
            raise NoShellError("it has no dd")
        if status != "0":
            errors = [line.rpartition(": ")[2] for line in said.splitlines() if ": " in line]
            reason = errors[-1] if errors else f"status {status}"
            cause = f"Cannot {verb} {self.path} on {self.host} with dd: {reason}."
            raise file_failure(_CODES.get(reason, "failed"), cause)
        return said


def _sections(output: Iterable[bytes], mark: bytes) -> Iterator[tuple[int, bytes]]:
    """Pieces of the output, each with the number of marks before it."""
    section, held = 0, b""
    for block in output:
        *ended, held = (held + block).split(mark)
        for piece in ended:
            yield section, piece
            section += 1
        # The end may be the start of a mark.
        yield section, held[: -len(mark)]
        held = held[-len(mark) :]
    yield section, held


def _octal(text: bytes) -> str:
    return "".join(f"\\{byte:03o}" for byte in text)
