"""Sets up proxmoxer: which certificate it trusts, and what becomes of a connection or an answer that fails."""

from __future__ import annotations

import hashlib
import os
import ssl
import sys
from dataclasses import replace
from functools import cache
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit

from .._core.api_hosts import ApiHost
from .._core.errors import missing_library
from .._core.libraries import problem_with, require
from .._core.settings import ApiLogin
from .authorities import check_ca_file

_LIBRARIES = ("proxmoxer", "requests", "urllib3")

try:
    import proxmoxer
    import requests
    from proxmoxer.backends.https import ProxmoxHTTPAuthBase
    from requests.adapters import HTTPAdapter
    from urllib3.exceptions import HTTPError
    from urllib3.util import create_urllib3_context
except ImportError as error:
    _NOT_IMPORTED = str(error.name).partition(".")[0]
    HTTPAdapter = object  # type: ignore[assignment, misc]
else:
    _NOT_IMPORTED = ""
    # Done before Ansible forks, this is once and not for every host. OpenSSL sets itself up for the first context.
    create_urllib3_context()
    list(map(problem_with, (*_LIBRARIES, "PySocks", "paramiko", "cryptography")))

# The most that one client keeps open, and so the most threads that should share it.
CONNECTIONS = 16
# And beside those, for one thread's reads that do not depend on each other.
SPARE_CONNECTIONS = 2


class NeverSentError(Exception):
    """There was no connection, so the server cannot have the request."""


class NotPinnedError(NeverSentError):
    def __init__(self, presented: bytes) -> None:
        super().__init__("the certificate is not pinned")
        self.presented = presented


class UnansweredError(Exception):
    """The connection failed after it was made."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.timed_out = "timed out" in reason


class StatusError(Exception):
    def __init__(self, status: int, reason: str, body: bytes, location: str) -> None:
        super().__init__(status)
        self.status, self.reason, self.body, self.location = status, reason, body, location


class HttpClient:
    """Sends nothing until it is asked to, and each request once."""

    def __init__(self, login: ApiLogin, host: ApiHost, proxy: str | None) -> None:
        require(*_LIBRARIES, *(["PySocks"] if proxy else []))
        if _NOT_IMPORTED:
            raise missing_library(_NOT_IMPORTED, sys.executable)
        self._proxmox = proxmoxer.ProxmoxAPI(
            host.address, user=login.user, token_name=login.token_name or "", token_value=login.secret
        )
        self._session = session = self._proxmox._store["session"]
        if not login.token_name:
            # proxmoxer's own login goes around the session, and so around its TLS settings.
            session.auth = ProxmoxHTTPAuthBase()
        session.auth.timeout = login.timeout
        verify = session.merge_environment_settings("", {}, None, login.verify, None)["verify"]
        if login.verify is True and isinstance(verify, str):
            check_ca_file(verify, "REQUESTS_CA_BUNDLE or CURL_CA_BUNDLE", fix="Or set ca_path, which replaces it.")
        bundle = requests.utils.DEFAULT_CA_BUNDLE_PATH if verify is True else verify
        # A pinned session trusts no authority at all. Should requests ever pass the pin by, it connects to nobody.
        session.auth.verify_ssl = os.devnull if login.fingerprints else bundle
        session.mount("https://", _ProxmoxTls(login))
        session.hooks["response"].append(_refuse_unless_success)
        url = f"https://{host.address}/"
        self._ambient = None if proxy else requests.utils.select_proxy(url, requests.utils.get_environ_proxies(url))
        if way := proxy or self._ambient:
            session.proxies["https"] = way
        # requests would search the environment for each request, and let https_proxy take the API off the bastion.
        session.trust_env = False

    def use_ticket(self, ticket: str, csrf_token: str) -> None:
        # A new mapping, since other threads may be reading the old one.
        headers = {"Cookie": f"PVEAuthCookie={ticket}", "CSRFPreventionToken": csrf_token}
        self._session.headers = {**self._session.headers, **headers}

    def send(self, method: str, where: str, params: dict[str, Any]) -> Any:
        try:
            if method == "GET":
                return self._get(where, params)
            return getattr(self._proxmox(where), method.lower())(**params)
        except requests.RequestException as error:
            if isinstance(error, ValueError):
                # Its text can quote a proxy's password.
                raise NeverSentError(f"requests cannot use the address ({type(error).__name__})") from None
            raise UnansweredError(_innermost(error)) from error

    def _get(self, where: str, params: dict[str, Any]) -> Any:
        """Nearly every request is one. Merging the same settings anew for each would be a third of its cost."""
        session, store, request = self._session, self._proxmox._store, requests.PreparedRequest()
        auth, url = session.auth, f"{store['base_url']}/{where}"
        request.prepare("GET", url, session.headers, params=params, auth=auth, cookies=session.cookies)
        adapter = session.get_adapter(url)
        response = adapter.send(request, timeout=auth.timeout, verify=auth.verify_ssl, proxies=session.proxies)
        _refuse_unless_success(response)
        # A load balancer may keep a client on one node by a cookie.
        session.cookies.update(response.cookies)
        return store["serializer"].loads(response)

    @property
    def environment_proxy(self) -> str | None:
        """The proxy that https_proxy or all_proxy puts in the way, without its login."""
        proxy = self._ambient
        return str(proxy).rpartition("@")[2].rpartition("://")[2].rstrip("/") if proxy else None


def presented_fingerprint(login: ApiLogin, host: ApiHost, proxy: str | None) -> str | None:
    """The server's, as Proxmox writes it. No certificate matches this pin, so only a handshake is sent."""
    nobody = replace(login, token_name="none", secret="", verify=False, fingerprints=("0" * 64,))
    try:
        HttpClient(nobody, host, proxy).send("GET", "version", {})
    except NeverSentError as error:
        if isinstance(error, NotPinnedError):
            return error.presented.hex(":").upper()
    return None


