"""Asks OpenSSH what its configuration says about a host.

paramiko's parser skips Include and takes unknown Match criteria for true, so it only stands in where there is no ssh.
"""

from __future__ import annotations

import os
import pwd
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any, TypeAlias

from ..._core.errors import Failure
from ..._core.libraries import require
from .route import Endpoint

Config: TypeAlias = dict[str, list[str]]

# The blocks that the playbook ssh_config writes stand aside for this variable, or their old addresses would be ours.
RESOLVING = "DRAWBRIDGE_RESOLVING"
_SYSTEM_CONFIG = "/etc/ssh/ssh_config"
_ANSWER_SECONDS = 60
_NOBODY = "no-user-configured"
_DEFAULTS: Config = {
    "port": ["22"],
    "identityfile": ["~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"],
    "userknownhostsfile": ["~/.ssh/known_hosts ~/.ssh/known_hosts2"],
    "globalknownhostsfile": ["/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2"],
}


def local_account() -> tuple[str, str] | None:
    """Return the user's name and home. ssh takes both from the password database, and refuses to run without."""
    try:
        entry = pwd.getpwuid(os.getuid())
    except KeyError:
        return None
    return entry.pw_name, entry.pw_dir


def local_user_and_home() -> tuple[str, str]:
    return local_account() or (os.environ.get("USER", "root"), os.environ.get("HOME", "/"))


def read_config(endpoint: Endpoint, path: str | None) -> Config:
    """Return the values for the endpoint by lower-case keyword. A node with no user anywhere gets root."""
    if path not in (None, "none") and not os.access(str(path), os.R_OK):
        raise _invalid(f"The SSH config {path} does not exist or cannot be read.", "Correct ssh_config.")
    ssh = shutil.which("ssh")
    if ssh is None or local_account() is None:
        return _read_without_ssh(endpoint, path)
    config = _ask_ssh(ssh, endpoint, path, endpoint.user)
    if endpoint.is_node and endpoint.user is None and not _names_a_user(ssh, endpoint, path, config["user"][0]):
        return _ask_ssh(ssh, endpoint, path, "root")
    return config


def _ask_ssh(ssh: str, endpoint: Endpoint, path: str | None, user: str | None, stdin: str = "") -> Config:
    command = [ssh, "-G", "-T"]
    for flag, value in (("-F", path), ("-l", user), ("-p", endpoint.port)):
        command += [flag, str(value)] if value else []
    command += [*endpoint.ssh_args, "--", endpoint.host]
    fix = f"Correct the SSH config or the SSH arguments until this works: ssh -G {endpoint.host}"
    try:
        done = subprocess.run(
            command,
            input=stdin,
            env={**os.environ, RESOLVING: "1"},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_ANSWER_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        why = error.strerror if isinstance(error, OSError) else f"no answer in {_ANSWER_SECONDS} s"
        raise _invalid(f"{ssh} did not give the settings for {endpoint.host}: {why}.", fix) from None
    config: Config = {}
    for line in done.stdout.splitlines():
        keyword, _space, value = line.partition(" ")
        config.setdefault(keyword.lower(), []).append(value)
    if done.returncode or "hostname" not in config:
        said = " ".join(done.stderr.split())[:400]
        raise _invalid(f"ssh rejects the settings for {endpoint.host}: {said}.", fix)
    return config


def _names_a_user(ssh: str, endpoint: Endpoint, path: str | None, reported: str) -> bool:
    # ssh reports the local user when no User is set. A last-resort User after the real files tells the two apart.
    local_user, home = local_user_and_home()
    if reported != local_user or reported == "root":
        return True
    files = [path] if path else [f"{home}/.ssh/config", _SYSTEM_CONFIG]
    probe = "".join(f'Include "{file}"\n' for file in files if file != "none") + f"Match all\nUser {_NOBODY}\n"
    try:
        return _ask_ssh(ssh, endpoint, "/dev/stdin", None, probe)["user"] != [_NOBODY]
    except Failure:
        return False


def _read_without_ssh(endpoint: Endpoint, path: str | None) -> Config:
    local_user, home = local_user_and_home()
    file = Path(path or f"{home}/.ssh/config")
    content = file.read_text(encoding="utf-8", errors="replace") if path != "none" and file.exists() else ""
    # Any of these may hide a proxy, and going around a proxy is worse than stopping.
    if endpoint.ssh_args or re.search(r"^\s*(include|match)\b", content, re.IGNORECASE | re.MULTILINE):
        raise _invalid(
            f"Only OpenSSH can resolve SSH arguments, or Include and Match in {file}, and ssh cannot run here.",
            "Install the OpenSSH client, or set ssh_config to a file with Host blocks only.",
        )
    given = {"User": endpoint.user, "Port": endpoint.port}
    head = "".join(f"{keyword} {value}\n" for keyword, value in given.items() if value)
    found = _look_up(endpoint.host, head + content, file) if head + content else {"hostname": endpoint.host}
    values = {keyword: value if isinstance(value, list) else [value] for keyword, value in found.items() if value}
    return {**_DEFAULTS, "user": ["root" if endpoint.is_node else local_user], **values}


def _look_up(host: str, content: str, file: Path) -> dict[str, Any]:
    # Imported late, because every API task reads the config and few need paramiko.
    require("paramiko", "cryptography")
    from paramiko.config import SSHConfig
    from paramiko.ssh_exception import SSHException

    try:
        return dict(SSHConfig.from_text(content).lookup(host))
    except SSHException as error:
        raise _invalid(f"The SSH config {file} is not valid: {error}.", "Correct that line.") from None


def _invalid(cause: str, fix: str) -> Failure:
    return Failure("ssh_config_invalid", cause, fix=fix)
