"""An sshd that turns connections away, and a bastion that falls silent."""

import socket
import subprocess
import threading
import time

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import parse_login, resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.api import Api

from .checks import fails, server_name
from .nodes import Proxmox
from .servers import SSHD, Relay, Site, Sshd, eventually


def crowd(site: Site, server: Sshd) -> socket.socket:
    """A connection that takes the only place for unfinished logins."""
    waiting = site.cleanup.enter_context(socket.create_connection((server.host, server.port)))
    assert waiting.recv(100).startswith(b"SSH-2.0")
    return waiting


@pytest.mark.parametrize("route", ["direct", "bastion", "command"])
def test_a_login_waits_for_its_turn_under_max_startups(site: Site, route: str) -> None:
    server = site.sshd("node", "MaxStartups 1")
    bastion = site.sshd("bastion")
    if route == "command":
        site.configure(f"Match originalhost 127.0.0.1 user *\nProxyCommand ssh -F {site.config} -W %h:%p jump")
        site.config.write_text(f"Host jump\nHostName 127.0.0.1\nPort {bastion.port}\n{site.config.read_text()}")
    waiting = crowd(site, server)

    def make_way() -> None:
        eventually(lambda: server.count("drop connection"))
        time.sleep(2)
        waiting.close()

    threading.Thread(target=make_way, daemon=True).start()

    assert server_name(site.node(server, bastion=bastion.address if route == "bastion" else None)) == "node"
    assert server.count("drop connection")


def test_a_server_that_stays_crowded_is_named_with_its_settings(site: Site) -> None:
    bastion = site.sshd("bastion", "MaxStartups 1")
    crowd(site, bastion)

    failure = fails("bastion_unreachable", site.gateway(bastion=bastion.address, ssh_timeout=1).proxy_url)

    assert "turned every connection away" in failure.cause and "MaxStartups" in failure.fix


def test_a_login_waits_out_a_penalty(site: Site) -> None:
    if (
        b"Bad configuration"
        in subprocess.run([SSHD, "-t", "-oPerSourcePenalties=no"], capture_output=True, check=False).stderr
    ):
        pytest.skip("PerSourcePenalties came with OpenSSH 9.8.")
    server = site.sshd("node", "PerSourcePenalties noauth:3s min:1s")
    crowd(site, server).close()
    assert eventually(lambda: server.count("activating"))

    assert server_name(site.node(server)) == "node"
    assert server.count("drop connection")


def stalling(site: Site, name: str = "bastion") -> Relay:
    relay = site.relay(site.sshd(name))
    relay.stalls = True
    return relay


def api_through(site: Site, proxmox: Proxmox, relay: Relay, **settings: int) -> Api:
    gateway = site.gateway(bastion=f"127.0.0.1:{relay.port}", ssh_timeout=2)
    gateway.proxy_url()
    return Api(parse_login(resolve_settings(settings, {}, proxmox.env)), gateway)


@pytest.mark.parametrize("api_timeout", [1, 45])
@pytest.mark.parametrize("connected", [True, False])
def test_a_stalled_bastion_is_blamed_and_not_the_api(
    site: Site, proxmox: Proxmox, connected: bool, api_timeout: int
) -> None:
    relay = stalling(site)
    api = api_through(site, proxmox, relay, api_timeout=api_timeout)
    if connected:
        api.get("version")
    relay.budget = 0

    failure = fails("api_answer_lost" if connected else "ssh_connection_lost", api.request, "GET", "version")

    assert "connection to bastion" in failure.cause and "stopped answering" in failure.cause
    assert "api_timeout" not in failure.fix


def test_a_slow_api_is_not_laid_to_a_bastion_that_answers(site: Site, proxmox: Proxmox) -> None:
    api = api_through(site, proxmox, stalling(site), api_timeout=1)
    proxmox.rewrite("/version", lambda _answer: time.sleep(1.5))

    failure = fails("api_answer_lost", api.request, "GET", "version")

    assert "bastion" not in failure.cause and "api_timeout" in failure.fix


@pytest.mark.parametrize("budget", [0, 200], ids=["forward", "handshake"])
def test_a_stalled_bastion_is_blamed_and_not_the_node(site: Site, budget: int) -> None:
    relay, node = stalling(site), site.sshd("node")
    gateway = site.gateway(bastion=f"127.0.0.1:{relay.port}", ssh_port=node.port, ssh_timeout=1)
    gateway.proxy_url()
    time.sleep(0.1)
    relay.budget = budget

    failure = fails("ssh_connection_lost", gateway.node(node.host).connect)
    relay.mend()

    assert failure.cause.startswith("The connection to bastion")
    assert server_name(gateway.node(node.host)) == "node"
