"""A hop with alternatives: which is used, when it is given up, and what is never repeated."""

import io
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.ssh_settings import secrets_in
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.snippets.sudo import sudoers
from ansible_collections.drawbridge.proxmox.plugins.module_utils._ssh.gateway import Gateway
from ansible_collections.drawbridge.proxmox.plugins.module_utils._ssh.shared.route import (
    parse_bastions,
)
from lab.pve import standalone
from lab.pve.outages import Trigger
from support.failover import OneRun, each_request, listening_broker, outcome, undisturbed, wait_for_late_writes

from .checks import fails, post, server_name
from .nodes import Debian, Proxmox
from .servers import Relay, Site, eventually, fingerprint

VMS = [{"name": "web", "owner": "lab", "clone": "debian-13", "state": "started", "agent": False, "node": "pve2"}]


class Pair:
    """Two bastions with their own keys, the first behind a relay, and a node."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.a, self.b, self.node = site.sshd("a"), site.sshd("b"), site.sshd("node")
        self.relay = site.relay(self.a)
        self.bastion = f"127.0.0.1:{self.relay.port}|{self.b.address}"
        self.warnings: list[str] = []

    def gateway(self, **settings: Any) -> Gateway:
        own = {"ssh_config": str(self.site.config), "bastion": self.bastion, "ssh_port": self.node.port}
        gateway = Gateway({**own, **settings}, warn=self.warnings.append)
        self.site.cleanup.callback(gateway.close)
        return gateway

    @property
    def logins(self) -> tuple[int, ...]:
        return self.a.logins, self.b.logins, self.node.logins


@pytest.fixture
def pair(site: Site) -> Pair:
    return Pair(site)


def lose(relay: Relay, *, silently: bool = False, after: int = 0) -> None:
    relay.stalls, relay.budget = silently, after
    if not (silently or after):
        relay.cut()


@pytest.mark.parametrize(
    ("written", "hops"),
    [
        ("a|ops@b:2, c", [["a", "ops@b:2"], ["c"]]),
        (" [::1]:2 | ::2 | a|a ", [["::1:2", "::2", "a"]]),
        ([["a", "b"], [], "c|d"], [["a", "b"], ["c", "d"]]),
        ([[{"host": "a|b", "user": "ops"}, "c|d"]], [["ops@a", "ops@b", "c", "d"]]),
        ({"host": ["a:2", "ops@b|c"]}, [["a:2", "ops@b", "c"]]),
        ({"host": ["a", "b"], "user": "ops", "port": 2}, [["ops@a:2", "ops@b:2"]]),
    ],
)
def test_the_forms(written: Any, hops: list[list[str]]) -> None:
    def shown(each: Any) -> str:
        return f"{each.user}@{each.host}:{each.port}".removeprefix("None@").removesuffix(":None")

    assert [list(map(shown, hop.choices)) for hop in parse_bastions(written)] == hops


@pytest.mark.parametrize(
    "written",
    [
        *("a|", "|", "a||b", "a|none", "a b", "a or b", "a;b", "ops:hun|ter@a"),
        *({"host": hosts} for hosts in ([], ["a", None], [["a"]], "a,b")),
        *([hop] for hop in (["a", "none"], ["a,b", "c"], ["a", ["b"]], ["a", None])),
        {"hosts": ["a", "b"]},
        {"host": "a", "alternatives": ["b"]},
    ],
)
def test_a_wrong_form_is_refused_without_a_word_of_a_password(written: Any) -> None:
    assert "hun" not in str(fails("invalid_option", parse_bastions, written))


def test_the_secrets_of_an_alternative_are_known_as_such() -> None:
    assert secrets_in({"bastion": ["a", ["b", {"host": "c", "password": "hunter2"}]]}) == {"hunter2"}


def test_the_second_is_dialled_only_once_the_first_is_gone_and_then_stays(pair: Pair, web_port: int) -> None:
    gateway = pair.gateway()
    node, proxy = gateway.node("127.0.0.1"), gateway.proxy_url()
    assert server_name(node) == "node" and (pair.b.connections, pair.warnings) == (0, [])

    lose(pair.relay)
    with ThreadPoolExecutor(8) as forks:
        assert set(forks.map(lambda _fork: post(proxy, f"http://127.0.0.1:{web_port}/"), range(8))) == {b"hello"}
        assert set(forks.map(lambda _fork: server_name(node), range(8))) == {"node"}
    pair.relay.mend()

    assert server_name(node) == "node" and pair.logins == (1, 1, 2)
    (warning,) = pair.warnings
    assert f":{pair.b.port}. Cannot reach bastion " in warning and f":{pair.relay.port}" in warning


@pytest.mark.parametrize("from_the_start", [True, False], ids=["at the start", "later"])
def test_a_silent_one_is_waited_for_once(pair: Pair, from_the_start: bool) -> None:
    node = pair.gateway(ssh_timeout=3).node("127.0.0.1")
    if not from_the_start:
        node.connect()
    lose(pair.relay, silently=True)
    with ThreadPoolExecutor(4) as forks:
        assert set(forks.map(lambda _fork: server_name(node), range(12))) == {"node"}
    assert (pair.a.connections, pair.b.logins, len(pair.warnings)) == (1, 1, 1)


def test_a_file_starts_over_and_a_command_does_not(pair: Pair) -> None:
    folder, content = pair.site.directory, bytes(range(256)) * 2000
    for name, send in (
        ("snippet", lambda node, path: node.write_files({path: content}, 0o600)),
        ("upload", lambda node, path: node.upload(io.BytesIO(content), path, 0o600)),
    ):
        pair.relay.mend()
        (node := pair.gateway().node("127.0.0.1")).connect()
        lose(pair.relay, after=100_000)
        send(node, str(folder / name))
        assert (folder / name).read_bytes() == content and pair.relay.budget < 0

    pair.relay.mend()
    node, ran = pair.gateway().node("127.0.0.1"), folder / "ran"
    with ThreadPoolExecutor() as threads:
        running = threads.submit(fails, "ssh_connection_lost", node.run, f"echo once >> {ran}; sleep 5")
        assert eventually(ran.exists)
        lose(pair.relay)
        running.result()
    assert server_name(node) == "node" and ran.read_text() == "once\n"


def test_an_inner_hop_has_alternatives_too_and_the_outer_login_stays(pair: Pair) -> None:
    edge = pair.site.sshd("edge")
    node = pair.gateway(bastion=f"{edge.address},{pair.bastion}").node("127.0.0.1")
    node.connect()
    lose(pair.relay)
    assert server_name(node) == "node" and (edge.logins, *pair.logins) == (1, 1, 1, 2)


def test_a_node_that_is_down_is_not_the_bastions_fault(pair: Pair) -> None:
    fails("ssh_unreachable", pair.gateway(ssh_port=pair.site.closed_port()).node("127.0.0.1").connect)
    assert (pair.b.connections, pair.warnings) == (0, [])


def test_a_wrong_key_or_a_refused_login_is_no_outage(pair: Pair) -> None:
    def pinned(*servers: Any) -> Gateway:
        keys = [fingerprint(each.host_key) for each in servers]
        return pair.gateway(bastion={"host": pair.bastion.split("|"), "host_keys": keys})

    fails("host_key_changed", pinned(pair.b).proxy_url)
    pair.a.authorized_keys.write_text("")
    fails("ssh_auth_failed", pair.gateway().proxy_url)
    assert pair.b.connections == 0

    lose(pair.relay)
    assert f":{pair.relay.port}" in fails("host_key_changed", pinned(pair.a).proxy_url).cause
    assert pinned(pair.a, pair.b).proxy_url()

    def each_with_the_key_of(*servers: Any) -> Gateway:
        hosts = zip(pair.bastion.split("|"), servers, strict=True)
        return pair.gateway(bastion=[[{"host": host, "host_keys": [fingerprint(of.host_key)]} for host, of in hosts]])

    fails("host_key_changed", each_with_the_key_of(pair.b, pair.a).proxy_url)
    assert each_with_the_key_of(pair.a, pair.b).proxy_url()


def test_a_snippet_starts_over_under_sudo(pair: Pair, proxmox: Proxmox) -> None:
    node = Debian(pair.site, "pve1")
    node.allow(*sudoers("ops", "/mnt/snippets"))
    proxmox.define_local(path="/mnt")
    lose(pair.relay, after=150_000)
    login = {"ssh_user": "ops", "ssh_port": node.port, "ssh_sudo": True}
    result = proxmox.snippet(content="x" * 200_000, bastion=pair.bastion, **login)
    assert result["changed"] and not result.get("failed") and pair.relay.budget < 0, result
    assert {file.name: file.stat().st_size for file in (node.mnt / "snippets").iterdir()} == {"a.yaml": 200_000}


def test_with_all_down_one_error_names_each(site: Site) -> None:
    ports = [site.closed_port() for _each in range(2)]
    gateway = site.gateway(bastion="|".join(f"127.0.0.1:{port}" for port in ports))
    cause = fails("bastion_unreachable", gateway.proxy_url).cause
    assert all(f":{port}, at the stage TCP" in cause for port in ports)


@pytest.mark.parametrize("acted", [False, True], ids=["before", "after"])
def test_up_finishes_when_the_first_is_lost_at_any_request(pair: Pair, acted: bool, monkeypatch: Any) -> None:
    """To the client, a read that was lost is the same whether or not it was handled."""
    wait_for_late_writes(monkeypatch, 0)
    with standalone(pair.site.directory) as pve:
        pve.cluster.set_timing(task=0, fork=0)
        expected = undisturbed(pve, lambda: OneRun(pve, pair.site.directory).up(VMS))
        for number in each_request(pve):
            pair.relay.mend()
            pve.cluster.outages.add(Trigger("pve1", partial(lose, pair.relay), number, acted, writes=not acted))
            with listening_broker() as broker:
                run = OneRun(pve, pair.site.directory, broker, bastion=pair.bastion, ssh_config=str(pair.site.config))
                before = pair.logins
                assert outcome(pve, partial(run.up, VMS)) == expected, number
            assert pair.logins[0] - before[0] == 1 and pair.logins[1] - before[1] == len(run.warnings) <= 1
        assert pair.b.logins >= (30 if acted else len(expected["writes"]))
