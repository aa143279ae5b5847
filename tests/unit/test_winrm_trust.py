"""Which hosts get the password itself. The lab's listener runs in this process, and logs each one it is offered."""

import hashlib
import ssl
import threading
from contextlib import ExitStack, closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
from ansible import constants
from spnego._negotiate import NegotiateProxy
from winrm.exceptions import InvalidCredentialsError
from winrm.transport import Transport

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._ssh.gateway import Gateway
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.check import check
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.client import Patience, WinRmClient
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.endpoint import (
    WinRmEndpoint,
    WinRmLogin,
)
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.kerberos.login import KerberosWishes
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.kerberos.negotiate import TicketAuth
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.kerberos.tickets import ServiceTicket
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.session import WinRmSession
from lab.pve.certificate import make_certificate
from lab.windows import listener
from lab.windows.disk import Disk
from lab.windows.logon import Authority
from lab.windows.remoting import Settings
from lab.windows.winrm_config import READY
from lab.windows.wsman import WsMan

PASSWORD, LOOPBACK = "Kept-s3cret", "127.0.0.1"

pytestmark = pytest.mark.filterwarnings("ignore:Unverified HTTPS request")


class Host:
    def __init__(self, directory, stack):
        Settings(directory).write({**READY, "auth": {"Basic": True, "CredSSP": True}, "AllowUnencrypted": True})
        self.log = directory / "logons"
        workgroup = SimpleNamespace(awaits_restart_as_controller=False, is_controller=False)
        authority = Authority(Disk(directory, admin_password=PASSWORD), workgroup, self.log)
        ca, certificate, key = make_certificate(directory, [LOOPBACK])
        self.pin = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate.read_text())).hexdigest()
        http, https = (
            self._serve(listener.Listener((LOOPBACK, 0), tls, authority, WsMan(authority, None)), stack)
            for tls in (None, listener.Tls(certificate, key))
        )
        self.ways = {
            "http": WinRmEndpoint("http", LOOPBACK, http),
            "http with a pin": WinRmEndpoint("http", LOOPBACK, http, pin=self.pin),
            "ignored": WinRmEndpoint("https", LOOPBACK, https, verify=False),
            "pinned": WinRmEndpoint("https", LOOPBACK, https, verify=False, pin=self.pin),
            "validated": WinRmEndpoint("https", LOOPBACK, https, verify=str(ca)),
        }

    def _serve(self, server, stack):
        stack.enter_context(server)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server.server_address[1]

    def check(self, way, *transports, route=None, **changes):
        login = replace(WinRmLogin("Administrator", PASSWORD, transports), **changes)
        arguments = {"username": login.user, "password": login.password, "proxy": None}
        with closing(Gateway(resolve_settings(route or {}, {}, {}))) as gateway:
            return check(WinRmClient(self.ways[way], login, Patience(), gateway, arguments, KerberosWishes(), print))


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(tmp_path))
    with ExitStack() as stack:
        yield Host(tmp_path, stack)


def test_a_local_accounts_rejections_count_only_on_their_own_route(host):
    """Another site may have a computer of the same name at the same address."""
    for route, sent in ((None, 1), (None, 2), (None, 2), ({"bastion": "none"}, 3)):
        host.check("pinned", "basic", route=route, password="wrong")
        assert len(host.log.read_text().splitlines()) == sent


@pytest.mark.parametrize("transport", ["credssp", "basic", "plaintext", "ssl"])
@pytest.mark.parametrize(
    ("way", "fix"), [("http", "5986"), ("http with a pin", "5986"), ("ignored", "proxmox_winrm_certificate: {}")]
)
def test_an_unverified_host_is_not_given_the_password(host, way, fix, transport):
    result = host.check(way, transport)
    assert not host.log.exists()
    assert (result["code"], result["passed"][-1]) == ("winrm_host_unverified", "challenge")
    assert fix.format(host.pin) in result["fix"]


@pytest.mark.parametrize("transport", ["credssp", "basic"])
@pytest.mark.parametrize(("way", "allowed"), [("pinned", False), ("validated", False), ("http", True)])
def test_a_verified_host_is_and_so_is_one_that_the_user_vouches_for(host, way, allowed, transport):
    result = host.check(way, transport, **({"allow_unverified": True} if allowed else {}))
    assert (result["transport"], result["passed"][-1]) == (transport, "shell"), result


def test_a_list_goes_on_to_a_transport_that_keeps_the_password(host):
    assert host.check("http", "credssp", "basic", "ntlm")["transport"] == "ntlm"


@pytest.mark.parametrize(("way", "transport"), [("http", "ntlm"), ("ignored", "ntlm"), ("pinned", "credssp")])
def test_who_needs_no_delegation_gets_in_over_ntlm(host, way, transport):
    assert host.check(way, "credssp", needs_delegation=False)["transport"] == transport


def test_a_check_without_a_password_is_not_refused(host):
    assert "code" not in host.check("http", "credssp", user="", password="")


def test_credssp_before_version_5_is_refused_before_the_password_is_judged(host, monkeypatch):
    monkeypatch.setattr("spnego._credssp._CREDSSP_VERSION", 4)
    result = host.check("pinned", "credssp")
    assert not host.log.exists()
    assert result["code"] == "winrm_credssp_outdated"


def test_credssp_offers_ntlm_alone_so_that_no_kdc_is_asked(host, monkeypatch):
    tokens, step = [], NegotiateProxy.step

    def noting(self, token=None, **more):
        tokens.extend([token] * (self.usage == "accept"))
        return step(self, token, **more)

    monkeypatch.setattr(NegotiateProxy, "step", noting)
    assert host.check("pinned", "credssp")["transport"] == "credssp"
    assert {token[:7] for token in tokens} == {b"NTLMSSP"}


def test_a_ticket_goes_only_to_the_certificate_that_it_is_bound_to(host):
    """Also where nothing is validated: whoever shows another could pass the ticket on to the host."""
    endpoint, answers = host.ways["ignored"], []
    session = WinRmSession(Transport(endpoint.url, auth_method="kerberos"), endpoint, print)
    ticket = ServiceTicket("app01", None, b"ticket")
    with pytest.raises(OSError, match="Fingerprints did not match"):
        session.log_in(TicketAuth(ticket, "Negotiate", "0" * 64, answers.append))
    assert answers == []
    with pytest.raises(InvalidCredentialsError):
        session.log_in(TicketAuth(ticket, "Negotiate", host.pin, answers.append))
    assert len(answers) == 1


def test_a_sealed_session_takes_no_answer_in_the_clear(host, monkeypatch):
    """Over HTTP, the seal on its answers is all that shows that a host knows the account."""
    monkeypatch.setattr(listener, "seal", lambda _context, _scheme, answer: ("application/soap+xml", answer))
    result = host.check("http", "ntlm")
    assert (result.get("code"), result["passed"][-1]) == ("winrm_answer_unsealed", "login")
