"""One real OpenSSH host: its private files, the command that starts it, and the record of its logins."""

import json
import os
import pwd
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from .keys import KeyPair
from .plan import Isolation

ACCEPTED = re.compile(r"Accepted \S+ for (\S+) from ")
FIRST_UID = 61000  # a range that Debian leaves unused
PRIVATE_FILES = ("etc/passwd", "etc/group", "etc/shadow", "etc/hostname")
PRIVATE_DIRECTORIES = ("etc/ssh", "run", "var/lib", "var/log", "root", "home")

# Arguments: host name, then pairs of source and target, then "--" and the command.
ENTER = """
hostname "$1" || true; shift
while [ "$1" != -- ]; do mount --no-mtab --bind "$1" "$2" || exit; shift 2; done; shift
exec "$@"
"""
# Arguments: the host's directory, then the command. useradd renames files in /etc, which binds would not allow.
OWN_ETC = """
layer=$1/etc-layer; mount --no-mtab -t tmpfs -o mode=755 none "$layer" && mkdir "$layer/etc" "$layer/work" || exit
cp /etc/hosts /etc/resolv.conf "$layer/etc"  # these may be mounts, which an overlay does not show
mount --no-mtab -t overlay -o "lowerdir=/etc,upperdir=$layer/etc,workdir=$layer/work" none /etc 2>/dev/null ||
    { cp -a --remove-destination /etc "$layer" && mount --no-mtab --bind "$layer/etc" /etc; } || exit
rm -f /etc/gshadow && cp -p --remove-destination "$1"/etc/passwd "$1"/etc/group "$1"/etc/shadow /etc || exit
shift; exec "$@"
"""


@dataclass(frozen=True)
class Account:
    name: str
    keys: tuple[str, ...] = ()
    password_hash: str = "*"
    superuser: bool = False

    @property
    def home(self) -> str:
        return "/root" if self.name == "root" else f"/home/{self.name}"


