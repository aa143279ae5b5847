"""The Proxmox VE API over proxmoxer, through the bastion. Every error leaves here as a Failure."""

from __future__ import annotations

import io
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any
from urllib.parse import quote

from .._core.errors import Failure
from .._core.settings import ApiLogin
from .._core.waiting import attempts
from .._ssh.gateway import Gateway
from .authorities import check_ca_file
from .client import (
    CONNECTIONS,
    SPARE_CONNECTIONS,
    HttpClient,
    NeverSentError,
    StatusError,
    UnansweredError,
    presented_fingerprint,
)
from .password import Password, Ticket, is_fresh
from .refusals import ProxyFailure, Refused, bad_status, rejected
from .sharing import Sharing

_READ_RETRY_SECONDS = 3
# A reverse proxy keeps a server that has failed out of use for a while: nginx does for 10 s.
_PROXY_RETRY_SECONDS = 30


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
    ) -> None:
        self.login = login
        self.sharing = sharing or Sharing()
        self.progress = progress
        self.warn = warn
        self._gateway = gateway
        self._ticket: Ticket | None = None
        self._http: HttpClient | None = None
        self._tries: Password | None = None
        self._making = threading.Lock()
        self._unopened = threading.Semaphore(SPARE_CONNECTIONS)
        self._spares = threading.Semaphore(0)

    def waiting_for(self, what: str) -> Callable[[int], None]:
        """The `tell` of a wait that the user should see."""
        return lambda waited: self.progress(f"Waiting for {what} ({waited} s)")

    def get(self, where: str, /, **params: Any) -> Any:
        """Read, and ask again when the answer is lost: Proxmox recycles its workers under open connections."""
        deadline, proxy_failed = time.monotonic() + _READ_RETRY_SECONDS, False
        for _attempt in attempts(math.inf, first_pause=0.2, tell=self.waiting_for(f"an answer to GET /{where}")):
            try:
                return self.request("GET", where, **params)
            except Failure as failure:
                if failure.code != "api_answer_lost":
                    raise
                lost = failure
            if isinstance(lost, ProxyFailure) and not proxy_failed:
                deadline, proxy_failed = time.monotonic() + min(_PROXY_RETRY_SECONDS, self.login.timeout), True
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
        """Open connections while the block logs in. Proxmox checks no login for this path, so none is refused."""
        with ThreadPoolExecutor(CONNECTIONS) as threads:
            for _connection in range(min(count, CONNECTIONS) - 1):
                threads.submit(self._client.send, "GET", "access/domains", {})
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
        """Send one request. It is repeated only after a refused ticket, which Proxmox checks before it acts."""
        if self.login.token_name:
            return self._send(method, where, params)
        ticket = self._ticket if self._ticket and is_fresh(self._ticket) else self._take_ticket(None)
        try:
            return self._send(method, where, params)
        except Refused as refused:
            if refused.code != "api_auth_failed":
                raise
        self._take_ticket(ticket)
        for upload in (value for value in params.values() if isinstance(value, io.IOBase)):
            upload.seek(0)
        return self._send(method, where, params)

    def _take_ticket(self, refused: Ticket | None) -> Ticket:
        login = self.login
        site = (login.address, self._proxy, login.verify, login.fingerprints, login.min_tls)
        ticket = self._password.ticket(site, self._log_in, refused)
        self._client.use_ticket(ticket["ticket"], ticket["csrf_token"])
        self._ticket = ticket
        return ticket

    def _log_in(self) -> Ticket:
        login = self.login
        answer = self._send(
            "POST", "access/ticket", {"username": login.user, "password": login.secret, "otp": login.otp}
        )
        if "ticket" not in answer or answer.get("NeedTFA"):
            raise rejected(login.label)
        return {"ticket": answer["ticket"], "csrf_token": answer["CSRFPreventionToken"]}

    def _send(self, method: str, where: str, params: dict[str, Any]) -> Any:
        # Proxmox rejects the `True` that proxmoxer would send.
        wire = {name: int(value) if isinstance(value, bool) else value for name, value in params.items()}
        request = f"{method} /{where}"
        try:
            answer = self._client.send(method, where, wire)
        except StatusError as error:
            raise bad_status(request, self.login, error) from error
        except NeverSentError as error:
            raise self._never_sent(str(error)) from error
        except UnansweredError as error:
            raise self._unanswered(request, str(error)) from error
        # This is how proxmoxer hands over a 200 that is not JSON.
        if isinstance(answer, dict) and isinstance(answer.get("errors"), bytes):
            raise self._unreachable("it answers, but not as the Proxmox VE API does")
        return answer

    @property
    def _client(self) -> HttpClient:
        # From Python 3.12, cached_property would give each of the first threads a client of its own.
        with self._making:
            self._http = self._http or self._new_client()
            return self._http

    def _new_client(self) -> HttpClient:
        login = self.login
        if isinstance(login.verify, str):
            check_ca_file(login.verify, "ca_path", fix="Copy /etc/pve/pve-root-ca.pem from a node to that path.")
        return HttpClient(login, self._proxy)

    @cached_property
    def _proxy(self) -> str | None:
        return self._gateway.proxy_url(self.login.host)

    @property
    def _password(self) -> Password:
        with self._making:
            self._tries = self._tries or Password(self.login, self._gateway.run_directory())
            return self._tries

    def _never_sent(self, reason: str) -> Failure:
        if "Fingerprints did not match" in reason:
            return self._untrusted("it is not the one that api_fingerprint pins", "If it was renewed")
        if "CERTIFICATE_VERIFY_FAILED" in reason or "doesn't match" in reason:
            by_ca = "Set ca_path to a copy of /etc/pve/pve-root-ca.pem, and api_host to a name in the certificate."
            return self._untrusted(reason, f"{by_ca} Or")
        return self._gateway.explain(self.login.host, self.login.hosts[0].port) or self._unreachable(reason)

    def _unanswered(self, request: str, reason: str) -> Failure:
        if outage := self._gateway.outage(self.login.host):
            cause = f"{outage.cause} So {request} got no answer. Proxmox VE may have acted on it."
            return Failure("api_answer_lost", cause, fix=outage.fix)
        return Failure(
            "api_answer_lost",
            f"{self._where} gave no answer to {request}: {reason}. It may have acted on it.",
            fix="Run again, which carries on from the real state. On a slow cluster, raise api_timeout.",
        )

    def _untrusted(self, reason: str, lead: str) -> Failure:
        seen = presented_fingerprint(self.login, self._proxy) or "<fingerprint>"
        return Failure(
            "api_certificate_untrusted",
            f"The certificate of {self._where} is not trusted: {reason}.",
            fix=f"{lead}, check that pvenode cert info on the node shows this fingerprint, and pin it: "
            f"proxmox_api_fingerprint: '{seen}'",
        )

    def _unreachable(self, reason: str) -> Failure:
        fix = "Check api_host and api_port. If only a jump host can reach the cluster, set bastion."
        if self._client.environment_proxy:
            fix = f"Check https_proxy in the environment, or add {self.login.host} to no_proxy. {fix}"
        return Failure("api_unreachable", f"The Proxmox VE API at {self._where} cannot be reached: {reason}.", fix=fix)

    @property
    def _where(self) -> str:
        proxy = self._client.environment_proxy
        return f"{self.login.address} (through the proxy {proxy})" if proxy else self.login.address
