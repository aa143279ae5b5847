"""The connections to one API host, and the words for each way in which they fail."""

from __future__ import annotations

import io
import threading
import time
from typing import Any

from .._core.api_hosts import ApiHost
from .._core.errors import Failure
from .._core.settings import ApiLogin
from .._ssh.gateway import Gateway
from .authorities import check_ca_file
from .client import HttpClient, NeverSentError, NotPinnedError, StatusError, UnansweredError, presented_fingerprint
from .password import Ticket
from .refusals import Detoured, Silence, Unsent, bad_status

# What is wrong with a bastion's keys or rules is no outage, and going around it would hide it.
_OUTAGES_ON_THE_WAY = ("bastion_unreachable", "ssh_connection_lost", "tunnel_target_unreachable")
_MOST_DETOURS = 3


class Line:
    def __init__(self, login: ApiLogin, host: ApiHost, gateway: Gateway) -> None:
        self._login = login
        self._host = host
        self._gateway = gateway
        self._proxy: str | None = None
        self._http: HttpClient | None = None
        self._ticket: Ticket | None = None
        self._making = threading.Lock()

    def send(self, method: str, where: str, params: dict[str, Any], ticket: Ticket | None = None) -> Any:
        """The host gets the request once at most."""
        client, request = self._client(ticket), f"{method} /{where}"
        detours = 0
        while True:
            started = time.monotonic()
            try:
                return self._checked(client.send(method, where, _on_the_wire(params)))
            except StatusError as error:
                raise bad_status(request, self._login, self._host.address, error) from error
            except UnansweredError as error:
                raise self._unanswered(request, error, started) from error
            except NeverSentError as error:
                failure = self._never_sent(error)
                if not isinstance(failure, Unsent) or (detours := detours + 1) > _MOST_DETOURS:
                    raise failure from error
                if not self._gateway.detoured(since=started):
                    raise failure from error

    def _client(self, ticket: Ticket | None) -> HttpClient:
        with self._making:
            self._http = self._http or self._new_client()
            if ticket and ticket is not self._ticket:
                self._http.use_ticket(ticket["ticket"], ticket["csrf_token"])
                self._ticket = ticket
            return self._http

    def _new_client(self) -> HttpClient:
        if isinstance(self._login.verify, str):
            check_ca_file(self._login.verify, "ca_path", fix="Copy /etc/pve/pve-root-ca.pem from a node to that path.")
        try:
            self._proxy = self._gateway.proxy_url(self._host.host)
        except Failure as failure:
            raise _on_the_way(failure) from None
        return HttpClient(self._login, self._host, self._proxy)

    def _checked(self, answer: Any) -> Any:
        # This is how proxmoxer hands over a 200 that is not JSON.
        if isinstance(answer, dict) and isinstance(answer.get("errors"), bytes):
            raise self._unreachable("it answers, but not as the Proxmox VE API does")
        return answer

    def _never_sent(self, error: NeverSentError) -> Failure:
        reason = str(error)
        if isinstance(error, NotPinnedError):
            return self._untrusted("it is not the one that api_fingerprint pins", "If it was renewed")
        if "CERTIFICATE_VERIFY_FAILED" in reason or "doesn't match" in reason:
            by_ca = "Set ca_path to a copy of /etc/pve/pve-root-ca.pem, and api_host to a name in the certificate."
            return self._untrusted(reason, f"{by_ca} Or")
        if failure := self._gateway.explain(self._host.host, self._host.port):
            return _on_the_way(failure)
        return Unsent.of(self._unreachable(reason))

    def _unanswered(self, request: str, error: UnansweredError, started: float) -> Failure:
        kind = Silence if error.timed_out else Failure
        cause = f"{self._where} gave no answer to {request}: {error}. It may have acted on it."
        fix = "Run again, which carries on from the real state. On a slow cluster, raise api_timeout."
        if outage := self._gateway.outage(self._host.host):
            kind, fix = Failure, outage.fix
            cause = f"{outage.cause} So {request} got no answer. Proxmox VE may have acted on it."
        return (Detoured if self._gateway.detoured(since=started) else kind)("api_answer_lost", cause, fix=fix)

    def _untrusted(self, reason: str, lead: str) -> Failure:
        seen = presented_fingerprint(self._login, self._host, self._proxy) or "<fingerprint>"
        pin = "pin it" if len(self._login.hosts) == 1 else "pin it, in a list with those of the other hosts"
        return Failure(
            "api_certificate_untrusted",
            f"The certificate of {self._where} is not trusted: {reason}.",
            fix=f"{lead}, check that pvenode cert info on the node shows this fingerprint, and {pin}: "
            f"proxmox_api_fingerprint: '{seen}'",
        )

    def _unreachable(self, reason: str) -> Failure:
        fix = "Check api_host and api_port. If only a jump host can reach the cluster, set bastion."
        if self._environment_proxy:
            fix = f"Check https_proxy in the environment, or add {self._host.host} to no_proxy. {fix}"
        return Failure("api_unreachable", f"The Proxmox VE API at {self._where} cannot be reached: {reason}.", fix=fix)

    @property
    def _environment_proxy(self) -> str | None:
        return self._http.environment_proxy if self._http else None

    @property
    def _where(self) -> str:
        proxy = self._environment_proxy
        return f"{self._host.address} (through the proxy {proxy})" if proxy else self._host.address


def _on_the_wire(params: dict[str, Any]) -> dict[str, Any]:
    for upload in (value for value in params.values() if isinstance(value, io.IOBase)):
        upload.seek(0)  # a try that came to nothing may have read it
    # Proxmox rejects the `True` that proxmoxer would send.
    return {name: int(value) if isinstance(value, bool) else value for name, value in params.items()}


def _on_the_way(failure: Failure) -> Failure:
    return Unsent.of(failure) if failure.code in _OUTAGES_ON_THE_WAY else failure
