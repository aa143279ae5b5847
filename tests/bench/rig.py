"""A lab behind a slow link, and timed commands against it."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lab import Lab
from support.ansible import BIN
from support.crowd import NODES

FORKS = 10
RTT = 40
PLAYS = Path(__file__).parent / "plays"


class Rig(ExitStack):
    def __init__(self, scratch, rounds, peer_rounds=1):
        super().__init__()
        self.scratch = scratch
        self.rounds = range(rounds)
        self.peer_rounds = range(peer_rounds)

    def __enter__(self):
        super().__enter__()
        self.lab = self.enter_context(Lab(rtt=RTT))
        self.lab.cluster.set_timing(task=0, fork=0)
        self.ssh_config = self.lab.env["PROXMOX_SSH_CONFIG"]
        (self.scratch / "ansible.cfg").touch()
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PROXMOX_", "ANSIBLE_", "PYTHONDONTWRITEBYTECODE"))
            and not name.lower().endswith("_proxy")
        }
        self.env = inherited | self.lab.env
        self.env |= {
            "LC_ALL": "C.UTF-8",
            "ANSIBLE_CONFIG": str(self.scratch / "ansible.cfg"),
            "ANSIBLE_FORKS": str(FORKS),
            "ANSIBLE_PIPELINING": "1",
            "ANSIBLE_SSH_ARGS": f"-F {self.ssh_config} -o ControlMaster=auto -o ControlPersist=600",
            "ANSIBLE_SSH_CONTROL_PATH_DIR": str(self.scratch / "masters"),
            "ANSIBLE_SSH_TRANSFER_METHOD": "piped",
        }
        return self

    def file(self, name, data):
        (self.scratch / name).write_text(json.dumps(data))
        return self.scratch / name

    def timed(self, *argv, env=None):
        """Seconds from start to exit. No run inherits an open connection. The output is in `self.output`."""
        with (self.scratch / "output").open("w") as output:
            started = time.perf_counter()
            done = subprocess.run(
                argv, env=self.env | (env or {}), stdin=subprocess.DEVNULL, stdout=output, stderr=output, check=False
            )
            seconds = time.perf_counter() - started
        for master in self.scratch.glob("masters/*"):
            subprocess.run(
                ["ssh", "-F", os.devnull, "-S", master, "-O", "exit", "master"], capture_output=True, check=False
            )
        self.output = (self.scratch / "output").read_text()
        if done.returncode:
            sys.exit(f"{' '.join(map(str, argv))} failed:\n{self.output[-4000:]}")
        return seconds

    def play(self, playbook, inventory, *args, env=None):
        source = PLAYS / playbook if playbook.endswith(".yml") else playbook
        return self.timed(BIN / "ansible-playbook", source, "-i", self.file("hosts.json", inventory), *args, env=env)

    def requests_of(self, work):
        """What `work` returns, and how many API requests came meanwhile."""
        mark = len(self.lab.requests())
        return work(), len(self.lab.requests()) - mark

    def peak_mebibytes(self, work):
        """Of all processes of the commands that `work` runs, the broker included. Sampling slows them down."""
        peak = 0
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(work)
            while wait([running], 0.2).not_done:
                peak = max(peak, sum(self._kibibytes()))
        running.result()
        return peak / 1024

    def _kibibytes(self):
        """A page that forks share counts once."""
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if self.env["ANSIBLE_CONFIG"].encode() in (process / "environ").read_bytes():
                    yield from map(int, re.findall(r"(?m)^Pss:\s+(\d+)", (process / "smaps_rollup").read_text()))

    @contextmanager
    def peer_tunnel(self):
        """The environment that sends the peer through ssh -D, whose login is not timed."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        options = ["-F", self.ssh_config, "-o", "ExitOnForwardFailure=yes", "-D", f"127.0.0.1:{port}"]
        ready = ["-o", "PermitLocalCommand=yes", "-o", "LocalCommand=echo ready", "-N", "bastion"]
        with subprocess.Popen(["ssh", *options, *ready], stdout=subprocess.PIPE) as tunnel:
            try:
                if not tunnel.stdout.readline():
                    sys.exit("ssh -D did not start.")
                yield {"https_proxy": f"socks5h://127.0.0.1:{port}", "REQUESTS_CA_BUNDLE": self.env["PROXMOX_CA_PATH"]}
            finally:
                tunnel.terminate()


def node_hosts():
    """The nodes as Ansible's own SSH plugin is best given them."""
    tuned = {"ansible_python_interpreter": "/usr/bin/python3", "ansible_remote_tmp": "/tmp"}
    return {"hosts": dict.fromkeys(NODES), "vars": tuned}


def require(condition, what):
    if not condition:
        sys.exit(f"The benchmark is void: {what}.")
