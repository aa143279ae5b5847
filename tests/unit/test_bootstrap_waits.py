"""What windows_bootstrap makes of a guest that answers in ways that the lab's guests don't."""

import base64
import json
import time
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._agent.model import CommandResult
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._controller.hand_over import bootstrapped_variables
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.bootstrap.converge import Convergence
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.bootstrap.guest import WindowsGuest
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.bootstrap.listener import names_to_keep
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.bootstrap.plan import VmDetails
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.bootstrap.runners import WinRmRunner
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.bootstrap.wanted import Wanted
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.endpoint import (
    WinRmEndpoint,
    WinRmLogin,
)

CERTIFICATE = {"thumbprint": "AB", "der": "", "label": "", "self_signed": False, "usable": True}
LISTENER = {"transport": "HTTPS", "port": 5986, "address": "*", "enabled": True, "certificate": CERTIFICATE}
LINK_LOCAL = {"ip": "169.254.0.7", "prefix": 16, "origin": "WellKnown", "state": "Preferred"}
NOTHING_SET = {"gateways": [], "lasting_gateways": [], "dns_servers": []}
NO_ADDRESS = {
    # Windows PowerShell writes the result of a function that returned nothing like this.
    "obstacle": {},
    "name": "app01",
    "member": False,
    "account": {"name": "Administrator", "enabled": True, "password_set": "1", "expired": False},
    "record": "",
    "note": "",
    "adapters": [{"index": 4, "mac": "A", "dhcp": True, "addresses": [LINK_LOCAL], **NOTHING_SET}],
    "search_domains": [],
    "winrm_automatic": True,
    "winrm": {"switches": {}, "listeners": [LISTENER]},
    "rules": [{"name": "drawbridge-v1-winrm-https", "effect": "True Allow Inbound Any TCP 5986", "sources": ["Any"]}],
}
UNSET = {**NO_ADDRESS, "winrm_automatic": False, "rules": []}
MISNAMED = {**NO_ADDRESS, "name": "WIN-1"}
SERVICE, RULE = "start WinRM at boot", "open port 5986 in every firewall profile"


class Scripted:
    def __init__(self, answers):
        self.answers = list(answers)

    def run(self, text, data):
        answer = self.answers.pop(0)
        if isinstance(answer, Failure):
            raise answer
        if isinstance(answer, CommandResult):
            return answer
        return CommandResult(
            0, b"noise\r\nanswer:" + base64.b64encode(json.dumps({"value": answer}).encode()) + b"\r\n", b""
        )


@pytest.mark.parametrize(
    ("answers", "code", "cause", "fix", "done"),
    [
        ([Failure("guest_agent_silent", "", fix="")], "guest_agent_silent", "did not answer", "method: winrm", []),
        (
            [{"obstacle": {"what": "cloudbase", "state": "is running"}}],
            *("cloudbase_init_timeout", "is running", "stop_service_on_exit", []),
        ),
        (
            [CommandResult(1, b"", b"Blocked by\r\npolicy.")],
            "windows_state_unreadable",
            "Blocked by policy.",
            "2016",
            [],
        ),
        ([NO_ADDRESS], "guest_address_timeout", "no address", "DHCP", []),
        ([UNSET, {"done": 1, "error": "No service"}], "windows_step_failed", f"{RULE}: No", "run again", [SERVICE]),
        ([UNSET, {"done": 2}, UNSET], "windows_setting_reverted", SERVICE, "Group Policy", [SERVICE, RULE]),
        (
            [MISNAMED, {"done": 1}, MISNAMED],
            *("windows_restart_timeout", "still named WIN-1", "console", ["rename to app01 and restart"]),
        ),
    ],
)
def test_failures(answers, code, cause, fix, done):
    guest = WindowsGuest(Scripted(answers), "app01", 0, print)
    convergence = Convergence(Wanted("app01", timeout=0), VmDetails("uuid", {"net0": "A"}), guest, print, print)
    with pytest.raises(Failure) as failed:
        convergence.run()
    assert (failed.value.code, [step.summary for step in convergence.done]) == (code, done)
    assert cause in failed.value.cause and fix in failed.value.fix


CUT_OFF, SETUP = CommandResult(1, b"", b""), {"obstacle": {"what": "setup", "state": "UNDEPLOYABLE"}}


