"""Asks a machine what it is called."""

from __future__ import annotations

import contextlib
import re

from ..._core.errors import Failure
from .files import read_files
from .link import Link

with contextlib.suppress(ImportError):
    from paramiko.ssh_exception import SSHException

_FILE = "/etc/hostname"


def host_name(link: Link, expected: str) -> str | None:
    """Return the name without its domain, or None if the account may neither read it nor run a command."""
    if expected not in link.names:
        # The file comes first, because an account may have SFTP only. Proxmox goes by the running name.
        stored = _stored_name(link)
        name = stored if stored == expected.lower() else _running_name(link) or stored
        if not link.alive:
            raise link.lost()
        link.names[expected] = name
    return link.names[expected]


def _stored_name(link: Link) -> str | None:
    with contextlib.suppress(Failure), link.sftp() as sftp:
        file = read_files(sftp, [_FILE])[_FILE]
        return _name_in(file[0]) if file else None
    return None


def _running_name(link: Link) -> str | None:
    with contextlib.suppress(Failure, SSHException, EOFError, OSError), link.session() as channel:
        channel.settimeout(link.chain[-1].timeout)
        channel.exec_command("uname -n")
        channel.shutdown_write()
        return _name_in(channel.makefile("rb").read(65536))
    return None


def _name_in(output: bytes) -> str | None:
    names = re.findall(r"^([a-z0-9_-]+)[a-z0-9_.-]*\s*$", output.decode(errors="replace").lower(), re.MULTILINE)
    return names[-1] if names else None
