"""Where a Linux guest's agent works: namespaces of its own, as an account that owns nothing on the real machine."""

import errno
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from .agent import System
from .cloud_config import DEFAULT_USER
from .execution import Execution
from .keyring import Keyring, home_of

_ID = 60999
_ENVIRONMENT = {"PATH": "/run/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
_FILES = {"etc/passwd": f"root:x:{_ID}:{_ID}::/root:/bin/sh\n", "etc/group": f"root:x:{_ID}:\n"}
_IMAGE_CONFIG = {"etc-layer/cloud/cloud.cfg": f"system_info:\n  default_user:\n    name: {DEFAULT_USER}\n"}
# Every place where any account may write is among these. /tmp is last, since it holds the others' sources.
_DIRECTORIES = ("etc/ssh", "dev/shm", "home", "root", "run", "var/lib", "var/log", "var/tmp", "tmp")
_LOST_AT_POWER_OFF = ("dev/shm", "run", "tmp")

# Arguments: host name, the guest's tree, then the paths to cover. It keeps the namespaces until its input ends.
_HOLD = """
hostname "$1"; tree=$2; shift 2
mount --no-mtab -t overlay -o "lowerdir=$tree/etc-layer:/etc" none /etc 2>/dev/null || :
for path; do [ ! -e "/$path" ] || mount --no-mtab --bind "$tree/$path" "/$path"; done
echo ready
read -r _
"""


class LinuxSystem(System, Protocol):
    @property
    def accounts(self) -> Sequence[str]: ...


class LinuxWorkspace:
    """Costs nothing until the first command or write."""

    def __init__(self, tree: Path, system: LinuxSystem, keyring: Keyring) -> None:
        self._tree = tree
        self._system = system
        self._holder: subprocess.Popen[bytes] | None = None
        self._shown: object = None
        self._keyring = keyring
        self._shared: dict[str, str] = {}  # each account's keys, as both sides last had them

    def start(self, argv: Sequence[str], stdin: bytes) -> Execution:
        if not shutil.which(argv[0], path=_ENVIRONMENT["PATH"]):
            raise OSError(errno.ENOENT, "No such file or directory")
        return Execution(self._inside(argv), stdin, _ENVIRONMENT, Path("/"))

    def read(self, path: str) -> bytes:
        if not self._tree.exists() and not path.startswith(("/etc/passwd", "/home/", "/root/")):
            raise OSError(errno.ENOENT, "No such file or directory")
        return self._run(["cat", "--", path], b"")

    def write(self, path: str, data: bytes, *, append: bool) -> None:
        self._run(["tee", *(["-a"] if append else []), "--", path], data)

    def run(self, argv: Sequence[str]) -> None:
        self._run(argv, b"")

    def give(self, files: Mapping[str, str]) -> None:
        """Files that the agent's account may run, change and remove."""
        for name, content in files.items():
            path = self._tree / name.lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            path.write_text(content, encoding="utf-8")
            path.chmod(0o700)
            for each in (path, *path.parents[:2]):
                if each != self._tree:
                    os.chown(each, _ID, _ID)

    def take(self, path: str) -> str:
        """A file's content, which leaves it empty."""
        content = self.read(path).decode() if (self._tree / path.lstrip("/")).lstat().st_size else ""
        self.give({path: ""})
        return content

    def has(self, path: str) -> bool:
        return (self._tree / path.lstrip("/")).exists()

    def forget(self, directory: str) -> None:
        shutil.rmtree(self._tree / directory.lstrip("/"), ignore_errors=True)
        self._shown = None

    def share_keys(self) -> None:
        """The agent's account cannot write to another's files, so it has copies that are kept alike."""
        copies = Keyring(self._tree)
        for account in self._system.accounts if self._holder else ():
            if account in self._shared and copies.read(account) != self._shared[account]:
                self._keyring.write(account, copies.read(account))
            if (keys := self._keyring.read(account)) != self._shared.get(account):
                self.give({f"{home_of(account)}/.ssh/authorized_keys": keys})
                self._shared[account] = keys

    def close(self) -> None:
        self._release()
        for name in _LOST_AT_POWER_OFF:
            shutil.rmtree(self._tree / name, ignore_errors=True)

    def _run(self, argv: Sequence[str], stdin: bytes) -> bytes:
        done = subprocess.run(
            self._inside(argv), input=stdin, env=_ENVIRONMENT, cwd="/", capture_output=True, check=False
        )
        if done.returncode:
            raise OSError(errno.EIO, done.stderr.decode(errors="replace").strip().rpartition(": ")[2])
        return done.stdout

    def _inside(self, argv: Sequence[str]) -> list[str]:
        others = (name for name in self._system.accounts if name != "root")
        passwd = _FILES["etc/passwd"] + "".join(f"{name}:x:{_ID}:{_ID}::/home/{name}:/bin/sh\n" for name in others)
        files = {**self._system.files(), "etc/passwd": passwd}
        if self._holder is None or files != self._shown:
            self._release()
            self._write_tree(files)
            self._holder, self._shown = self._hold(), files
        self.share_keys()
        enter = ["nsenter", f"--target={self._holder.pid}", "--mount", "--uts"]
        return [*enter, "setpriv", f"--reuid={_ID}", f"--regid={_ID}", "--clear-groups", "--no-new-privs", *argv]

    def _write_tree(self, files: dict[str, str]) -> None:
        for name in _DIRECTORIES:
            (self._tree / name).mkdir(parents=True, exist_ok=True)
        for name in ("dev/shm", "root", "var/tmp", "tmp"):
            os.chown(self._tree / name, _ID, _ID)
        for name, content in (_FILES | _IMAGE_CONFIG | files).items():
            path = self._tree / name.lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content, encoding="utf-8")

    def _hold(self) -> subprocess.Popen[bytes]:
        arguments = [self._system.host_name, str(self._tree), *_FILES, "etc/hostname", *_DIRECTORIES]
        holder = subprocess.Popen(
            ["unshare", "--mount", "--uts", "sh", "-ec", _HOLD, "hold", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert holder.stdout
        if not holder.stdout.readline():
            holder.communicate()
            raise OSError(errno.EIO, "The lab could not make the guest's namespaces")
        return holder

    def _release(self) -> None:
        if self._holder:
            self._holder.communicate(b"\n")
            self._holder = None