def _refuse_unless_success(response: Any, **_how: Any) -> None:
    """proxmoxer would drop the body's message. requests would follow a redirect, with the password and past the pin."""
    if response.status_code >= 300:
        target = urlsplit(response.headers.get("Location", ""))
        location = target._replace(netloc=target.netloc.rpartition("@")[2], query="", fragment="").geturl()
        raise StatusError(response.status_code, response.reason or "", response.content, location)


class _ProxmoxTls(HTTPAdapter):
    def __init__(self, login: ApiLogin) -> None:
        super().__init__(pool_maxsize=CONNECTIONS + SPARE_CONNECTIONS)
        self._pins = login.fingerprints
        self._oldest = ssl.TLSVersion.TLSv1_3 if login.min_tls == "1.3" else ssl.TLSVersion.TLSv1_2
        self._mode = ssl.CERT_REQUIRED if login.verify else ssl.CERT_NONE

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        conn.ConnectionCls = _connection(type(conn).ConnectionCls, self._mode, self._oldest, self._pins)
        # Proxmox closes a connection with each refusal, and urllib3 would dial again although others are open.
        with conn.pool.mutex:
            conn.pool.queue.sort(key=lambda idle: bool(idle and idle.sock))
        super().cert_verify(conn, url, False if self._pins else verify, cert)


@cache
def _connection(base: Any, mode: ssl.VerifyMode, oldest: ssl.TLSVersion, pins: tuple[str, ...]) -> type:
    class Connection(base):  # type: ignore[misc]
        def connect(self) -> None:
            # Its own, since urllib3 writes to the context in each handshake, which garbles another thread's.
            self.ssl_context = create_urllib3_context(cert_reqs=mode, ssl_minimum_version=oldest)
            # From Python 3.13, urllib3 refuses a CA without a key usage extension, as a cluster's own CA is. This drops
            # that formal check. The chain and the name are verified as ever, or else the fingerprint.
            self.ssl_context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            # urllib3 raises the same errors before and after it has sent a request, so only the place tells them apart.
            try:
                super().connect()
            except (OSError, ValueError, HTTPError, HTTPException) as error:
                raise NeverSentError(_innermost(error)) from error
            if pins:
                self._check_pin()

        def _check_pin(self) -> None:
            """After every handshake, before the first byte of a request. urllib3's own check takes only one pin."""
            presented = hashlib.sha256(self.sock.getpeercert(binary_form=True) or b"").digest()
            if presented.hex() not in pins:
                self.close()
                raise NotPinnedError(presented)
            self.is_verified = True

    return Connection


def _innermost(error: BaseException) -> str:
    """requests and urllib3 wrap the reason up to three deep, in reprs of their own objects."""
    while isinstance(error, (HTTPError, requests.RequestException)) and (
        inner := error.__cause__ or next((each for each in error.args if isinstance(each, BaseException)), None)
    ):
        error = inner
    return str(error) or type(error).__name__
