"""Trades a password for a ticket once per run. A few rejections lock a domain account, so they are counted."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from .._core.errors import Failure
from .._core.settings import ApiLogin
from .refusals import ProxyFailure

Ticket: TypeAlias = dict[str, Any]

_TRIES = 2
# A ticket lasts two hours.
_TICKET_SECONDS = 3600


@dataclass
class _Record:
    rejected: int = 0
    unanswered: int = 0  # since the last success. Each may have been a rejection
    failure: dict[str, str] = field(default_factory=dict)  # of the last try that counted
    tickets: dict[str, Ticket] = field(default_factory=dict)  # by site
    setbacks: dict[str, tuple[float, dict[str, str]]] = field(default_factory=dict)  # by site, with the time


class Password:
    """One password of one user, at whichever address: nodes, and clusters in one domain, share the account."""

    def __init__(self, login: ApiLogin, run_directory: Path | None) -> None:
        name = hashlib.sha256(json.dumps([login.user, login.secret]).encode()).hexdigest()
        self._file = run_directory and run_directory / f"login-{name}"
        self._record = _Record()
        self._lock = threading.Lock()

    def ticket(self, site: object, log_in: Callable[[], Ticket], refused: Ticket | None = None) -> Ticket:
        """The run's ticket for `site`, unless it is old or `refused`. Only one login is under way at a time."""
        key, asked_at = hashlib.sha256(repr(site).encode()).hexdigest(), time.monotonic()
        with self._turn():
            record = self._record
            if (known := record.tickets.get(key)) and known != refused and is_fresh(known):
                return known
            record.tickets.pop(key, None)
            failed_at, setback = record.setbacks.get(key, (0, {}))
            if failed_at > asked_at:
                # In a queue, each fork would sit out a timeout of its own.
                raise Failure.from_result(setback)
            if record.rejected + record.unanswered >= _TRIES:
                raise self._used_up()
            record.tickets[key] = {**self._try(key, log_in), "issued": time.monotonic()}
            return record.tickets[key]

    def _try(self, key: str, log_in: Callable[[], Ticket]) -> Ticket:
        record = self._record
        try:
            ticket = log_in()
        except Failure as failure:
            if isinstance(failure, ProxyFailure) and not failure.timed_out:
                raise
            record.setbacks[key] = (time.monotonic(), failure.as_result())
            if failure.code in ("api_auth_failed", "api_answer_lost"):
                record.rejected += failure.code == "api_auth_failed"
                record.unanswered += failure.code == "api_answer_lost"
                record.failure = failure.as_result()
            raise
        record.unanswered = 0
        return ticket

    def _used_up(self) -> Failure:
        last = self._record.failure
        cause = f"{last['cause']} The password was tried twice in this run, and is not sent again."
        return Failure(last["code"], cause, fix=last["fix"])

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if self._file is None:
                yield
                return
            with os.fdopen(os.open(self._file, os.O_RDWR | os.O_CREAT, 0o600), "r+") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                self._record = _Record(**json.loads(file.read() or "{}"))
                try:
                    yield
                finally:
                    file.seek(0)
                    file.write(json.dumps(asdict(self._record)))
                    file.truncate()


def is_fresh(ticket: Ticket) -> bool:
    return bool(time.monotonic() - ticket["issued"] < _TICKET_SECONDS)
