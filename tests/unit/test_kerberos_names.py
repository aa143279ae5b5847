"""The parts of the Kerberos login that need no KDC."""

import hashlib
import random
import socket
import threading
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import pytest
import sansldap
from ansible import constants
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core import libraries
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._ssh.gateway import Gateway
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.domain.directory import open_directory
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.domain.wanted import Account, Member
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm import attempts, client, ldap_ping
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.challenge import Identity
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.diagnosis import Case, Rejected
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.endpoint import (
    WinRmEndpoint,
    WinRmLogin,
)
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.kerberos import (
    kdc,
    login,
    naming,
    negotiate,
    refusals,
    tickets,
)
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.probe import Greeting
from support.ports import closed_port

MEMBER = Identity("APP01", "app01.corp.example.com", "corp.example.com", "CORP", None, 0)
ALONE = replace(MEMBER, dns_name="APP01", dns_domain=None, netbios_domain=None)
FOUNDER = naming.RealmHints("corp.example.com", name="app01", is_controller=True, founds_forest=True)
# A controller's answer to a ping: the forest example.com, its child corp, and dc1 in that.
ADVERTISEMENT = b"\x17" + bytes(23) + b"\x07example\x03com\0" + b"\x04CORP\xc0\x18" + b"\x03dc1\xc0\x25"
JOINED = Member("corp.example.com", "app01", Account("CORP\\joiner", "s3cret"))


@pytest.fixture(autouse=True)
def run_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(tmp_path))


@pytest.mark.parametrize(
    ("user", "text", "is_enterprise"),
    [
        ("u", "u@CORP.EXAMPLE.COM", False),
        (".\\u", "u@CORP.EXAMPLE.COM", False),
        ("corp\\u", "u@CORP", False),
        ("other.example.org\\u", "u@OTHER.EXAMPLE.ORG", False),
        ("u@example.org", "u@example.org@CORP.EXAMPLE.COM", True),
        ("corp\\u/admin@EVIL", "u\\/admin\\@EVIL@CORP", False),
    ],
)
def test_a_user_as_a_principal(user, text, is_enterprise):
    principal = naming.principal_of(user, "corp.example.com")
    assert (principal.text, principal.is_enterprise) == (text, is_enterprise)


@pytest.mark.parametrize("name", ["a\nkdc = b", "a b", "a}", "[realms]", "a=b", "#a", ""])
def test_no_name_adds_a_setting_to_the_configuration(name):
    for arguments in ((name, {}, ["a"]), ("a", {name: 1}, []), ("a", {}, [name])):
        with pytest.raises(Failure, match="cannot be the name"):
            naming.configuration(*arguments)


@pytest.mark.parametrize(
    ("user", "hints", "host", "scheme", "is_local"),
    [
        ("CORP\\u", naming.RealmHints(name="app01"), MEMBER, "http", False),
        ("app01\\u", naming.RealmHints(name="app01"), None, "http", True),
        ("u@app01", naming.RealmHints(name="app01"), None, "http", False),
        ("APP01\\u", naming.RealmHints(), MEMBER, "https", True),
        # A challenge that calls its host CORP must not get the domain's password over NTLM.
        ("CORP\\u", naming.RealmHints(), replace(ALONE, name="CORP", dns_name="CORP"), "http", False),
        ("CORP\\u", naming.RealmHints("corp.example.com", name="app01", alias="corp"), MEMBER, "http", False),
        ("Administrator", FOUNDER, ALONE, "http", True),
        ("Administrator", FOUNDER, MEMBER, "http", False),
        ("Administrator", FOUNDER, None, "http", False),
        ("Administrator", replace(FOUNDER, founds_forest=False), MEMBER, "http", True),
    ],
)
@pytest.mark.parametrize("has_own_ticket", [False, True])
def test_which_accounts_have_no_kerberos(user, hints, host, scheme, is_local, has_own_ticket):
    case = Case(WinRmEndpoint(scheme, "127.0.0.1", 1), WinRmLogin(user, "p", ("kerberos",)), "kerberos", host)
    greeting = Greeting(("Negotiate",), host, None, blocks_ntlm=host is None)
    way = login.KerberosLogin(case, greeting, login.KerberosWishes(hints, has_own_ticket=has_own_ticket), None, None)
    assert way.is_for_a_local_account is is_local


