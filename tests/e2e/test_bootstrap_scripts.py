"""windows_bootstrap's scripts on a guest that is unkind in one way at a time, through its agent and without Ansible."""

import json
from contextlib import contextmanager
from ipaddress import ip_interface
from pathlib import Path

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._agent import windows
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.bootstrap.actual import SetupStep
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.bootstrap.guest import WindowsGuest
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.bootstrap.network import plan_network
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.bootstrap.plan import VmDetails, plan
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.bootstrap.wanted import Addressing, Wanted
from support.agent import session_to

MAC, GATEWAY = "BC:24:11:00:00:51", "127.20.0.1"
MACS = {"net0": MAC}


@pytest.fixture(scope="module")
def session(windows_lab):
    call, template = windows_lab.cluster.call, windows_lab.cluster.add_template("windows-2025-ready")
    call("POST", f"/nodes/pve1/qemu/{template}/clone", newid=200, name="win")
    call("PUT", "/nodes/pve1/qemu/200/config", net0=f"virtio={MAC},bridge=vmbr0")
    call("POST", "/nodes/pve1/qemu/200/status/start")
    with session_to(windows_lab, 200, windows, patience=60) as session:
        yield session


@pytest.fixture(scope="module")
def guest(session):
    return WindowsGuest(session, "win", 120, print)


@pytest.fixture
def unkind(windows_lab, guest):
    @contextmanager
    def having(name, **values):
        (disk,) = (sid.parent for sid in Path(windows_lab.env["LAB_WINDOWS_DISKS"]).glob("*/sid"))
        (disk / name).write_text(json.dumps(values))
        try:
            yield disk / name
        finally:
            (disk / name).unlink(missing_ok=True)

    return having


def test_a_network_cmdlets_refusal_is_a_failure_with_windows_reason(guest, unkind):
    step = SetupStep("set the DNS servers", "dns", {"index": 4, "servers": ["127.20.0.10"]})
    with unkind("tcpip.json", refuses_changes=True):
        done, failure = guest.apply([step])
    assert (done, failure and failure.code) == (0, "windows_step_failed")
    assert "Access is denied" in failure.cause


def test_a_gateway_that_only_dhcp_had_given_is_made_to_last(guest, session, unkind):
    wanted = Wanted("win", addressing=[Addressing("net0", 4, ip_interface("127.20.0.51/16"), GATEWAY)])
    address, _gateway = plan_network(wanted, guest.read(), MACS)
    with unkind("tcpip.json", keeps_dhcp_route=True):
        assert guest.apply([address]) == (1, None)
    steps = plan_network(wanted, guest.read(), MACS)
    assert [step.summary for step in steps] == [f"set the gateway of net0 to {GATEWAY}"]
    assert guest.apply(steps) == (1, None)
    assert session.run("(Get-NetRoute -PolicyStore PersistentStore).NextHop", b"").stdout.decode().split() == [GATEWAY]
    assert plan_network(wanted, guest.read(), MACS) == []


def test_the_administrator_is_made_to_require_a_password(guest, unkind):
    def take(wanted):
        steps = [step for step in plan(wanted, guest.read(), VmDetails("uuid", MACS)) if "password" in step.action]
        assert guest.apply(steps) == (len(steps), None)
        return [step.summary for step in steps]

    with unkind("password-not-required") as flag:
        assert take(Wanted("win", password="Long-enough-1")) == ["set the password of Administrator"]
        assert not flag.exists()
    with unkind("password-not-required") as flag:
        assert take(Wanted("win", password="Long-enough-1", promoted=True)) == ["require a password of Administrator"]
        assert not flag.exists()


def test_constrained_language_is_named_at_once(guest, unkind):
    with unkind("constrained-language"), pytest.raises(Failure, match="AppLocker") as failed:
        guest.read()
    assert failed.value.code == "windows_language_constrained"
