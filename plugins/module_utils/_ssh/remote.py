"""Commands and files on the last hop of a route, as a task sees them."""

from __future__ import annotations

import base64
import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, BinaryIO, TypeVar

from .._core.errors import Failure, invalid_option
from .client import BrokerClient
from .piped import NoShellError, PipedFile
from .shared.route import Route
from .shared.wire import BLOCK_SIZE, DATA, END, MESSAGE, PeerGoneError, Wire

T = TypeVar("T")

# What Linux allows in one argument, here the shell's.
_LONGEST_COMMAND = 128 * 1024
_ABOUT_THE_FILE = ("remote_file_denied", "remote_file_missing", "remote_file_failed")


@dataclass(frozen=True)
class RemoteFile:
    content: bytes = field(repr=False)
    mode: int


class Command:
    """A running command, whose output collects in `stdout` and `stderr`."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self.stdout = bytearray()
        self.stderr = bytearray()
        self.status: int | None = None

    def send(self, data: bytes) -> None:
        # If the broker has hung up, its last frame says why.
        with contextlib.suppress(PeerGoneError):
            for start in range(0, len(data), BLOCK_SIZE):
                self._wire.send(DATA, data[start : start + BLOCK_SIZE])

    def read(self, seconds: float | None = None) -> bool:
        """Take in the next output or the exit status. Return False if there was neither in time."""
        if seconds is not None and not self._wire.has_frame_within(seconds):
            return False
        kind, data = self._wire.receive()
        if kind == MESSAGE:
            self.status = json.loads(data)
        else:
            (self.stdout if kind == DATA else self.stderr).extend(data)
        return True

    def finish(self, stdin: bytes = b"") -> tuple[int, bytes, bytes]:
        # In a thread, since a command may wait for its output to be read before it takes more input.
        threading.Thread(target=self._send_last, args=(stdin,), daemon=True).start()
        while self.status is None:
            self.read()
        return self.status, bytes(self.stdout), bytes(self.stderr)

    def output(self) -> Iterator[bytes]:
        """End the input, and yield the output without keeping it."""
        self._send_last(b"")
        while self.status is None:
            self.read()
            yield bytes(self.stdout)
            self.stdout.clear()

    def _send_last(self, data: bytes) -> None:
        self.send(data)
        with contextlib.suppress(PeerGoneError):
            self._wire.send(END)


class Remote:
    """Logs in on first use. Every method raises Failure."""

    def __init__(self, client: BrokerClient, route: Route, log: Callable[[str], None]) -> None:
        self._client = client
        self._route = route
        self._log = log
        self._announced = False
        self._description: str | None = None

    def describe(self) -> str:
        """Return the route as text, without logging in."""
        self._description = self._description or str(self._client.ask("describe", self._route))
        return self._description

    def connect(self) -> None:
        self._ask("connect")

    def resolve(self) -> tuple[str, list[str]]:
        """Return the HostName, and the user, port and key files, that the SSH config gives. It doesn't log in."""
        host, login = self._client.ask("resolve", self._route)
        return host, login

    def host_name(self, expected: str) -> str | None:
        """Return the machine's short name in lower case, or None if the account cannot learn it."""
        return self._ask("identify", name=expected) or None

    def reset(self) -> None:
        """Forget the login to the last hop, or its refusal."""
        self._client.ask("reset", self._route)

    def run(self, command: str, stdin: bytes = b"") -> tuple[int, bytes, bytes]:
        with self.start(command) as running:
            return running.finish(stdin)

    @contextlib.contextmanager
    def start(self, command: str, *, terminal: bool = False) -> Iterator[Command]:
        # sshd answers either by ending the connection that every task shares.
        if "\0" in command or len(command.encode(errors="surrogateescape")) >= _LONGEST_COMMAND:
            raise invalid_option(
                "The command holds a NUL character or is longer than 128 KiB.",
                fix="Put the data in a file, or send it on standard input.",
            )
        with self._request("run", command=command, terminal=terminal) as wire:
            wire.receive_message()
            yield Command(wire)

    def read_files(self, paths: Iterable[str]) -> dict[str, RemoteFile | None]:
        found = self._ask("read", paths=list(paths))
        return {path: file and RemoteFile(base64.b64decode(file[0]), file[1]) for path, file in found.items()}

    def list_files(self, directory: str) -> list[str]:
        return list(self._ask("list", path=directory))

    def write_files(self, files: Mapping[str, bytes], mode: int) -> None:
        """Replace each file atomically, creating its directory if only that is missing."""
        self._ask("write", files={path: base64.b64encode(data).decode() for path, data in files.items()}, mode=mode)

    def remove_files(self, paths: Iterable[str]) -> None:
        self._ask("remove", paths=list(paths))

    def check_writable(self, directory: str) -> None:
        self._ask("probe", path=directory)

    def check_room(self, directory: str, size: int) -> None:
        self._ask("fits", directory=directory, size=size)

    def upload(self, source: BinaryIO, path: str, mode: int) -> None:
        ways = partial(self._put, source, path, mode), partial(self._put_piped, source, mode)
        self.starting_over(partial(self._transfer, path, *ways))

    def download(self, path: str, target: BinaryIO) -> None:
        ways = partial(self._get, path, target), partial(self._get_piped, target)
        self.starting_over(partial(self._transfer, path, *ways))

    def starting_over(self, work: Callable[[], T]) -> T:
        """Do work that is safe to repeat, once more if another bastion has taken the place of its own."""
        started = time.monotonic()
        try:
            return work()
        except Failure as failure:
            if failure.code != "ssh_connection_lost" or not self._client.detoured(self._route, started):
                raise
        return work()

    def _transfer(self, path: str, by_sftp: Callable[[], None], piped: Callable[[PipedFile], None]) -> None:
        """Any refusal may be SFTP's own: it can be read-only, or shut in a directory that commands are not."""
        try:
            by_sftp()
        except Failure as failure:
            if failure.code not in ("sftp_unavailable", *_ABOUT_THE_FILE):
                raise
            self._pipe_instead(path, piped, failure)

    def _pipe_instead(self, path: str, piped: Callable[[PipedFile], None], refusal: Failure) -> None:
        self._log(f"{refusal.cause} Trying dd.")
        try:
            piped(PipedFile.at(path, self._ask("name")))
        except NoShellError as error:
            cause = f"{refusal.cause} Nor can a command move the file: {error}."
            raise Failure.from_result({**refusal.as_result(), "cause": cause}) from None
        except Failure as failure:
            raise refusal if failure.code == "ssh_session_refused" else failure from None
        self._ask("avoid_sftp")

    def _put(self, source: BinaryIO, path: str, mode: int) -> None:
        source.seek(0)
        with self._request("upload", path=path, mode=mode) as wire:
            # If the broker has hung up, its last frame says why.
            with contextlib.suppress(PeerGoneError):
                while block := source.read(BLOCK_SIZE):
                    wire.send(DATA, block)
                wire.send(END)
            wire.receive_message()

    def _get(self, path: str, target: BinaryIO) -> None:
        target.seek(0)
        target.truncate()
        with self._request("download", path=path) as wire:
            target.writelines(wire.blocks())

    def _put_piped(self, source: BinaryIO, mode: int, file: PipedFile) -> None:
        source.seek(0)
        with self.start(file.writing(mode)) as command:
            while block := source.read(BLOCK_SIZE):
                command.send(block)
            file.confirm(command.output(), source.tell())

    def _get_piped(self, target: BinaryIO, file: PipedFile) -> None:
        target.seek(0)
        target.truncate()
        with self.start(file.reading()) as command:
            file.receive(command.output(), target.write)

    def _ask(self, operation: str, **arguments: Any) -> Any:
        with self._request(operation, **arguments) as wire:
            return wire.receive_message()

    def _request(self, operation: str, **arguments: Any) -> contextlib.AbstractContextManager[Wire]:
        if not self._announced:
            self._log(f"SSH route: {self.describe()}")
            self._announced = True
        return self._client.request(operation, self._route, **arguments)
