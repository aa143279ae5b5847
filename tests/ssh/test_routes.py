"""Which way a connection takes: bastion settings, the SSH config, and the proxy for HTTP clients."""

import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pytest
import requests

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.ssh_settings import secrets_in
from ansible_collections.drawbridge.proxmox.plugins.module_utils._ssh.gateway import Gateway
from ansible_collections.drawbridge.proxmox.plugins.module_utils._ssh.shared.route import parse_bastions

from .checks import fails, post, server_name
from .servers import USER, Site, reserve_port


@pytest.mark.parametrize(
    ("written", "hops"),
    [
        (None, []),
        ("none", []),
        ("ops@a:2222, b", [("ops", "a", 2222), (None, "b", None)]),
        ("ssh://me@corp.example@a:22", [("me@corp.example", "a", 22)]),
        ("ops@[::1]:22,::1", [("ops", "::1", 22), (None, "::1", None)]),
        (["a,b", {"host": "ops@c:1", "port": "2"}], [(None, "a", None), (None, "b", None), ("ops", "c", 2)]),
    ],
)
def test_bastions_parse(written: Any, hops: list[Any]) -> None:
    assert [(hop.user, hop.host, hop.port) for hop in parse_bastions(written)] == hops


@pytest.mark.parametrize(
    "written",
    [
        *("-oProxyCommand=x", "a b", "$(x)", "a;b@c", "a,,b", "a:0", "a:99999", "a:x", True),
        *("ops:hunter2@a", "ops:hunter2@a:x", {"user": "ops"}, {"host": "a", "pasword": "hunter2"}),
        {"host": "a", "private_key_file": "-----BEGIN OPENSSH PRIVATE KEY-----hunter2"},
    ],
)
def test_bad_bastions_are_refused_without_showing_a_secret(written: Any) -> None:
    assert "hunter2" not in str(fails("invalid_option", parse_bastions, written))


def test_secrets_are_found_inside_hops() -> None:
    hops = ["a", {"host": "b", "password": "one", "private_key": "two", "passphrase": 3}]

    assert secrets_in({"bastion": hops, "ssh_password": "four", "ssh_user": "ops"}) == {"one", "two", "3", "four"}


def test_a_gateway_without_a_bastion_does_not_load_paramiko() -> None:
    script = f"import sys, {Gateway.__module__} as g; print(g.Gateway({{}}).proxy_url(), 'paramiko' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "None False\n"


def test_http_and_ssh_share_the_bastion_logins(site: Site, web_port: int) -> None:
    outer, inner, node = site.sshd("outer"), site.sshd("inner"), site.sshd("node")
    gateway = site.gateway(bastion=f"{outer.address},{inner.address}", ssh_port=node.port)
    body = bytes(range(256)) * 2000

    with ThreadPoolExecutor(12) as pool:
        echoes = pool.map(lambda _: post(gateway.proxy_url(), f"http://localhost:{web_port}/", body), range(12))
        assert server_name(gateway.node(node.host)) == "node"
        assert set(echoes) == {body}

    assert (outer.logins, inner.logins, node.logins) == (1, 1, 1)
    assert gateway.explain("localhost", web_port) is None


def test_the_proxy_wants_its_password_and_ends_with_the_gateway(site: Site, web_port: int) -> None:
    gateway = site.gateway(bastion=site.sshd("bastion").address)
    url = urlsplit(gateway.proxy_url())

    for login in ("", f"{url.username}:wrong@"):
        with pytest.raises(requests.ConnectionError, match="uthentication"):
            post(f"socks5h://{login}127.0.0.1:{url.port}", f"http://127.0.0.1:{web_port}/")
    gateway.close()
    with pytest.raises(requests.ConnectionError, match="refused"):
        post(url.geturl(), f"http://127.0.0.1:{web_port}/")


@pytest.mark.parametrize(
    ("setting", "code", "words"),
    [
        ("AllowTcpForwarding yes", "tunnel_target_unreachable", "Connection refused"),
        ("AllowTcpForwarding no", "bastion_forwarding_denied", "does not permit"),
    ],
)
def test_a_failed_proxied_dial_is_explained(site: Site, setting: str, code: str, words: str) -> None:
    gateway, port = site.gateway(bastion=site.sshd("bastion", setting).address), site.closed_port()

    with pytest.raises(requests.ConnectionError):
        post(gateway.proxy_url(), f"http://127.0.0.1:{port}/")

    failure = gateway.explain("127.0.0.1", port)
    assert failure
    assert (failure.code, words in failure.cause) == (code, True)


def test_an_unreachable_node_names_hop_stage_and_reason(site: Site) -> None:
    bastion, port = site.sshd("bastion"), site.closed_port()
    node = site.gateway(bastion=bastion.address, ssh_port=port).node("127.0.0.1")

    assert fails("ssh_unreachable", node.connect).cause == (
        f"Cannot reach node {USER}@127.0.0.1:{port} (behind {USER}@127.0.0.1:{bastion.port}), "
        "at the stage forward: Connection refused."
    )


