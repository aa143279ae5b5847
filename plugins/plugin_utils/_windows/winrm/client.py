"""The way from a host's address to an open shell, which the connection and winrm_check both take."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from ....module_utils._core.errors import Failure, invalid_option
from ....module_utils._core.secrets import masked
from ....module_utils._core.waiting import attempts
from ....module_utils._ssh.gateway import Gateway
from . import ldap_ping
from .attempts import HeldBack, attempt, domain_account, has_accepted, has_rejected
from .diagnosis import (
    Case,
    Rejected,
    Symptom,
    after_acceptance,
    login_failure,
    shell_failure,
    usable_transports,
    without_ntlm,
)
from .endpoint import WinRmEndpoint, WinRmLogin, split_user
from .kerberos.kdc import NoKdc
from .kerberos.login import KerberosLogin, KerberosWishes
from .probe import Greeting, greet, network_failure
from .requirements import installed
from .session import WinRmSession, client_errors
from .trust import permitted, without_needless_delegation
from .web import causes

_POLL_TIMEOUT = 10
_UTF_8 = 65001
_CUT_OFF = ("winrm_unreachable", "ssh_connection_lost", "bastion_unreachable")
# What a host that is still booting looks like. Any other failure would be the same at the end of the wait.
_NOT_YET = frozenset({"winrm_unreachable", "winrm_not_a_listener", "winrm_domain_unavailable"})


@dataclass(frozen=True)
class Patience:
    wait: float = 0
    retry_pause: float = 0
    domain_controller: str | None = None
    # The host may have restarted, and Ansible's own loop is calling, which has its own timeout.
    reconnecting: bool = False
    one_login: bool = False


@dataclass
class WinRmClient:
    endpoint: WinRmEndpoint
    login: WinRmLogin
    patience: Patience
    gateway: Gateway
    arguments: Mapping[str, Any] = field(repr=False)  # of pywinrm's Protocol
    kerberos: KerberosWishes
    tell: Callable[[str], None]
    # How far it got.
    greeting: Greeting | None = None
    transport: str | None = None
    _last_kerberos: KerberosLogin | None = None

    def greet(self) -> Greeting:
        """Poll without a password until the listener answers and the domain controller, if one is named, is ready."""
        wait = self.patience.wait
        endpoint = replace(self.endpoint, timeout=min(self.endpoint.timeout, _POLL_TIMEOUT)) if wait else self.endpoint
        for _attempt in attempts(
            wait, first_pause=0.5, tell=lambda waited: self.tell(f"Waiting for WinRM ({waited} s)")
        ):
            try:
                self.greeting = greet(endpoint, self.gateway.explain)
                self._check_domain_controller()
                return self.greeting
            except Failure as failure:
                if not wait or failure.code not in _NOT_YET:
                    raise
                last = failure
        raise Failure(last.code, f"{last.cause} It was polled for {wait:g} seconds.", fix=last.fix)

    def usable_transports(self) -> list[str]:
        greeting = self.greeting or self.greet()
        login = without_needless_delegation(self.endpoint, replace(self.login, transports=self._transports()))
        login = replace(login, transports=tuple(filter(installed, login.transports)))
        usable = usable_transports(self.endpoint, login, greeting.offered, greeting.identity)
        usable = without_ntlm(self.endpoint, usable) if greeting.blocks_ntlm else usable
        return permitted(self.endpoint, login, usable, greeting.certificate)

    def open_shell(self) -> tuple[Any, str]:
        """Return pywinrm's protocol and the shell's id. No command has run yet, so it can start over."""
        started = time.monotonic()
        try:
            return self._open_shell()
        except Failure as failure:
            if not ((failure.code in _CUT_OFF or isinstance(failure, NoKdc)) and self.gateway.detoured(since=started)):
                raise
        return self._open_shell()

    def _open_shell(self) -> tuple[Any, str]:
        deadline = time.monotonic() + self.patience.wait
        self.greet()
        while True:
            try:
                protocol = self._log_in()
                break
            except Failure as failure:
                seconds = self._seconds_to_next_try(failure, deadline - time.monotonic())
                if math.isinf(seconds):
                    raise
                if seconds >= 5:
                    why = "The domain may still be starting"
                    self.tell(f"{self.login.user} was rejected. {why}, so the last try follows in {seconds:.0f} s")
                time.sleep(seconds)
        session = protocol.transport
        try:
            return protocol, protocol.open_shell(codepage=_UTF_8)
        except client_errors() as error:
            case, symptom = self._case(session.name), self._symptom(error)
            raise self._broken(error) or shell_failure(case, symptom, is_sealed=session.is_sealed) from None

    def was_rejected(self) -> bool:
        """Whether the host has refused this password earlier in the run. It is not sent."""
        self.greet()
        return has_rejected(self._account(self._transports()[0]), self.login.password, self.endpoint.host)

    def _transports(self) -> tuple[str, ...]:
        """A local account has no Kerberos, so NTLM takes that place."""
        wanted = self.login.transports
        if "kerberos" in wanted and self._kerberos().is_for_a_local_account:
            return tuple(dict.fromkeys("ntlm" if each == "kerberos" else each for each in wanted))
        return wanted

    def _kerberos(self) -> KerberosLogin:
        """It keeps the KDC that it has found, until the host is greeted again."""
        greeting = self.greeting or self.greet()
        if self._last_kerberos is None or self._last_kerberos.greeting is not greeting:
            named = self.patience.domain_controller
            self._last_kerberos = KerberosLogin(self._case("kerberos"), greeting, self.kerberos, self.gateway, named)
        return self._last_kerberos

    def _seconds_to_next_try(self, failure: Failure, left: float) -> float:
        patience = self.patience
        if isinstance(failure, HeldBack) and not failure.rejected_here and not patience.reconnecting:
            return failure.seconds
        seconds = math.inf
        if isinstance(failure, HeldBack):
            seconds = failure.seconds
        elif failure.code == "winrm_domain_unavailable" or isinstance(failure, NoKdc):
            seconds = 4
        elif failure.code == "winrm_credentials_rejected" and self._case("").domain:
            seconds = math.inf if self._transports()[0] == "kerberos" else 0
        return seconds if seconds < left and not patience.one_login else math.inf

    def _log_in(self) -> Any:
        """Try the transports in order, as Ansible's own plugin does."""
        failures: list[Failure] = []
        for transport in self.usable_transports():
            protocol = self._protocol(transport)
            try:
                self._counted(protocol.transport, pause=0 if failures else self.patience.retry_pause)
            except HeldBack:
                if not failures:
                    raise
            except Failure as failure:
                failures.append(failure)
            else:
                self.transport = transport
                return protocol
        if len(failures) == 1:
            raise failures[0]
        raise Failure(failures[0].code, " ".join(each.cause for each in failures), fix=failures[0].fix)

    def _log_in_again(self, session: WinRmSession) -> None:
        self.patience = replace(self.patience, wait=0, reconnecting=True)
        self.greet()
        self._counted(session, pause=self.patience.retry_pause)

    def _counted(self, session: WinRmSession, pause: float) -> None:
        sends_password = bool(self.login.password) and session.name != "certificate"
        if session.name == "kerberos":
            self._kerberos().check_membership()
            sends_password &= self._kerberos().sends_password
            pause = 0  # A KDC's word on a password is final.
        if not sends_password:
            self._send_login(session)
            return
        account, may_be_starting = self._account(session.name), self._may_be_starting(session.name)
        with attempt(
            account, self.login.password, self.endpoint.host, pause=pause, may_be_starting=may_be_starting
        ) as answer:
            try:
                self._send_login(session)
            except Rejected as rejection:
                failure = after_acceptance(rejection) if answer.has_worked else rejection
                answer.rejected(failure)
                raise failure from None
            answer.accepted()

    def _send_login(self, session: WinRmSession) -> None:
        try:
            with self._kerberos().tickets() if session.name == "kerberos" else nullcontext() as ticket:
                session.log_in(ticket)
        except client_errors() as error:
            raise self._broken(error) or login_failure(self._case(session.name), self._symptom(error)) from None

    def _protocol(self, transport: str) -> Any:
        from winrm.protocol import Protocol

        try:
            protocol: Any = Protocol(self.endpoint.url, **{**self.arguments, "transport": transport})
        except client_errors() as error:
            cause = f"pywinrm refuses the settings for {transport}: {self._symptom(error).text}."
            raise invalid_option(cause, fix="Correct the ansible_winrm_* variables.") from None
        protocol.transport = WinRmSession(protocol.transport, self.endpoint, self._log_in_again)
        return protocol

    def _check_domain_controller(self) -> None:
        controller, host = self.patience.domain_controller, self._case("").host
        if self._transports() == ("kerberos",):
            return  # A KDC that is starting says so itself.
        if controller and host and host.dns_domain and self._may_be_starting(self._transports()[0]):
            ldap_ping.require_ready((controller, ldap_ping.PORT), host.dns_domain, self.gateway.proxy_url(controller))

    def _may_be_starting(self, transport: str) -> bool:
        known = has_accepted(self._account(transport), self.login.password, self.endpoint.host)
        return self.patience.reconnecting or not known

    def _account(self, transport: str) -> str:
        case, name = self._case(transport), split_user(self.login.user)[1]
        domain = self._kerberos().domain if transport == "kerberos" else case.domain
        if domain:
            return domain_account(domain, name)
        computer = f"{self.endpoint.host}/{case.host.name if case.host else ''}"
        return f"{self.gateway.site} {computer}\\{name}".casefold()

    def _case(self, transport: str) -> Case:
        return Case(self.endpoint, self.login, transport, self.greeting.identity if self.greeting else None)

    def _broken(self, error: Exception) -> Failure | None:
        from requests import ConnectionError, Timeout

        is_network = isinstance(error, (ConnectionError, Timeout))
        # A ticket's session is pinned to the certificate that the probe saw.
        endpoint = replace(self.endpoint, pin=self.greeting.certificate if self.greeting else None)
        return network_failure(endpoint, error, self.gateway.explain) if is_network else None

    def _symptom(self, error: Exception) -> Symptom:
        # requests-credssp keeps only the statuses that pyspnego knows. The error below both has the host's own.
        native = (getattr(link, "base_error", None) for link in causes(error))
        status = next(filter(None, (getattr(each, "winerror", None) for each in native)), None)
        text = " ".join(masked(str(error), [self.login.password]).split())
        return Symptom(text, status and status % 2**32, getattr(error, "wsman_fault_code", None))
