"""The Proxmox VE API over proxmoxer, through the bastion. Every error leaves here as a Failure."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ._api_client import MISSING_LIBRARY, connect, presented_fingerprint
from ._api_errors import refusal
from ._errors import Failure, invalid_option, missing_library
from ._settings import Login
from ._sharing import Sharing
from ._ssh.gateway import Gateway
from ._waiting import attempts

with suppress(ImportError):
    import proxmoxer
    import requests
    import urllib3

_READ_RETRY_SECONDS = 3


def path(*parts: object) -> str:
    """Join the parts of an API path. proxmoxer quotes nothing, so a `?` in a name would cut the URL short."""
    return "/".join(quote(str(part), safe=":@!") for part in parts)


class Api:
    def __init__(
        self,
        login: Login,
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

    def waiting_for(self, what: str) -> Callable[[int], None]:
        """The `tell` of a wait that the user should see."""
        return lambda waited: self.progress(f"Waiting for {what} ({waited} s)")

    def get(self, where: str, /, **params: Any) -> Any:
        """Read, and ask again when the answer is lost: Proxmox recycles its workers under open connections."""
        for _attempt in attempts(_READ_RETRY_SECONDS, first_pause=0.2):
            try:
                return self.request("GET", where, **params)
            except Failure as failure:
                if failure.code != "api_answer_lost":
                    raise
                lost = failure
        raise lost

    def request(self, method: str, where: str, /, **params: Any) -> Any:
        """Send one request, once."""
        # Proxmox rejects the `True` that proxmoxer would send.
        wire = {name: int(value) if isinstance(value, bool) else value for name, value in params.items()}
        client = self._client
        with self._translated(f"{method} /{where}"):
            answer = getattr(client(where), method.lower())(**wire)
        # This is how proxmoxer hands over a 200 that is not JSON.
        if isinstance(answer, dict) and isinstance(answer.get("errors"), bytes):
            raise self._unreachable("it answers, but not as the Proxmox VE API does")
        return answer

    @cached_property
    def _client(self) -> Any:
        if MISSING_LIBRARY:
            raise missing_library(MISSING_LIBRARY, sys.executable)
        login = self.login
        if isinstance(login.verify, str) and not Path(login.verify).exists():
            raise invalid_option(
                f"ca_path names {login.verify}, which does not exist.",
                fix="Copy /etc/pve/pve-root-ca.pem from a node to that path.",
            )
        return connect(login, self._gateway.proxy_url(login.host))

    @contextmanager
    def _translated(self, request: str) -> Iterator[None]:
        try:
            yield
        except proxmoxer.ResourceException as error:
            raise refusal(request, self.login.identity, error.status_code, error.content, error.errors) from error
        except proxmoxer.AuthenticationError as error:
            raise refusal(request, self.login.identity, 401, "", None) from error
        except requests.RequestException as error:
            raise self._network_failure(request, error) from error

    def _network_failure(self, request: str, error: requests.RequestException) -> Failure:
        reason = _innermost(error)
        if "Fingerprints did not match" in str(error):
            return self._untrusted("it is not the one that api_fingerprint pins", "If it was renewed")
        if "CERTIFICATE_VERIFY_FAILED" in str(error) or "doesn't match" in str(error):
            by_ca = "Set ca_path to a copy of /etc/pve/pve-root-ca.pem, and api_host to a name in the certificate."
            return self._untrusted(reason, f"{by_ca} Or")
        # urllib3 reports a failure to connect, and nothing later, as MaxRetryError.
        if error.args and isinstance(error.args[0], urllib3.exceptions.MaxRetryError):
            return self._gateway.explain(self.login.host, self.login.port) or self._unreachable(reason)
        return Failure(
            "api_answer_lost",
            f"{self.login.address} gave no answer to {request}: {reason}. It may have acted on it.",
            fix="Run again, which carries on from the real state. On a slow cluster, raise api_timeout.",
        )

    def _untrusted(self, reason: str, lead: str) -> Failure:
        seen = presented_fingerprint(self.login, self._gateway.proxy_url(self.login.host)) or "<fingerprint>"
        return Failure(
            "api_certificate_untrusted",
            f"The certificate of {self.login.address} is not trusted: {reason}.",
            fix=f"{lead}, check that pvenode cert info on the node shows this fingerprint, and pin it: "
            f"proxmox_api_fingerprint: '{seen}'",
        )

    def _unreachable(self, reason: str) -> Failure:
        return Failure(
            "api_unreachable",
            f"The Proxmox VE API at {self.login.address} cannot be reached: {reason}.",
            fix="Check api_host and api_port. If only a jump host can reach the cluster, set bastion.",
        )


def _innermost(error: BaseException) -> str:
    """requests wraps the reason three deep in reprs of its own objects."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error) or type(error).__name__