def test_a_silent_bastion_costs_one_timeout_for_all(site: Site) -> None:
    silent = site.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    gateway = site.gateway(bastion=f"127.0.0.1:{silent.getsockname()[1]}", ssh_timeout=2)
    started = time.monotonic()

    with ThreadPoolExecutor(5) as pool:
        failures = list(pool.map(lambda _: fails("bastion_unreachable", gateway.proxy_url), range(20)))

    assert time.monotonic() - started < 6
    assert all("stage banner: no answer in 2 s" in failure.cause for failure in failures)


def test_two_sites_with_one_address_share_nothing(site: Site, tmp_path: Path) -> None:
    first, second, node = site.sshd("first"), site.sshd("second"), site.sshd("node")
    site.configure(
        "".join(
            f"Host {name}\nHostName 127.0.0.1\nPort {node.port}\nProxyJump {bastion.address}\n"
            for name, bastion in (("east", first), ("west", second))
        )
    )
    gateway = site.gateway()

    assert [server_name(gateway.node(name)) for name in ("east", "west", "east")] == ["node"] * 3
    assert (first.logins, second.logins, node.logins) == (1, 1, 2)


def test_jumps_in_an_included_config_are_followed(site: Site, tmp_path: Path) -> None:
    outer, inner, node = site.sshd("outer"), site.sshd("inner"), site.sshd("node")
    (tmp_path / "included").write_text(
        f"Host pve\nPort {node.port}\nProxyJump inner\nHost inner\nPort {inner.port}\nProxyJump {outer.address}\n"
        "Match originalhost pve,inner\nHostName 127.0.0.1\n"
    )
    site.configure(f"Include {tmp_path}/included")
    lines: list[str] = []
    gateway = Gateway({"ssh_config": str(site.config)}, log=lines.append)
    site.cleanup.callback(gateway.close)

    assert server_name(gateway.node("pve")) == "node"
    assert lines == ["SSH route: " + " -> ".join(f"{USER}@127.0.0.1:{hop.port}" for hop in (outer, inner, node))]


def test_a_proxy_command_is_followed(site: Site) -> None:
    bastion, node = site.sshd("bastion"), site.sshd("node")
    site.configure(f"Host pve\nHostName 127.0.0.1\nProxyCommand ssh -F {site.config} -W %h:%p -p {bastion.port} %h")

    assert server_name(site.gateway(ssh_port=node.port).node("pve")) == "node"
    assert bastion.logins == 1


@pytest.mark.parametrize(
    ("lines", "code", "words"),
    [
        ("ProxyCommand sh -c 'echo token expired >&2'", "ssh_unreachable", "token expired"),
        ("ProxyCommand true\nProxyUseFdpass yes", "ssh_proxy_unsupported", "ProxyUseFdpass"),
        ("Host 127.0.0.1\nProxyJump 127.0.0.2\nHost 127.0.0.2\nProxyJump 127.0.0.1", "ssh_config_invalid", "circle"),
        ("ProxyJumps 127.0.0.2", "ssh_config_invalid", "line 1"),
    ],
)
def test_a_proxy_that_fails_is_never_gone_around(site: Site, lines: str, code: str, words: str) -> None:
    node = site.sshd("node")
    site.configure(lines)

    assert words in fails(code, site.node(node).connect).cause
    assert node.connections == 0


def test_without_ssh_a_plain_config_still_works(site: Site, monkeypatch: pytest.MonkeyPatch) -> None:
    bastion, node = site.sshd("bastion"), site.sshd("node")
    site.configure(f"Host pve\nHostName 127.0.0.1\nPort {node.port}\nProxyJump {bastion.address}")
    monkeypatch.setenv("PATH", str(site.directory))

    assert server_name(site.gateway().node("pve")) == "node"
    assert bastion.logins == 1
    site.configure("Include elsewhere")
    fails("ssh_config_invalid", site.node(node).connect)


@pytest.mark.parametrize(
    ("line", "settings", "user"),
    [
        ("", {}, "root"),
        ("User ops", {}, "ops"),
        ("User ops", {"ssh_user": "admin"}, "admin"),
        (f"User {USER}", {}, USER),
    ],
)
def test_a_nodes_user_defaults_to_root(site: Site, line: str, settings: dict[str, str], user: str) -> None:
    site.config.write_text(line)
    site.config.chmod(0o600)

    assert site.gateway(**settings).node("127.0.0.1").describe() == f"{user}@127.0.0.1:22"


def test_node_settings_do_not_apply_to_bastions(site: Site) -> None:
    gateway = site.gateway(bastion="127.0.0.2", ssh_user="admin", ssh_port=2222)

    assert gateway.node("::1").describe() == f"{USER}@127.0.0.2:22 -> admin@[::1]:2222"


def test_ipv6(site: Site) -> None:
    try:
        reserve_port("::1").close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    bastion, node = site.sshd("bastion", host="::1"), site.sshd("node", host="::1")

    assert server_name(site.node(node, bastion=bastion.address)) == "node"
