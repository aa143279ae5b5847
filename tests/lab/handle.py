"""The outside of the lab: starts the supervisor, talks to it, and stops it."""

import dataclasses
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

from .control import Proxy
from .journal import Journal
from .plan import BASTIONS, Isolation, LabUnavailable, Settings

TESTS = Path(__file__).resolve().parent.parent
SYSTEM_PATH = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
# When the first process of a PID namespace ends, the kernel ends the rest. That one is a shell, which reaps orphans.
NAMESPACES = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
INIT = ["sh", "-c", '"$@"; exit $?', "init"]


class Lab:
    """A running lab, as a context manager. `env` holds the variables that it exports."""

    env: dict[str, str]
    dir: Path
    cluster: Any  # forwards method calls to the simulator's Cluster
    bastion: Any  # and these to the Entrance of the first bastion
    requests: Journal  # every API request so far: method, path, status, bytes
    logins: Journal  # every successful SSH login so far: host, user

    def __init__(
        self,
        pve: int = 9,
        rtt: float = 0,
        direct: bool = False,
        windows: bool = False,
        image: Path | None = None,
        bastions: int = 1,
    ) -> None:
        self._bastions = [] if direct else list(BASTIONS)[:bastions]
        self._options: dict[str, Any] = {"pve": pve, "rtt": rtt, "direct": direct, "windows": windows}
        self._options["image"] = str(image.resolve()) if image else None
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        _check(self._options["direct"], self._options["windows"], self._options["image"])
        with ExitStack() as stack:
            # Not TMPDIR: socket paths must be short, and the SSH hosts cover /home and /run with their own.
            self.dir = Path(tempfile.mkdtemp(prefix="lab-", dir="/tmp"))
            stack.callback(shutil.rmtree, self.dir, ignore_errors=True)
            supervisor = self._spawn()
            stack.callback(_stop, supervisor)
            self.env = _await_ready(supervisor) | _client_environment(self.dir)
            self.cluster, self.bastion = self._proxy("cluster"), self._proxy("bastion")
            self.requests, self.logins = Journal(self.dir / "api.jsonl"), Journal(self.dir / "logins.jsonl")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run_inside(
        self,
        argv: Sequence[str | Path],
        *,
        input: str = "",
        env: Mapping[str, str] | None = None,
        timeout: float = 300,
    ) -> subprocess.CompletedProcess[str]:
        """Run a command behind the bastion, with the lab's variables, and capture its output."""
        status, stdout, stderr = self._proxy("run")(argv, input, self.env | dict(env or {}), Path.cwd(), timeout)
        return subprocess.CompletedProcess(argv, status, stdout, stderr)

    def _proxy(self, name: str) -> Proxy:
        return Proxy(self.dir / "private" / "control", name)

    def _spawn(self) -> subprocess.Popen[bytes]:
        with ExitStack() as stack:
            entrances = {
                name: stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024)).fileno()
                for name in self._bastions
            }
            settings = Settings(str(self.dir), isolation=isolation(), entrances=entrances, **self._options)
            argv = [sys.executable, "-m", "lab.supervisor", json.dumps(dataclasses.asdict(settings))]
            if settings.isolation == "root":
                argv = [*NAMESPACES, *(["--net"] if settings.private_network else []), *INIT, *argv]
            return subprocess.Popen(
                argv,
                cwd=TESTS,
                env=_supervisor_environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                pass_fds=list(entrances.values()),
                start_new_session=True,
            )


@cache
def isolation() -> Isolation:
    """Find out how far this machine lets us keep the lab's hosts apart."""
    if os.geteuid() != 0:
        probe = ["unshare", "--map-current-user", "--keep-caps", "--mount", "--uts", "mount", "--bind", "/tmp", "/home"]
        return "user" if _succeeds(probe) else "none"
    if not _succeeds([*NAMESPACES, "--net", "--uts", "true"]):
        raise LabUnavailable(
            "Root may not create namespaces here. Run as another user, or give the container CAP_SYS_ADMIN."
        )
    return "root"


def _succeeds(argv: list[str]) -> bool:
    return shutil.which(argv[0]) is not None and subprocess.run(argv, capture_output=True, check=False).returncode == 0


def _check(direct: bool, windows: bool, image: str | None) -> None:
    missing = [name for name in ("sshd", "ssh", "ip") if not shutil.which(name, path=SYSTEM_PATH)]
    if missing:
        raise LabUnavailable(f"Not installed: {', '.join(missing)}. Run tests/tools/install-lab.")
    if windows and direct:
        raise LabUnavailable("--windows needs the network namespace, which --direct drops. Leave out one of them.")
    if windows and isolation() != "root":
        raise LabUnavailable("The Windows part needs root.")
    if image and (direct or isolation() != "root"):
        # Such guests report addresses outside 127.0.0.0/8, and only the namespace keeps a client from reaching one.
        raise LabUnavailable("Guests under QEMU need the network namespace, so root, and not --direct.")


def _supervisor_environment() -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PROXMOX_") and not name.lower().endswith("_proxy")
    }
    return kept | {"PATH": SYSTEM_PATH}


def _client_environment(directory: Path) -> dict[str, str]:
    (directory / "ansible-home").mkdir()
    return {
        "PATH": f"{Path(sys.executable).parent}:{os.environ.get('PATH', os.defpath)}",
        "ANSIBLE_HOME": str(directory / "ansible-home"),
    }


def _await_ready(supervisor: subprocess.Popen[bytes]) -> dict[str, str]:
    assert supervisor.stdout
    with supervisor.stdout:
        line = supervisor.stdout.readline()
    answer = json.loads(line) if line else {"error": "The supervisor ended early; see its output on stderr."}
    if "error" in answer:
        raise LabUnavailable(answer["error"])
    return dict(answer["env"])


def _stop(supervisor: subprocess.Popen[bytes]) -> None:
    assert supervisor.stdin
    # A byte as well as the end of input, because a fork of this process may still hold the pipe.
    with suppress(BrokenPipeError), supervisor.stdin:
        supervisor.stdin.write(b"\n")
    try:
        supervisor.wait(30)
    except subprocess.TimeoutExpired:
        supervisor.kill()
        supervisor.wait()
