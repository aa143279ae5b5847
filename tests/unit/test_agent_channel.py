"""The agent's channel on the standalone simulator: which VM it reaches, and what it asks of a node."""

import base64
import io
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from ansible import constants

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import parse_login, resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.api import Api
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.cluster import Cluster
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.lookup import Lookup
from ansible_collections.drawbridge.proxmox.plugins.module_utils._scout.locating import find_vm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._scout.target import Target
from ansible_collections.drawbridge.proxmox.plugins.module_utils._ssh.gateway import Gateway
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._agent import channel, windows
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._agent.model import BLOCK_SIZE
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._controller.target import parse_target
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.bootstrap.guest import WindowsGuest
from lab.machine import AgentDown, AgentError
from lab.pve import standalone
from support.agent import clone, session_to

UUID, OTHER = "6f1c0d2e-8a4b-4c7d-9e3f-5a6b7c8d9e0f", "00000000-8a4b-4c7d-9e3f-5a6b7c8d9e0f"


class Recorder:
    """A guest whose commands all end at once with `result`. `before` holds what happens, once, ahead of a request."""

    def __init__(self):
        self.asked, self.before, self.silent, self.result = [], {}, False, {"exitcode": 0}
        self._started = False

    def agent(self, command, arguments):
        self.before.pop(command, lambda: None)()
        if self.silent:
            raise AgentDown
        self.asked += [command] * (command != "guest-ping")
        if command == "guest-exec-status":
            if not self._started:
                raise AgentError("PID 7 does not exist")
            self._started = not self.result.get("exited", True)
            return {"exited": True, **self.result}
        self._started |= command == "guest-exec"
        return {"pid": 7}

    def power_off(self):
        self.silent = True


class Recorders(list):
    def power_on(self, boot):
        self.append(Recorder())
        return self[-1]

    def discard(self, disk_id):
        pass


@pytest.fixture
def guests():
    return Recorders()


@pytest.fixture
def site(tmp_path, guests, monkeypatch):
    monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(tmp_path))
    with standalone(tmp_path, hypervisor=guests) as site:
        site.cluster.set_timing(task=0, agent_ping=0.05)
        clone(site, 200, "db")
        yield site


def replace_vm(site, node="pve1"):
    """The newcomer even has the same name."""
    site.cluster.call("POST", "/nodes/pve1/qemu/200/status/stop")
    site.cluster.call("DELETE", "/nodes/pve1/qemu/200")
    site.cluster.call("POST", f"/nodes/{node}/qemu", vmid=200, name="db", agent="1")
    site.cluster.call("POST", f"/nodes/{node}/qemu/200/status/start")


def code_of(action, *arguments):
    with pytest.raises(Failure) as failed:
        action(*arguments)
    return failed.value.code


@pytest.mark.parametrize("node", ["pve1", "pve2"])
def test_no_command_runs_in_a_vm_that_took_the_id_since_the_last(site, guests, node):
    with session_to(site, 200) as session:
        session.run("true", b"")
        replace_vm(site, node)
        assert code_of(session.run, "true", b"") == "vm_replaced"
    assert guests[1].asked == []


@pytest.mark.parametrize("moment", ["guest-ping", "guest-exec-status", "guest-file-open"])
def test_nothing_is_sent_again_to_a_vm_that_took_the_id_while_the_agent_was_silent(site, guests, moment):
    guests[0].result["out-data"] = base64.b64encode(b"/tmp/stage/").decode()
    guests[0].before[moment] = lambda: replace_vm(site)
    with session_to(site, 200) as session:
        assert code_of(session.put, io.BytesIO(b"secret"), 6, "/root/file") == "vm_replaced"
    assert guests[1].asked == []


def test_a_poll_after_a_long_pause_does_not_reach_a_newcomer(site, guests, monkeypatch):
    def two_polls(*_arguments, **_how):
        yield 0
        replace_vm(site)
        monkeypatch.setattr(channel, "_TRUSTED_SECONDS", 0)
        yield 1

    waits = channel.attempts
    monkeypatch.setattr(channel, "attempts", lambda limit, **how: (two_polls if limit > 60 else waits)(limit, **how))
    guests[0].result = {"exited": False}
    with session_to(site, 200) as session:
        assert code_of(session.run, "true", b"") == "vm_replaced"
    assert guests[1].asked == []


