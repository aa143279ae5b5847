"""The process inside the lab's namespaces. It reports on stdout when ready, and stops when its stdin ends."""

import json
import os
import resource
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import traceback
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from . import control
from .entrance import Entrance
from .guests.hypervisor import LabHypervisor
from .network import Acceptor, relay_to, reserve_port
from .plan import BASTIONS, DOMAIN_CONTROLLER, GATEWAY, NODES, LabUnavailable, Settings, say
from .pve import Cluster, NodeSpec, make_certificate, serve
from .qemu.hypervisor import QemuHypervisor
from .servers import SshServers


class Supervisor:
    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        self._settings = settings
        self._stack = stack
        self._directory = Path(settings.directory)
        self._acceptor = Acceptor()
        self._password = secrets.token_hex(12)
        self._controls: dict[str, Any] = {"run": _run}  # what a test can call

    def start(self) -> dict[str, str]:
        """Start every part, and return the variables to export."""
        self._prepare_directory()
        if self._settings.private_network:
            self._prepare_network()
        windows = self._start_windows() if self._settings.windows else None
        ssh_port, api_port = self._port(22), self._port(8006)
        servers = SshServers(self._settings, self._password)
        starting = servers.start(self._stack, self._behind_delay(ssh_port))
        image = self._settings.image
        qemu = QemuHypervisor(Path(image), self._directory / "private" / "qemu", ssh_port) if image else None
        hypervisor = LabHypervisor(self._directory, self._settings.isolation, self._acceptor, ssh_port, windows, qemu)
        env = self._start_api(api_port, servers.local_path, hypervisor)
        for name, process in starting:
            servers.await_listening(name, process)
        env |= servers.write_client_files(
            ssh_port, {name: self._open_entrance(name, ssh_port) for name in self._settings.entrances}
        )
        self._stack.callback(control.serve(self._directory / "private" / "control", self._controls))
        env |= {"LAB_DIR": str(self._directory), "LAB_ROOT_PASSWORD": self._password}
        return env | (windows.env if windows else {})

    def _prepare_directory(self) -> None:
        self._directory.chmod(0o711)
        for name in ("private", "nodes", "shared"):
            (self._directory / name).mkdir(0o700)
        for name in ("api.jsonl", "logins.jsonl", "sshd.log"):
            (self._directory / name).touch()

    def _prepare_network(self) -> None:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        names = {"localhost": "127.0.0.1", socket.gethostname(): "127.0.1.1", **BASTIONS, **NODES}
        files = {
            "hosts": "".join(f"{address} {name}\n" for name, address in names.items()),
            "resolv.conf": f"nameserver {GATEWAY}\n",
        }
        for name, text in files.items():
            source, target = self._directory / "private" / name, Path("/etc", name)
            source.write_text(text)
            if target.exists():
                subprocess.run(["mount", "--no-mtab", "--bind", source, target], check=True)

    def _start_windows(self) -> Any:
        from .windows import WindowsSite

        say("Starting the domain controller")
        (self._directory / "windows").mkdir()
        return self._stack.enter_context(WindowsSite(self._directory / "windows", DOMAIN_CONTROLLER))

    def _port(self, usual: int) -> int:
        return usual if self._settings.private_network else reserve_port(self._stack)

    def _behind_delay(self, port: int) -> int:
        """Return the port for the nodes' servers. With no bastion to add the latency, a relay takes the public one."""
        if not (self._settings.direct and self._settings.rtt):
            return port
        hidden = reserve_port(self._stack)
        for address in NODES.values():
            listener = socket.create_server((address, port), backlog=1024)
            self._acceptor.add(listener, relay_to((address, hidden), self._settings.rtt))
        return hidden

    def _open_entrance(self, name: str, ssh_port: int) -> int:
        listener = socket.socket(fileno=self._settings.entrances[name])
        self._controls[name] = Entrance(self._controls["cluster"], (BASTIONS[name], ssh_port), self._settings.rtt)
        self._acceptor.add(listener, self._controls[name].admit)
        return int(listener.getsockname()[1])

    def _start_api(self, port: int, local_path: str, hypervisor: LabHypervisor) -> dict[str, str]:
        cluster = Cluster(
            self._settings.pve,
            [NodeSpec(name, address, self._directory / "nodes" / name) for name, address in NODES.items()],
            local_path=local_path,
            shared_dir=self._directory / "shared",
            root_password=self._password,
            hypervisor=hypervisor,
        )
        self._stack.callback(cluster.close)
        if cluster.schema_path is None:
            say("Proxmox's API schema file is absent, so requests are not validated against it.")
        (self._directory / "tls").mkdir(0o700)
        ca, certificate, key = make_certificate(self._directory / "tls", [*NODES, *NODES.values()])
        hidden = self._behind_delay(port)
        for address in NODES.values():
            server = serve(cluster, address, hidden, certificate, key, self._directory / "api.jsonl")
            self._stack.callback(server.close)
        self._controls["cluster"] = cluster
        token, secret = cluster.add_token()
        user, token_id = token.split("!")
        return {
            "PROXMOX_HOST": NODES["pve1"],
            "PROXMOX_PORT": str(port),
            "PROXMOX_USER": user,
            "PROXMOX_TOKEN_ID": token_id,
            "PROXMOX_TOKEN_SECRET": secret,
            "PROXMOX_CA_PATH": str(ca),
        }


def _run(argv: list[str], text: str, env: dict[str, str], cwd: str, timeout: float) -> tuple[int, str, str]:
    env = os.environ | env | {"PATH": f"{env['PATH']}:{os.environ['PATH']}"}
    done = subprocess.run(
        argv, input=text, env=env, cwd=cwd, timeout=timeout, capture_output=True, errors="replace", check=False
    )
    return done.returncode, done.stdout, done.stderr


def _announce_limits(settings: Settings) -> None:
    if settings.isolation != "root":
        say("Without root there is no network namespace, so more than the bastion can be reached, and no Windows part.")
    if settings.isolation == "none":
        say("User namespaces are off too: every SSH host has this machine's name and files, and only your account.")


def _supervise(settings: Settings, report: int) -> None:
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, settings.directory, ignore_errors=True)
        try:
            answer: dict[str, Any] = {"env": Supervisor(settings, stack).start()}
        except Exception as error:  # noqa: BLE001 - reported to the process outside
            if not isinstance(error, LabUnavailable):
                traceback.print_exc()
            answer = {"error": f"The lab did not start: {error}"}
        with suppress(BrokenPipeError):
            os.write(report, json.dumps(answer).encode() + b"\n")
            sys.stdin.buffer.read(1)


def main() -> None:
    settings = Settings(**json.loads(sys.argv[1]))
    report = os.dup(1)
    os.dup2(2, 1)
    os.umask(0o022)
    _unused, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536), most))
    _announce_limits(settings)
    _supervise(settings, report)
    if settings.isolation != "root":
        # There is no PID namespace to end what is left, but this process leads a group of its own.
        os.killpg(os.getpid(), signal.SIGTERM)
    os._exit(0)  # without waiting for the servers' threads


if __name__ == "__main__":
    main()
