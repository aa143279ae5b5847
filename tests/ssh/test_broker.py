"""The broker as a process: its death, its clients' deaths, and the private one inside a module."""

import os
import signal
import socket
import stat
import subprocess
import sys
import textwrap
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._ssh.gateway import Gateway
from support.ansible import playbook

from .checks import fails, processes_naming, server_name
from .servers import Site, eventually

pytestmark = pytest.mark.skipif(not Path("/proc/self").exists(), reason="finds the broker in /proc")

OWNER = """
import sys
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._controller.broker import broker_socket
for line in sys.stdin:
    print(broker_socket(), flush=True)
"""

OTHER_USER = """
import socket, sys
with socket.socket(socket.AF_UNIX) as broker:
    broker.settimeout(10)
    print("denied" if broker.connect_ex("broker") else broker.recv(1))
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as proxy:
    proxy.sendall(bytes([5, 1, 0]))
    print(proxy.recv(2).hex())
"""


@pytest.fixture
def broker_socket(site: Site) -> Callable[[], str]:
    """Stand in for ansible-playbook with a process that owns a broker until the test ends."""
    env = os.environ | {"ANSIBLE_LOCAL_TEMP": str(site.directory / "local"), "PROXMOX_TOKEN_SECRET": "hunter2"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    owner = site.cleanup.enter_context(subprocess.Popen([sys.executable, "-c", OWNER], env=env, text=True, **pipes))

    def ask() -> str:
        print(file=owner.stdin, flush=True)
        return owner.stdout.readline().strip()

    return ask


def broker_pid(path: str) -> int:
    (pid,) = processes_naming(Path(path).parent)
    return pid


def is_listening(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0


def test_the_broker_is_private_and_holds_no_pipe_or_secret(site: Site, broker_socket: Callable[[], str]) -> None:
    path = broker_socket()
    process = Path(f"/proc/{broker_pid(path)}")

    assert broker_socket() == path
    assert stat.S_IMODE(Path(path).parent.stat().st_mode) == 0o700
    assert not [name for name in "012" if str((process / "fd" / name).readlink()).startswith("pipe:")]
    assert b"hunter2" not in (process / "environ").read_bytes()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_can_use_neither_socket_nor_port(site: Site, broker_socket: Callable[[], str]) -> None:
    gateway = Gateway({"ssh_config": str(site.config), "bastion": site.sshd("bastion").address}, broker_socket)
    command = ["/usr/bin/python3", "-I", "-c", OTHER_USER, str(urlsplit(gateway.proxy_url()).port)]
    path = Path(broker_socket())

    def answers() -> list[str]:
        return subprocess.check_output(command, cwd=path.parent, user=65534, group=65534, text=True).split()

    assert answers() == ["denied", "05ff"]
    path.parent.chmod(0o755)
    path.chmod(0o777)
    assert answers() == ["b''", "05ff"]


def test_a_killed_broker_is_replaced_and_its_leftovers_cleared(site: Site, broker_socket: Callable[[], str]) -> None:
    relay, folder = site.relay(site.sshd("node")), site.directory / "snippets"
    node = Gateway({"ssh_config": str(site.config), "ssh_port": relay.port}, broker_socket).node("127.0.0.1")
    node.write_files({f"{folder}/a": b"old"}, 0o600)
    path = broker_socket()
    relay.budget, relay.stalls = 300_000, True

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(node.write_files, {f"{folder}/a": bytes(1_000_000)}, 0o600)
        assert relay.tripped.wait(20)
        os.kill(broker_pid(path), signal.SIGKILL)
        fails("broker_lost", writing.result)
    relay.mend()
    # The kernel closes a dying process's sockets one by one.
    assert eventually(lambda: not is_listening(path))

    assert (folder / "a").read_text() == "old"
    assert len(list(folder.iterdir())) == 2
    node.write_files({f"{folder}/a": b"new"}, 0o600)
    assert [(file.name, file.read_text()) for file in folder.iterdir()] == [("a", "new")]
    assert not Path(path).parent.exists()


def test_a_killed_worker_cancels_its_write(site: Site, broker_socket: Callable[[], str]) -> None:
    server, folder = site.sshd("node"), site.directory / "snippets"
    relay = site.relay(server)
    settings = {"ssh_config": str(site.config), "ssh_port": relay.port}
    node = Gateway(settings, broker_socket).node("127.0.0.1")
    node.write_files({f"{folder}/a": b"old"}, 0o600)
    relay.budget, relay.stalls = 300_000, True
    script = f"""
        from {Gateway.__module__} import Gateway
        node = Gateway({settings!r}, lambda: {broker_socket()!r}).node("127.0.0.1")
        node.write_files({{"{folder}/a": bytes(1_000_000)}}, 0o600)
    """

    with subprocess.Popen([sys.executable, "-c", textwrap.dedent(script)]) as worker:
        assert relay.tripped.wait(20)
        worker.kill()
    relay.mend()

    assert eventually(lambda: len(list(folder.iterdir())) == 1)
    assert (folder / "a").read_text() == "old"
    assert (server_name(node), server.logins) == ("node", 1)


def test_a_module_carries_its_own_broker(site: Site, tmp_path: Path) -> None:
    server = site.sshd("node")
    (tmp_path / "library").mkdir()
    module = f"""
        from ansible.module_utils.basic import AnsibleModule
        from {Gateway.__module__} import Gateway
        import sys
        module = AnsibleModule({{}})
        gateway = Gateway({{"ssh_config": "{site.config}", "ssh_port": {server.port}}})
        gateway.node("127.0.0.1").write_files({{"{tmp_path}/written": b"text"}}, 0o600)
        gateway.close()
        module.exit_json(files=[loaded.__file__ for name, loaded in sys.modules.items() if "._ssh." in name])
    """
    (tmp_path / "library" / "writer.py").write_text("#!/usr/bin/python\n" + textwrap.dedent(module))
    plays = [{"hosts": "localhost", "gather_facts": False, "tasks": [{"writer": {}}]}]

    run = playbook({"ANSIBLE_LIBRARY": str(tmp_path / "library")}, plays)

    assert run.rc == 0, run.output
    assert {".zip/" in file for file in run.results[0].result["files"]} == {True}
    assert (tmp_path / "written").read_text() == "text"