@pytest.mark.parametrize(
    ("number", "is_about_password", "code", "counts"),
    [
        (12, True, "winrm_account_unusable", True),
        (12, False, "winrm_account_unusable", False),
        (14, True, "winrm_kerberos_failed", False),
        (29, True, "winrm_domain_unavailable", False),
        (37, True, "winrm_clock_skew", False),
        (68, True, "winrm_kerberos_failed", False),
        (60, True, "winrm_kerberos_failed", True),
        (60, False, "winrm_kerberos_failed", False),
    ],
)
def test_what_sambas_kdc_does_not_say_is_diagnosed(number, is_about_password, code, counts):
    error = tickets.KerberosError(-1765328384 + number, "in any language", is_about_password=is_about_password)
    failure = refusals.no_ticket(error, "u", "at dc1", [])
    assert (failure.code, isinstance(failure, Rejected)) == (code, counts)


@pytest.mark.parametrize("algorithm", [hashes.SHA256(), hashes.SHA384()], ids=lambda each: each.name)
def test_the_binding_takes_the_hash_of_the_certificates_signature(algorithm):
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=a"), datetime.now(UTC)
    signed = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1)).sign(key, algorithm)
    der = signed.public_bytes(serialization.Encoding.DER)
    assert negotiate.channel_binding(der) == b"tls-server-end-point:" + hashlib.new(algorithm.name, der).digest()


def answer_as_a_controller(stream, advertisement, binds):
    """One whose policy blocks NTLM."""
    server = sansldap.LDAPServer()
    with stream:
        while data := stream.recv(4096):
            for request in server.receive(data):
                if isinstance(request, sansldap.BindRequest):
                    binds.append(request.authentication.credentials)
                    words = "80090302: LdapErr: DSID-0C090816, comment: AcceptSecurityContext error, data 1, v4f7c"
                    refused = sansldap.LDAPResultCode.INVALID_CREDENTIALS
                    server.bind_response(request.message_id, result_code=refused, diagnostics_message=words)
                else:
                    server.search_result_entry(
                        request.message_id, "", [sansldap.PartialAttribute("Netlogon", [advertisement])]
                    )
            stream.sendall(server.data_to_send())


def pinged(advertisement):
    ours, theirs = socket.socketpair()
    threading.Thread(target=answer_as_a_controller, args=(theirs, advertisement, []), daemon=True).start()
    with ours:
        return ldap_ping.ping(ours, None)


def test_a_controller_names_its_domain_and_itself_and_no_answer_makes_the_reader_loop():
    assert pinged(ADVERTISEMENT) == ldap_ping.Advertisement("corp.example.com", "dc1.corp.example.com")
    dice = random.Random(17)
    for _round in range(200):
        names = bytes(dice.choices([0, 1, 3, 24, 26, 28, 0xC0, 0xC0, 0xFF], k=dice.randrange(40)))
        assert isinstance(pinged(ADVERTISEMENT[:24] + names), ldap_ping.Advertisement)


@contextmanager
def controller_without_ntlm_or_kdc(monkeypatch):
    """Gives a gateway to it, and the binds that it is sent."""
    binds = []

    def serve(listener):
        with suppress(OSError):
            while True:
                answer_as_a_controller(listener.accept()[0], ADVERTISEMENT, binds)

    gateway = Gateway(resolve_settings({"ssh_config": "none"}, {}, {}))
    with socket.create_server(("127.0.0.1", 0)) as listener, closed_port() as no_kdc, closing(gateway):
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        monkeypatch.setattr(ldap_ping, "PORT", listener.getsockname()[1])
        monkeypatch.setattr(kdc, "PORT", no_kdc)
        yield gateway, binds


def test_ldap_turns_to_kerberos_where_ntlm_is_blocked_and_counts_no_rejection(monkeypatch):
    pytest.importorskip("gssapi")
    with (
        controller_without_ntlm_or_kdc(monkeypatch) as (gateway, binds),
        pytest.raises(Failure, match=r"blocks NTLM by policy\. No KDC answers") as raised,
    ):
        open_directory(JOINED, ["127.0.0.1"], gateway).__enter__()
    assert (raised.value.code, len(binds)) == ("domain_account_not_removed", 1)
    assert not attempts.has_rejected("joiner@corp.example.com", "s3cret", "app01")


