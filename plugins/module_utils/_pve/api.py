"""The Proxmox VE API over proxmoxer, through the bastion. Every error leaves here as a Failure."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from urllib.parse import quote

from .._core.api_hosts import ApiHost
from .._core.errors import Failure
from .._core.settings import ApiLogin
from .._core.waiting import attempts
from .._ssh.gateway import Gateway
from .client import CONNECTIONS, SPARE_CONNECTIONS
from .doubts import Doubts
from .password import Password, Ticket, is_fresh
from .refusals import Detoured, ProxyFailure, Refused, rejected
from .sharing import Sharing
from .switchboard import Switchboard

_READ_RETRY_SECONDS = 3
# A reverse proxy keeps a server that has failed out of use for a while: nginx does for 10 s.
_PROXY_RETRY_SECONDS = 30
# A read that every host is too slow for must not go round them for ever.
_MOST_DETOURS = 3
# A write can wait for a worker or a lock after its connection is gone, and nothing shows of it until then.
_LATE_WRITE_SECONDS = 5


def path(*parts: object) -> str:
    """Join the parts of an API path. proxmoxer quotes nothing, so a `?` in a name would cut the URL short."""
    return "/".join(quote(str(part), safe=":@!") for part in parts)


class Api:
    def __init__(
        self,
        login: ApiLogin,
        gateway: Gateway,
        sharing: Sharing | None = None,
        progress: Callable[[str], None] = lambda _line: None,
        warn: Callable[[str], None] = lambda _line: None,
        doubts: Doubts | None = None,
    ) -> None:
        self.login = login
        self.sharing = sharing or Sharing()
        self.progress = progress
        self.warn = warn
        self.doubts = doubts or Doubts()
        self._gateway = gateway
        self._ticket: Ticket | None = None
        self._board = Switchboard(login, gateway, self.doubts, warn)
        self._tries: Password | None = None
        self._making = threading.Lock()
        self._unopened = threading.Semaphore(SPARE_CONNECTIONS)
        self._spares = threading.Semaphore(0)

    @property
    def host(self) -> ApiHost:
        """The one that is in use."""
        return self._board.host

    @property
    def site(self) -> object:
        return self._board.site

    def waiting_for(self, what: str) -> Callable[[int], None]:
        """The `tell` of a wait that the user should see."""
        return lambda waited: self.progress(f"Waiting for {what} ({waited} s)")

    def get(self, where: str, /, **params: Any) -> Any:
        """Read, and ask again when the answer is lost: Proxmox recycles its workers under open connections."""
        deadline, proxy_failed, detours = time.monotonic() + _READ_RETRY_SECONDS, False, 0
        for _attempt in attempts(math.inf, first_pause=0.2, tell=self.waiting_for(f"an answer to GET /{where}")):
            try:
                return self.request("GET", where, **params)
            except Failure as failure:
                if failure.code != "api_answer_lost":
                    raise
                lost = failure
            if isinstance(lost, ProxyFailure) and not proxy_failed:
                deadline, proxy_failed = time.monotonic() + min(_PROXY_RETRY_SECONDS, self.login.timeout), True
            if isinstance(lost, Detoured) and (detours := detours + 1) <= _MOST_DETOURS:
                deadline = time.monotonic() + _READ_RETRY_SECONDS
            if time.monotonic() >= deadline:
                break
        raise lost

    def privileges_at(self, where: str) -> set[str]:
        """Those that this login has on a path, such as /vms/100."""
        return set(self.get("access/permissions", path=where).get(where, ()))

    def open_spare_connections(self) -> None:
        """In the background, ahead of a long series of requests. For a few, the handshakes cost more than they save."""

        def open_one() -> None:
            with suppress(Failure):
                self.request("GET", "version")
                self._spares.release()

        while self._unopened.acquire(blocking=False):
            threading.Thread(target=open_one, daemon=True).start()

    @contextmanager
    def connecting(self, count: int) -> Iterator[None]:
        """Open connections while the block logs in."""
        with ThreadPoolExecutor(CONNECTIONS) as threads:
            for _connection in range(min(count, CONNECTIONS) - 1):
                threads.submit(self._board.open_connection)
            yield

    def together(self, *reads: Callable[[], Any]) -> list[Any]:
        """The answers in order, or the first failure. The reads overlap as far as there are spare connections."""
        with ExitStack() as stack:
            width = 1
            while width < len(reads) and self._spares.acquire(blocking=False):
                stack.callback(self._spares.release)
                width += 1
            if width == 1:
                return [read() for read in reads]
            return list(stack.enter_context(ThreadPoolExecutor(width)).map(lambda read: read(), reads))

    def request(self, method: str, where: str, /, **params: Any) -> Any:
        """Send one request. It is repeated only where no host has acted on it, as after a refused ticket."""
        try:
            return self._send(method, where, params)
        except Detoured:
            # The caller looks next, by the new way, and sends again what it does not find.
            time.sleep(0 if method == "GET" else _LATE_WRITE_SECONDS)
            raise

    def _send(self, method: str, where: str, params: dict[str, Any]) -> Any:
        if self.login.token_name:
            return self._board.send(method, where, params, None)
        ticket = self._ticket if self._ticket and is_fresh(self._ticket) else self._take_ticket(None)
        try:
            return self._board.send(method, where, params, ticket)
        except Refused as refused:
            if refused.code != "api_auth_failed":
                raise
        return self._board.send(method, where, params, self._take_ticket(ticket))

    def _take_ticket(self, refused: Ticket | None) -> Ticket:
        """Every node of a cluster takes the ticket of any."""
        login = self.login
        site = (self._board.site, login.verify, sorted(login.fingerprints), login.min_tls)
        self._ticket = ticket = self._password.ticket(site, self._log_in, refused)
        return ticket

    def _log_in(self, old: Ticket | None) -> Ticket:
        login = self.login
        params = {"username": login.user, "password": login.secret, "otp": login.otp}
        answer = self._board.send("POST", "access/ticket", params, old)
        if "ticket" not in answer or answer.get("NeedTFA"):
            raise rejected(login.label)
        return {"ticket": answer["ticket"], "csrf_token": answer["CSRFPreventionToken"]}

    @property
    def _password(self) -> Password:
        with self._making:
            self._tries = self._tries or Password(self.login, self._gateway)
            return self._tries
