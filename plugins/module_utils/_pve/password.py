"""Trades a password for a ticket once per run. A few rejections lock a domain account, so they are counted."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

from .._core.errors import Failure
from .._core.settings import ApiLogin
from .._ssh.gateway import Gateway
from .records import RunRecord, key_of
from .refusals import Detoured, ProxyFailure

Ticket: TypeAlias = dict[str, Any]

_TRIES = 2
# A ticket lasts two hours.
_TICKET_SECONDS = 3600
_VALID_SECONDS = 7000


@dataclass
class _Record:
    rejected: int = 0
    unanswered: int = 0  # since the last success. Each may have been a rejection
    failure: dict[str, str] = field(default_factory=dict)  # of the last try that counted
    tickets: dict[str, Ticket] = field(default_factory=dict)  # by site
    setbacks: dict[str, tuple[float, dict[str, str]]] = field(default_factory=dict)  # by site, with the time


class Password:
    """One password of one user, at whichever address: nodes, and clusters in one domain, share the account."""

    def __init__(self, login: ApiLogin, gateway: Gateway) -> None:
        # No directory is behind these, so a cluster with other bastions or another CA has an account of its own.
        is_local = login.user == "root@pam" or str(login.user).endswith("@pve")
        cluster = (gateway.site, login.verify) if is_local else None
        self._record = RunRecord(_Record, gateway.run_directory(), "login", (login.user, login.secret, cluster))

    def ticket(self, site: object, log_in: Callable[[Ticket | None], Ticket], refused: Ticket | None = None) -> Ticket:
        """The run's ticket for `site`, unless it is old or `refused`. Only one login is under way at a time.

        `log_in` is given the old one, if that is still valid.
        """
        key, asked_at = key_of(site), time.monotonic()
        with self._record.turn() as record:
            if refused and record.tickets.get(key) == refused:
                del record.tickets[key]
            if (known := record.tickets.get(key)) and is_fresh(known):
                return known
            failed_at, setback = record.setbacks.get(key, (0, {}))
            if failed_at > asked_at:
                # In a queue, each fork would sit out a timeout of its own.
                raise Failure.from_result(setback)
            if record.rejected + record.unanswered >= _TRIES:
                raise _used_up(record.failure)
            old = known if known and time.monotonic() - known["issued"] < _VALID_SECONDS else None
            record.tickets[key] = {**_try(record, key, partial(log_in, old)), "issued": time.monotonic()}
            return record.tickets[key]


def _try(record: _Record, key: str, log_in: Callable[[], Ticket]) -> Ticket:
    try:
        ticket = log_in()
    except Failure as failure:
        if isinstance(failure, ProxyFailure) and not failure.timed_out:
            raise
        if not isinstance(failure, Detoured):
            record.setbacks[key] = (time.monotonic(), failure.as_result())
        if failure.code in ("api_auth_failed", "api_answer_lost"):
            record.rejected += failure.code == "api_auth_failed"
            record.unanswered += failure.code == "api_answer_lost"
            record.failure = failure.as_result()
        raise
    record.unanswered = 0
    return ticket


def _used_up(last: dict[str, str]) -> Failure:
    cause = f"{last['cause']} The password was tried twice in this run, and is not sent again."
    return Failure(last["code"], cause, fix=last["fix"])


def is_fresh(ticket: Ticket) -> bool:
    return bool(time.monotonic() - ticket["issued"] < _TICKET_SECONDS)