@pytest.fixture
def clock(monkeypatch):
    """Time passes only in pauses."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(time, "monotonic", lambda: clock.now)
    monkeypatch.setattr(time, "sleep", lambda seconds: setattr(clock, "now", clock.now + seconds))
    return clock


@pytest.mark.parametrize("answers", [[CUT_OFF] * 10, [*[CUT_OFF] * 10, SETUP] * 5], ids=["one restart", "five"])
def test_reads_that_restarts_cut_off_do_not_end_the_wait(clock, answers):
    assert WindowsGuest(Scripted([*answers, NO_ADDRESS]), "app01", 1200, print).read().name == "app01"


def test_a_guest_that_gives_nothing_else_is_given_up_long_before_the_timeout(clock):
    with pytest.raises(Failure, match="could not be read"):
        WindowsGuest(Scripted([CUT_OFF] * 1000), "app01", 1200, print).read()
    assert 90 <= clock.now < 100


def winrm_line(user, confirm=lambda: None, **more):
    connection = Mock(
        get_option={"remote_user": user, "scheme": "http", "_extras": {}}.get,
        ansible_name="drawbridge.proxmox.winrm",
        **more,
    )
    return WinRmRunner(connection, Wanted("app01", password="admin"), confirm), connection


@pytest.mark.parametrize("logins", [0, 1], ids=["before the login", "during the wait for the listener"])
def test_over_winrm_nothing_goes_to_the_address_of_a_vm_that_is_gone(logins):
    def confirm():
        if connection._connect.call_count == logins:
            raise Failure("vm_replaced", "Gone.", fix="")

    line, connection = winrm_line("Administrator", confirm)
    with pytest.raises(Failure, match="Gone"):
        line.run("", b"")
    assert (connection._connect.call_count, connection.exec_command.call_count) == (logins, 0)


@pytest.mark.parametrize(
    ("user", "endpoint", "trusted"),
    [
        ("Administrator", WinRmEndpoint("http", "::1", 5985), True),
        ("CORP\\deploy", WinRmEndpoint("http", "::1", 5985), False),
        ("CORP\\deploy", WinRmEndpoint("https", "::1", 5986), True),
        ("Administrator", WinRmEndpoint("https", "::1", 5986, verify=False), False),
    ],
)
def test_over_winrm_whose_word_makes_a_pin(user, endpoint, trusted):
    line, _connection = winrm_line(user, client=lambda: Mock(endpoint=endpoint, login=WinRmLogin(user, "", ("ntlm",))))
    assert line.shows_who_answers() is trusted


@pytest.mark.parametrize(
    ("declared", "credssp", "trusted", "port", "pin"),
    [
        (set(), True, True, 5986, "ab"),
        (set(), True, False, None, None),
        ({"ansible_winrm_server_cert_validation"}, True, True, 5986, "ab"),
        ({"ansible_winrm_server_cert_validation"}, True, False, None, None),
        ({"ansible_winrm_server_cert_validation"}, None, True, 5986, None),
        ({"ansible_winrm_ca_trust_path"}, True, True, 5986, None),
    ],
)
def test_which_certificate_later_plays_pin(declared, credssp, trusted, port, pin):
    kept = names_to_keep(declared, Wanted("app01", credssp=credssp), trusted=trusted)
    guest = {"addresses": [], "user": "Administrator", "certificate": "ab"}
    offered = bootstrapped_variables(guest, kept, declared_user=None, has_password=False, changed=False)
    assert (offered.get("ansible_port"), offered.get("proxmox_winrm_certificate")) == (port, pin)


@pytest.mark.parametrize(
    ("user", "sent"),
    [
        (".\\administrator", ["admin", "initial", "admin"]),
        ("packer", ["admin", "initial", "initial"]),
        ("CORP\\Administrator", ["own", "own"]),
    ],
)
def test_the_administrators_password_replaces_no_other_accounts(user, sent):
    options, seen = {"remote_user": user, "remote_password": "own"}, []

    def execute(*_command):
        seen.append(options["remote_password"])
        if seen == ["admin"]:
            raise Failure("winrm_credentials_rejected", "No.", fix="")
        return 0, b"", b""

    connection = Mock(get_option=options.get, set_option=options.__setitem__, exec_command=execute)
    connection.ansible_name = "drawbridge.proxmox.winrm"
    connection.client().was_rejected.return_value = False
    connection.get_option_and_origin.return_value = (5985, "var: ansible_port")
    line = WinRmRunner(connection, Wanted("app01", password="admin", initial_password="initial"), lambda: None)
    line.run("", b"")
    line.password_set("Administrator", "admin")
    line.run("", b"")
    assert seen == sent