def test_the_bootstraps_wait_ends_when_its_vm_is_replaced(site, guests):
    guests[0].before["guest-exec-status"] = lambda: replace_vm(site)
    with session_to(site, 200, windows) as session:
        assert code_of(WindowsGuest(session, "db", 20, print).read) == "vm_replaced"
    assert guests[1].asked == []


def test_a_vm_that_is_gone_is_said_to_be(site):
    with session_to(site, 200) as session:
        site.cluster.call("POST", "/nodes/pve1/qemu/200/status/stop")
        site.cluster.call("DELETE", "/nodes/pve1/qemu/200")
        assert code_of(session.run, "true", b"") == "vm_not_found"


def test_a_renamed_vm_and_a_failed_look_at_it_stop_no_command(site, guests):
    with session_to(site, 200) as session:
        site.cluster.call("PUT", "/nodes/pve1/qemu/200/config", name="renamed")
        site.cluster.inject("GET", "200/config$", status=595, message="Connection refused")
        assert session.run("true", b"").status == 0
    assert guests[0].asked.count("guest-exec") == 1


def listed(vmid, uuid):
    return {"vmid": vmid, "name": "db", "config": {"smbios1": {"uuid": uuid}}}


@pytest.mark.parametrize(
    ("vmid", "records", "uuid"),
    [
        (None, [None, listed(200, UUID)], UUID),
        (None, [{"vmid": 200, "name": "db", "uuid": UUID}, listed(200, OTHER)], UUID),
        (None, [{"vmid": 200, "name": "db"}, listed(200, UUID)], UUID),
        ("200", [None, listed(200, UUID)], UUID),
        ("201", [None, listed(200, UUID)], None),
        (None, [None, {"vmid": 200, "name": "db", "config": {}}], None),
    ],
)
def test_which_uuid_a_host_came_with(vmid, records, uuid):
    variables = {"proxmox_vmid": vmid, **dict(zip(("provision_machine", "proxmox_vm"), records, strict=False))}
    assert parse_target("alias", variables, None).uuid == uuid


def test_a_host_that_came_with_a_uuid_reaches_no_other_clusters_namesake(site):
    site.cluster.call("PUT", "/nodes/pve1/qemu/200/config", smbios1=f"uuid={UUID}")
    settings = resolve_settings({}, {}, site.env)
    with closing(Gateway(settings)) as gateway:
        lookup = Lookup(Cluster(Api(parse_login(settings), gateway)), 5)
        assert find_vm(lookup, Target(200, "db", uuid=UUID.upper())).uuid == UUID
        assert code_of(find_vm, lookup, Target(200, "db", uuid=OTHER)) == "vm_uuid_mismatch"


def test_silent_agents_hold_at_most_two_workers_of_a_node(site, guests):
    site.cluster.set_timing(agent_ping=0.2)
    guests[0].silent = True
    together = threading.Barrier(5)

    def fork(_number):
        with session_to(site, 200, patience=0) as session:
            together.wait(60)
            return code_of(session.run, "true", b"")

    with ThreadPoolExecutor(5) as forks:
        assert set(forks.map(fork, range(5))) == {"guest_agent_silent"}
    assert site.cluster.most_agent_calls_at_once() <= 2


def printed(size):
    return {"exitcode": 0, "out-data": base64.b64encode(bytes(size)).decode()}


def test_a_block_from_windows_crosses_in_time(site, guests):
    guests[0].result = printed(len(base64.b64encode(bytes(BLOCK_SIZE))))
    with session_to(site, 200) as session:
        assert len(session.run("true", b"").stdout) <= 512 << 10


def test_output_that_proxmox_cannot_read_in_time_is_named_as_the_likely_cause(site, guests):
    guests[0].result = printed(3 << 20)
    with session_to(site, 200) as session, pytest.raises(Failure, match="over about 1 MiB") as failed:
        session.run("true", b"")
    assert (failed.value.code, guests[0].asked.count("guest-exec")) == ("guest_command_lost", 1)


def test_output_that_the_agent_cut_short_is_no_result(site, guests):
    guests[0].result = {**printed(1), "out-truncated": True}
    with session_to(site, 200) as session:
        assert code_of(session.run, "true", b"") == "guest_output_truncated"