def test_ldap_needs_the_extra_only_once_ntlm_is_refused(monkeypatch):
    monkeypatch.setitem(libraries._ALL, "gssapi", ("no_such_module", ">=1"))
    with (
        controller_without_ntlm_or_kdc(monkeypatch) as (gateway, binds),
        pytest.raises(Failure, match=r"blocks NTLM by policy\. The Python package gssapi"),
    ):
        open_directory(JOINED, ["127.0.0.1"], gateway, kerberos=True).__enter__()
    assert len(binds) == 1


def test_a_ticket_of_the_controllers_own_does_not_vouch_for_a_password_that_ntlm_rejects(monkeypatch):
    refusing = Mock(**{"log_in.side_effect": OSError("the specified credentials were rejected by the server")})
    sessions = {"ntlm": refusing, "kerberos": Mock()}
    for name, session in sessions.items():
        session.name = name
    monkeypatch.setattr(client, "installed", lambda _transport: True)
    monkeypatch.setattr(client, "greet", lambda *_where: Greeting(("Negotiate",), MEMBER, None))
    monkeypatch.setattr(client.WinRmClient, "_protocol", lambda _self, name: Mock(transport=sessions[name]))
    monkeypatch.setattr(login.KerberosLogin, "tickets", lambda _self: nullcontext())
    outdated = WinRmLogin("CORP\\u", "outdated", ("ntlm", "kerberos"))
    wishes, endpoint = login.KerberosWishes(has_own_ticket=True), WinRmEndpoint("http", "127.0.0.1", 1)
    for _task in range(5):
        with suppress(Failure):
            client.WinRmClient(endpoint, outdated, client.Patience(), Mock(), {}, wishes, print).open_shell()
    assert refusing.log_in.call_count == 2


def kdc_error(number, realm):
    """A KRB-ERROR about a client of that realm (RFC 4120, 5.9.1), as TCP carries it."""

    def der(tag, *parts):
        body = b"".join(parts)
        return bytes([tag, 0x81, len(body)] if len(body) > 127 else [tag, len(body)]) + body

    name = der(0x30, der(0xA0, der(2, b"\1")), der(0xA1, der(0x30, der(0x1B, b"u"))))
    numbers = {0: 5, 1: 30, 5: 0, 6: number}
    fields = {place: der(2, bytes([value])) for place, value in numbers.items()}
    fields |= {4: der(0x18, b"20260101000000Z"), 7: der(0x1B, realm), 8: name, 9: der(0x1B, realm), 10: name}
    message = der(0x7E, der(0x30, *(der(0xA0 + place, fields[place]) for place in sorted(fields))))
    return len(message).to_bytes(4, "big") + message


def test_a_upn_of_another_domain_follows_the_referral_through_the_bastion(monkeypatch):
    pytest.importorskip("krb5")
    wrong_realm, unknown_user, asked = 68, 6, []

    def connect(_gateway, server):
        asked.append(server)
        ours, theirs = socket.socketpair()
        theirs.sendall(kdc_error(wrong_realm if server == "dc1" else unknown_user, b"EXAMPLE.COM"))
        return ends.enter_context(theirs) and ours

    monkeypatch.setattr(kdc, "_connect", connect)
    monkeypatch.setenv("KRB5_CONFIG", "/nonexistent")
    user = naming.principal_of("u@example.com", "corp.example.com")
    with (
        ExitStack() as ends,
        kdc.led_to(kdc.Kdc("dc1", "corp.example.com"), None, user, []),
        pytest.raises(tickets.KerberosError) as raised,
        tickets.user_ticket(user, "p"),
    ):
        pass
    assert (asked, raised.value.number) == (["dc1", "example.com"], unknown_user)


def test_the_kdc_that_one_site_has_found_is_not_anothers(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(tmp_path))

    def found(**route):
        with closing(Gateway(route)) as gateway:
            return kdc.find_kdc(gateway, ["127.0.0.2", "127.0.0.1"], "corp.example.com").server

    with socket.create_server(("127.0.0.1", 0)) as second, socket.socket() as first:
        monkeypatch.setattr(kdc, "PORT", second.getsockname()[1])
        first.bind(("127.0.0.2", kdc.PORT))
        assert found() == "127.0.0.1"
        first.listen()
        assert (found(), found(bastion="none")) == ("127.0.0.1", "127.0.0.2")
