"""The SSH servers of the bastion and the nodes, and the client files that go with them."""

import subprocess
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from .keys import KeyPair, make_host_keys, make_key
from .network import in_background
from .plan import BASTIONS, NODES, LabUnavailable, Settings
from .sshd import Account, SshHost, login_name, record_logins


class SshServers:
    def __init__(self, settings: Settings, password: str) -> None:
        self._settings = settings
        self._directory = Path(settings.directory)
        self._key = make_key("lab")
        self._password_hash = _hash(password)
        # Without a mount per node, one path can still mean a different directory to each node's SFTP server.
        self.local_path = "/proc/self/cwd" if settings.isolation == "none" else "/var/lib/vz"
        self._hosts = {address: self._node(name) for name, address in NODES.items()}
        self._hosts |= {BASTIONS[name]: self._host(name, "ops") for name in settings.entrances}

    def start(self, stack: ExitStack, port: int) -> list[tuple[str, subprocess.Popen[str]]]:
        """Start every server without waiting for it; pass each item to `await_listening`."""
        started = []
        for address, host in self._hosts.items():
            host.write()
            command = host.command("-D", "-o", f"ListenAddress={address}:{port}")
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
            stack.callback(process.terminate)
            started.append((host.name, process))
        return started

    def await_listening(self, name: str, process: subprocess.Popen[str]) -> None:
        assert process.stderr
        messages = []
        for message in process.stderr:
            if message.startswith("Server listening"):
                in_background(record_logins, process.stderr, name, self._directory)
                return
            messages.append(message.strip())
        raise LabUnavailable(f"The SSH server of {name} did not start: {' '.join(messages)}")

    def write_client_files(self, port: int, bastion_ports: dict[str, int]) -> dict[str, str]:
        """Write the key, known_hosts and ssh_config, and return the variables that name them."""
        directory = self._directory / "ssh"
        directory.mkdir(0o700)
        self._key.write(directory / "id_ed25519")
        (directory / "known_hosts").write_text("".join(self._known_hosts(port, bastion_ports)))
        (directory / "config").write_text("\n".join(self._client_config(directory, port, bastion_ports)) + "\n")
        env = {
            "PROXMOX_SSH_CONFIG": str(directory / "config"),
            "PROXMOX_SSH_USER": self._user("root"),
            "PROXMOX_SSH_PRIVATE_KEY_FILE": str(directory / "id_ed25519"),
            "LAB_SSH_PUBLIC_KEY": self._key.public,
        }
        for variable, bastion_port in zip(
            ("PROXMOX_BASTION", "LAB_SECOND_BASTION"), bastion_ports.values(), strict=False
        ):
            env[variable] = f"{self._user('ops')}@127.0.0.1:{bastion_port}"
        return env

    def _user(self, wanted: str) -> str:
        return login_name(wanted, self._settings.isolation)

    def _host(self, name: str, user: str, **more: Any) -> SshHost:
        account = Account(self._user(user), (self._key.public,), self._password_hash, superuser=user == "root")
        root = self._directory / "private" / "servers" / name
        return SshHost(name, root, self._settings.isolation, [account], make_host_keys(name), **more)

    def _node(self, name: str) -> SshHost:
        storage = self._directory / "nodes" / name
        (storage / "snippets").mkdir(parents=True)
        if self._settings.isolation == "none":
            return self._host(name, "root", sftp_directory=storage)
        return self._host(name, "root", binds={self.local_path: storage}, own_etc=True)

    def _known_hosts(self, port: int, bastion_ports: dict[str, int]) -> Iterable[str]:
        for address, host in self._hosts.items():
            if host.name in bastion_ports:
                yield from _known(f"[127.0.0.1]:{bastion_ports[host.name]}", host.host_keys.values())
            else:
                yield from _known(address if port == 22 else f"[{address}]:{port}", host.host_keys.values())

    def _client_config(self, directory: Path, port: int, bastion_ports: dict[str, int]) -> Iterable[str]:
        for name, bastion_port in bastion_ports.items():
            yield f"Host {name}\n  HostName 127.0.0.1\n  Port {bastion_port}\n  User {self._user('ops')}"
        if bastion_ports:
            yield f"Host {' '.join(NODES)}\n  ProxyJump bastion"
        for name, address in NODES.items():
            yield f"Host {name} {address}\n  HostName {address}\n  User {self._user('root')}"
        yield f"Host *\n  Port {port}\n  IdentityFile {directory}/id_ed25519\n  IdentitiesOnly yes"
        yield f"  UserKnownHostsFile {directory}/known_hosts\n  GlobalKnownHostsFile /dev/null\n  UpdateHostKeys no"


def _known(name: str, keys: Iterable[KeyPair]) -> Iterable[str]:
    return (f"{name} {key.public.rsplit(' ', 1)[0]}\n" for key in keys)


def _hash(password: str) -> str:
    try:
        done = subprocess.run(
            ["openssl", "passwd", "-6", "-stdin"], input=password, capture_output=True, text=True, check=False
        )
    except FileNotFoundError:
        raise LabUnavailable("openssl is not installed. Run tests/tools/install-lab.") from None
    return done.stdout.strip()
