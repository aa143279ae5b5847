"""Log in to a lab's guest with OpenSSH, by a key of the test's own."""

import subprocess
import tempfile
from pathlib import Path

from lab import Lab
from lab.keys import KeyPair


def log_in(lab: Lab, key: KeyPair, user: str, address: str, command: str = "true") -> str | None:
    """The command's output, or None if the guest refuses the key."""
    config = lab.env["PROXMOX_SSH_CONFIG"]
    port = next(line for line in _ssh("-F", config, "-G", address).stdout.splitlines() if line.startswith("port "))
    with tempfile.TemporaryDirectory() as folder:
        key.write(Path(folder, "key"))
        options = {
            "IdentityFile": f"{folder}/key",
            "IdentitiesOnly": "yes",
            "BatchMode": "yes",
            "Port": port.removeprefix("port "),
            "UserKnownHostsFile": "/dev/null",
            "StrictHostKeyChecking": "no",
            "ProxyCommand": f"ssh -F '{config}' -W %h:%p bastion",
        }
        done = _ssh(
            "-F", "none", *(f"-o{name}={value}" for name, value in options.items()), f"{user}@{address}", command
        )
    if "Permission denied (publickey" in done.stderr:
        return None
    assert done.returncode == 0, done.stderr
    return done.stdout


def _ssh(*args: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["ssh", *args], capture_output=True, text=True, check=False, stdin=subprocess.DEVNULL)
