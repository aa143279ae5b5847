"""The Linux account that writes snippets. It has SFTP only, and can change no snippet but its own."""

from __future__ import annotations

import re
import shlex
import stat
from collections.abc import Iterator
from dataclasses import dataclass

from .._core.errors import Failure, invalid_option
from .._core.options import Params
from .._core.public_keys import key_lines
from .steps import OnNode

_MARK = "drawbridge.proxmox v1"
_HOMES = "/var/lib/drawbridge-sftp"
# A link among the snippets would hand any file of the node to a guest.
_RESTRICTIONS = 'restrict,command="internal-sftp -P symlink,hardlink"'
_KEY = re.compile(r"(?:ssh|ecdsa|sk)-[\w@.-]+ AAAA[\w+/=]+", re.ASCII)
# The group may add files. The sticky bit keeps it from replacing those of others, such as hook scripts.
_DIRECTORY_BITS = 0o1070

_READ = """\
echo "caller=$(id -u)"
echo "passwd=$(getent passwd {name})"
echo "group=$(getent group {name})"
echo "directory=$(stat -Lc '%G %a' {directory} 2>/dev/null)"
echo "foreign=$({seeds} 2>/dev/null | head -n 1)"
echo "keys=$(cat {home}/.ssh/authorized_keys 2>/dev/null | tr '\\n' '|')"
"""
_SEEDS = "find {directory}/ -maxdepth 1 -type f -links 1 -name 'drawbridge-v1-*'"
_ADD = "useradd --system --user-group --no-create-home {ids} -d {home} -s /usr/sbin/nologin -p '*' -c {mark} {name}"
# Root owns the keys, or the account could lift its own restrictions.
_AUTHORIZE = """\
install -d -m 755 {homes} {home} {home}/.ssh
printf '%s\\n' {keys} > {home}/.ssh/new
chmod 644 {home}/.ssh/new
mv -fT {home}/.ssh/new {home}/.ssh/authorized_keys
"""
_SHARE = "mkdir -p {directory}\nchgrp {name} {directory}\nchmod g+rwx,+t {directory}"


@dataclass(frozen=True)
class NodeAccount:
    name: str
    keys: tuple[str, ...]  # as lines of authorized_keys
    uid: int | None


def parse_account(params: Params) -> NodeAccount | None:
    lines = key_lines("access_ssh_keys", params["account_keys"] or ())
    if not lines:
        return None
    if not re.fullmatch(r"[a-z_][a-z0-9_-]{0,31}", params["account"]):
        raise invalid_option(f"access_ssh_user cannot be {params['account']!r}.", fix="Use a-z, digits, _ and -.")
    if params["account_uid"] is not None and params["account_uid"] < 100:
        raise invalid_option("access_ssh_uid is under 100.", fix="Use an id that is free on every node.")
    if not params["storage"]:
        raise invalid_option("access_ssh_keys needs access_storage.", fix="Name the storage for snippets.")
    keys = [match[0] for match in map(_KEY.match, lines) if match]
    if len(keys) < len(lines):
        # Not quoted, since it may be a private key.
        raise invalid_option("access_ssh_keys holds what is no OpenSSH public key.", fix="Give the .pub file's text.")
    return NodeAccount(params["account"], tuple(f"{_RESTRICTIONS} {key}" for key in keys), params["account_uid"])


def reading(account: NodeAccount, directory: str) -> str:
    words = _words(account, directory)
    # find refuses to ask for a user that does not exist.
    other_owner = f'! -uid "$(id -u {account.name} 2>/dev/null || echo 4294967294)"'
    return _READ.format(**words, seeds=f"{_SEEDS.format(**words)} {other_owner}")


def plan_account(account: NodeAccount, directory: str, node: str, output: str) -> Iterator[OnNode]:
    """`output` is that of the script from `reading`."""
    facts = dict(re.findall(r"^(\w+)=(.*)$", output, re.MULTILINE))
    _refuse(account, node, facts)
    words, name = _words(account, directory), account.name
    if not facts["passwd"]:
        uid = account.uid
        ids = f"--uid {uid} -K SYS_GID_MIN={uid} -K SYS_GID_MAX={uid}" if uid else ""
        yield OnNode(node, f"create the account {name}", _ADD.format(**words, ids=ids, mark=shlex.quote(_MARK)))
    if facts["keys"] != "".join(f"{key}|" for key in account.keys):
        script = _AUTHORIZE.format(**words, homes=_HOMES, keys=shlex.join(account.keys))
        yield OnNode(node, f"set the keys of {name}", script)
    group, _space, mode = facts["directory"].partition(" ")
    if group not in ("", "root", name) and int(mode, 8) & stat.S_IWGRP:
        cause = f"The group {group} writes to {directory} on {node}, and would lose that to {name}."
        fix = f"Leave access_ssh_keys out, or first run there: chgrp root {words['directory']}"
        raise Failure("node_account_failed", cause, fix=fix)
    if group != name or int(mode, 8) & _DIRECTORY_BITS != _DIRECTORY_BITS:
        yield OnNode(node, f"let {name} add files to {directory}", _SHARE.format(**words))
    if facts["foreign"]:
        script = f"{_SEEDS.format(**words)} -exec chown -h {name}: {{}} +"
        yield OnNode(node, f"hand the VMs' cloud-init snippets to {name}", script)


def _words(account: NodeAccount, directory: str) -> dict[str, str]:
    return {"name": account.name, "home": f"{_HOMES}/{account.name}", "directory": shlex.quote(directory)}


def _refuse(account: NodeAccount, node: str, facts: dict[str, str]) -> None:
    if facts.get("caller") != "0":
        cause = f"Making an account on {node} takes a root shell, which this SSH login does not have."
        raise Failure("node_account_failed", cause, fix="Set proxmox_ssh_user to root for this run.")
    entry = facts["passwd"].split(":")
    if (facts["passwd"] or facts["group"]) and entry[4:5] != [_MARK]:
        cause = f"{node} has a user or group named {account.name} that this role did not make."
        raise Failure("node_account_failed", cause, fix="Set access_ssh_user to another name.")
    if facts["passwd"] and account.uid not in (None, int(entry[2])):
        cause = f"{account.name} has the id {entry[2]} on {node}, not {account.uid}."
        raise Failure("node_account_failed", cause, fix=f"Correct access_ssh_uid, or run: userdel {account.name}")