@dataclass(frozen=True)
class SshHost:
    name: str
    root: Path  # holds the files that cover the machine's own, under the same paths
    isolation: Isolation
    accounts: Sequence[Account]
    host_keys: Mapping[str, KeyPair]
    binds: Mapping[str, Path] = field(default_factory=dict)  # more directories, by their path on this host
    sftp_directory: Path | None = None
    own_etc: bool = False  # all of /etc is private, so that root may add accounts

    def write(self) -> None:
        for directory in (*PRIVATE_DIRECTORIES, "etc/ssh/authorized_keys", "etc-layer", "run/sshd", *self.binds):
            (self.root / directory.lstrip("/")).mkdir(parents=True, exist_ok=True)
        (self.root / "etc/hostname").write_text(f"{self.name}\n")
        (self.root / "etc/ssh/sshd_config").write_text("\n".join(self._config()) + "\n")
        for kind, key in self.host_keys.items():
            key.write(self.root / f"etc/ssh/ssh_host_{kind}_key")
        self._write_accounts()
        if self.isolation == "none":
            self._write_uname()

    def command(self, *options: str) -> list[str]:
        sshd = [str(shutil.which("sshd")), "-e", "-f", f"{self._etc_ssh}/sshd_config", *options]
        if self.isolation == "none":
            return sshd
        own_etc = self.own_etc and self.isolation == "root"
        files = ("etc/hostname",) if own_etc else PRIVATE_FILES
        private = [path for path in (*files, *PRIVATE_DIRECTORIES) if Path("/", path).exists()]
        binds = {f"/{path}": self.root / path for path in private} | dict(self.binds)
        pairs = [str(part) for target, source in binds.items() for part in (source, target)]
        layer = ["sh", "-c", OWN_ETC, "own-etc", str(self.root)] if own_etc else []
        enter = ["--mount", "--uts", *layer, "sh", "-c", ENTER, "enter", self.name, *pairs, "--"]
        if self.isolation == "root":
            return ["unshare", *enter, *sshd]
        drop = ["setpriv", "--inh-caps=-all", "--ambient-caps=-all"]
        return ["unshare", "--map-current-user", "--keep-caps", *enter, *drop, *sshd]

    @property
    def _etc_ssh(self) -> str:
        return f"{self.root}/etc/ssh" if self.isolation == "none" else "/etc/ssh"

    def _config(self) -> Iterable[str]:
        yield from (f"HostKey {self._etc_ssh}/ssh_host_{kind}_key" for kind in self.host_keys)
        at_home = "" if self.isolation == "none" else " .ssh/authorized_keys"
        yield f"AuthorizedKeysFile {self._etc_ssh}/authorized_keys/%u{at_home}"
        passwords = self.isolation != "none" and any(account.password_hash != "*" for account in self.accounts)
        yield f"PasswordAuthentication {'yes' if passwords else 'no'}"
        yield from ("KbdInteractiveAuthentication no", "PermitRootLogin yes", "PermitUserRC no", "PrintMotd no")
        yield from ("PidFile none", "PrintLastLog no", "StrictModes no", "UsePAM no", "AcceptEnv LANG LC_*")
        yield "Subsystem sftp internal-sftp" + (f" -d {self.sftp_directory}" if self.sftp_directory else "")
        if self.isolation == "none":
            yield f"SetEnv PATH={self.root}/bin:/usr/local/bin:/usr/bin:/bin"
        if _openssh_version() >= (9, 8):
            yield "PerSourcePenalties no"  # every client has the same address here

    def _write_uname(self) -> None:
        """Without a namespace for the host name, this is how a host can still tell its own."""
        uname = self.root / "bin/uname"
        uname.parent.mkdir(exist_ok=True)
        uname.write_text(f'#!/bin/sh\n[ "$*" != -n ] || exec echo {self.name}\nexec {shutil.which("uname")} "$@"\n')
        uname.chmod(0o755)

    def _write_accounts(self) -> None:
        passwd, group, shadow = [], [], []
        for number, account in enumerate(self.accounts, FIRST_UID):
            uid, gid = self._ids(account, number)
            passwd.append(f"{account.name}:x:{uid}:{gid}::{account.home}:/bin/bash\n")
            group.append(f"{account.name}:x:{gid}:\n")
            shadow.append(f"{account.name}:{account.password_hash}:20000::::::\n")
            home = self.root / account.home.lstrip("/")
            home.mkdir(exist_ok=True)
            for path in (home, *home.glob(".ssh"), *home.glob(".ssh/authorized_keys")):
                os.chown(path, uid, gid, follow_symlinks=False)
            (self.root / "etc/ssh/authorized_keys" / account.name).write_text("\n".join(account.keys) + "\n")
        if all(account.name != "root" for account in self.accounts):
            passwd.append("root:*:0:0::/root:/bin/bash\n")
            group.append("root:x:0:\n")
        passwd.append("sshd:*:65533:65534::/run/sshd:/usr/sbin/nologin\n")
        (self.root / "etc/shadow").touch(0o600)
        for name, lines in (("passwd", passwd), ("group", group), ("shadow", shadow)):
            (self.root / "etc" / name).write_text("".join(lines))

    def _ids(self, account: Account, number: int) -> tuple[int, int]:
        if self.isolation != "root":
            return os.getuid(), os.getgid()
        return (0, 0) if account.superuser else (number, number)


def login_name(wanted: str, isolation: Isolation) -> str:
    """Without private account files, sshd can let in only the user who runs it."""
    return pwd.getpwuid(os.getuid()).pw_name if isolation == "none" else wanted


def record_logins(messages: Iterable[str], host: str, directory: Path) -> None:
    """Follow an sshd's messages to their end, copying logins to logins.jsonl and everything to sshd.log."""
    for message in messages:
        if accepted := ACCEPTED.match(message):
            _append(directory / "logins.jsonl", json.dumps({"host": host, "user": accepted[1]}) + "\n")
        _append(directory / "sshd.log", f"{host}: {message}")


def _append(path: Path, text: str) -> None:
    # Never creates the file: a server's last words may come while the lab's directory is being removed.
    with suppress(FileNotFoundError), os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND), "w") as file:
        file.write(text)


@cache
def _openssh_version() -> tuple[int, ...]:
    banner = subprocess.run(["ssh", "-V"], capture_output=True, text=True, check=False).stderr
    return tuple(int(part) for part in re.findall(r"\d+", banner)[:2])
