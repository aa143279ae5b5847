"""The run's count of rejected passwords, shared by every fork, which keeps retry loops from locking an account."""

from __future__ import annotations

import fcntl
import hashlib
import json
import math
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from ....module_utils._core.errors import Failure
from ..._controller.broker import run_directory
from .endpoint import split_user
from .history import LoginHistory

# The files whose lock this process holds. A join can log in again while it holds the lock of the same account.
_LOCKED: set[Path] = set()


class HeldBack(Failure):
    """The earlier rejection, in place of another try. `seconds` is infinite when there will be none."""

    def __init__(self, history: LoginHistory, host: str, seconds: float) -> None:
        self.seconds = seconds
        self.rejected_here = host in history.rejected_by
        hosts = " and ".join(dict.fromkeys(history.streak or [host]))
        until = "in this run" if math.isinf(seconds) else f"for {math.ceil(seconds)} seconds"
        earlier = Failure.from_result(history.failure)
        cause = f"{earlier.cause} After its rejection at {hosts}, the password is not sent again {until}."
        super().__init__(earlier.code, cause, fix=earlier.fix)


@dataclass(frozen=True)
class Attempt:
    """Takes the answer to one try. A try that gets no answer on the password is not counted."""

    _file: Path
    _password_id: str
    _host: str
    has_worked: bool  # whether any host has accepted this password in this run

    def accepted(self) -> None:
        with _locked(self._file), _edited(self._file) as histories:
            for password_id, history in histories.items():
                if password_id != self._password_id:
                    history.end_pause()
            histories[self._password_id].accepted(self._host)

    def rejected(self, failure: Failure) -> None:
        with _locked(self._file), _edited(self._file) as histories:
            histories[self._password_id].rejected(self._host, time.monotonic(), failure.as_result())


def domain_account(domain: str, user: str) -> str:
    """One name for every spelling of a user of the domain with this DNS name."""
    return f"{split_user(user)[1]}@{domain}".casefold()


def has_accepted(account: str, password: str, host: str) -> bool:
    file = _file(account)
    with _locked(file):
        return host in _read(file)[_password_id(password, file)].accepted_by


def has_rejected(account: str, password: str, host: str) -> bool:
    """Whether that was the host's last word on the password."""
    file = _file(account)
    with _locked(file):
        return host in _read(file)[_password_id(password, file)].rejected_by


@contextmanager
def attempt(
    account: str, password: str, host: str, *, limit: int = 2, pause: float = 0, may_be_starting: bool = False
) -> Iterator[Attempt]:
    """Allow one try, or raise HeldBack.

    Forks take turns until the password has been accepted, and whenever a host `may_be_starting`, as after a restart.
    """
    file = _file(account)
    password_id = _password_id(password, file)
    with ExitStack() as turn:
        turn.enter_context(_locked(file))
        history = _read(file)[password_id]
        if seconds := history.seconds_to_wait(
            host, time.monotonic(), limit=limit, pause=pause, restarted=may_be_starting
        ):
            raise HeldBack(history, host, seconds)
        if history.is_proven(host) and not may_be_starting:
            turn.close()
        yield Attempt(file, password_id, host, bool(history.accepted_by))


def _file(account: str) -> Path:
    return run_directory() / f"drawbridge-logins-1-{hashlib.sha256(account.encode()).hexdigest()[:32]}"


def _password_id(password: str, file: Path) -> str:
    return hashlib.pbkdf2_hmac("sha256", password.encode(errors="surrogatepass"), bytes(file), 10_000).hex()


@contextmanager
def _locked(file: Path) -> Iterator[None]:
    if file in _LOCKED:
        yield
        return
    with file.open("a", encoding="utf-8") as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        _LOCKED.add(file)
        try:
            yield
        finally:
            _LOCKED.discard(file)


def _read(file: Path) -> defaultdict[str, LoginHistory]:
    stored = json.loads(file.read_text(encoding="utf-8") or "{}")
    return defaultdict(LoginHistory, {password_id: LoginHistory(**fields) for password_id, fields in stored.items()})


@contextmanager
def _edited(file: Path) -> Iterator[defaultdict[str, LoginHistory]]:
    histories = _read(file)
    yield histories
    file.write_text(json.dumps({key: asdict(history) for key, history in histories.items()}), encoding="utf-8")
