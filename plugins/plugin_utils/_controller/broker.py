"""Starts the run's one SSH broker and its scout, and gives connection plugins their way through the broker."""

from __future__ import annotations

import contextlib
import fcntl
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.utils.display import Display

from ...module_utils._core.errors import Failure
from ...module_utils._core.options import Option
from ...module_utils._core.settings import resolve_settings
from ...module_utils._core.ssh_settings import ROUTE_SETTINGS
from ...module_utils._core.validation import plain
from ...module_utils._ssh.client import connect_unix
from ...module_utils._ssh.gateway import Gateway

# A fresh interpreter, because a fork would hold the worker's pipes and memory. It loads module_utils as a package of
# its own, so it needs neither Ansible nor the collection's place on a path. The fork leaves nobody a child to reap.
# paramiko would spend a third of the start on importing invoke, which only its parser for Match exec uses.
_START = """\
import gc, os, sys, types
if os.fork():
    os._exit(0)
sys.modules["invoke"] = None
sys.modules["drawbridge_broker"] = package = types.ModuleType("drawbridge_broker")
package.__path__ = [sys.argv[1]]
gc.disable()
from drawbridge_broker._ssh.shared.daemon import main
from drawbridge_broker.{module} import {server} as Server
gc.freeze()
gc.enable()
main(Server(), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
"""
# A unix socket's path holds 104 bytes on macOS, and our directory and file take 32 of them.
_LONGEST_PARENT = 70


def run_directory() -> Path:
    """Ansible makes it once per run, before it forks, and only the user can enter it."""
    return Path(constants.DEFAULT_LOCAL_TMP)  # type: ignore[attr-defined]


def broker_socket() -> str:
    return _socket_of("broker", "_ssh.broker.server", "holds this run's SSH connections")


def scout_socket() -> str:
    return _socket_of("scout", "_scout.server", "looks up this run's guests")


def _socket_of(name: str, module: str, job: str) -> str:
    """Start the process if the run has none, or it has died."""
    try:
        with (run_directory() / f"drawbridge-{name}").open("a+", encoding="utf-8") as record:
            fcntl.flock(record, fcntl.LOCK_EX)
            record.seek(0)
            path = record.read()
            if path and (probe := connect_unix(path)):
                probe.close()
                return path
            if path:
                shutil.rmtree(Path(path).parent, ignore_errors=True)
            path = _start(name, module)
            record.truncate(0)
            record.write(path)
            return path
    except (OSError, subprocess.CalledProcessError) as error:
        reason = error if isinstance(error, OSError) else f"{sys.executable} exited with status {error.returncode}"
        raise Failure(
            "broker_not_started",
            f"The process that {job} cannot start: {reason}.",
            fix="Set ANSIBLE_LOCAL_TEMP to a directory on a local file system that has room.",
        ) from None


def gateway_for(connection: Any) -> Gateway:
    """Return the gateway of a connection plugin that extends the doc fragment drawbridge.proxmox.route."""
    return Gateway(settings_of(connection, ROUTE_SETTINGS), broker_socket, Display().v, Display().warning)


def settings_of(connection: Any, rows: Iterable[Option]) -> dict[str, Any]:
    """Ansible has read the variables into the plugin's options. The other sources count as for a module."""
    return resolve_settings(plain({row.name: connection.get_option(row.name) for row in rows}), {}, os.environ)


def _start(name: str, module: str) -> str:
    places = (str(run_directory()), tempfile.gettempdir(), "/tmp")
    parent = next(place for place in places if len(os.fsencode(place)) <= _LONGEST_PARENT)
    directory = tempfile.mkdtemp(prefix="drawbridge-", dir=parent)
    path = f"{directory}/{name}"
    owner = multiprocessing.parent_process() or multiprocessing.current_process()
    module_utils = Path(__file__).parents[2] / "module_utils"
    with contextlib.ExitStack() as undo, socket.socket(socket.AF_UNIX) as listener:
        undo.callback(shutil.rmtree, directory, ignore_errors=True)
        # Bound here, so that requests queue while the broker is still loading.
        listener.bind(path)
        listener.listen(socket.SOMAXCONN)
        arguments = map(str, (module_utils, listener.fileno(), owner.pid, directory))
        with Path(directory, "errors.log").open("wb") as errors:
            subprocess.run(
                [sys.executable, "-P", "-c", _START.format(module=module, server=name.title()), *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                pass_fds=[listener.fileno()],
                env={name: value for name, value in os.environ.items() if _is_passed_on(name)},
                start_new_session=True,
                check=True,
            )
        undo.pop_all()
    return path


def _is_passed_on(variable: str) -> bool:
    """Secrets go over the socket."""
    return not variable.startswith("PROXMOX_") or variable == "PROXMOX_VE_SSH_AUTH_SOCK"
