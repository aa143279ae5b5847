"""Commands and files on the last hop of a route, as a task sees them."""

from __future__ import annotations

import base64
import contextlib
import json
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from .._core.errors import invalid_option
from .client import BrokerClient
from .shared.route import Route
from .shared.wire import BLOCK_SIZE, DATA, END, MESSAGE, PeerGoneError, Wire

# What Linux allows in one argument, here the shell's.
_LONGEST_COMMAND = 128 * 1024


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
        with self._request("upload", path=path, mode=mode) as wire:
            # If the broker has hung up, its last frame says why.
            with contextlib.suppress(PeerGoneError):
                while block := source.read(BLOCK_SIZE):
                    wire.send(DATA, block)
                wire.send(END)
            wire.receive_message()

    def download(self, path: str, target: BinaryIO) -> None:
        with self._request("download", path=path) as wire:
            target.writelines(wire.blocks())

    def _ask(self, operation: str, **arguments: Any) -> Any:
        with self._request(operation, **arguments) as wire:
            return wire.receive_message()

    def _request(self, operation: str, **arguments: Any) -> contextlib.AbstractContextManager[Wire]:
        if not self._announced:
            self._log(f"SSH route: {self.describe()}")
            self._announced = True
        return self._client.request(operation, self._route, **arguments)
