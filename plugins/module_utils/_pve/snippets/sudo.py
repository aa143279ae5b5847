"""Snippet files for an account that may change their directory only through five narrow sudo rules."""

from __future__ import annotations

import base64
import re
import secrets
import shlex
from collections.abc import Iterable, Mapping, Sequence

from ..._core.errors import Failure
from ..._ssh.gateway import Remote, RemoteFile

# Administrators have these rules in their sudoers, so the commands below may never change.
_TEMPORARY = "[.]tmp-[0-9a-f]{16}"
_NAME = "[A-Za-z0-9_][A-Za-z0-9_.-]*"
_TOOL_ERROR = re.compile(r"^(?:/usr/bin/)?(?:install|dd|mv|rm|cat|stat|base64): .*", re.MULTILINE)

_READ = """\
if mode=$(stat -Lc %a {path} 2>&1); then printf '{mark}%s ' "$mode"; sudo -n /usr/bin/cat {path}
else case $mode in *'No such file'*) printf '{mark}';; *) echo "$mode" >&2; exit 1;; esac; fi"""
_SWEEP = """\
find {directory}/ -maxdepth 1 -name '.tmp-????????????????' -mmin +60 -exec sudo -n /usr/bin/rm -f {{}} ';' \
2>/dev/null || true"""


def sudoers(user: str, directory: str) -> list[str]:
    """The rules for one directory. They are anchored expressions, since a glob would match `../` and spaces too."""
    where = re.sub(r"[^\w/-]", r"[\g<0>]", directory)
    commands = (
        f"cat ^{where}/{_NAME}$",
        f"install ^-DT -m 0[4-7][0-7][0-7] /dev/null {where}/{_TEMPORARY}$",
        f"dd ^of={where}/{_TEMPORARY} conv=nocreat,fsync status=none$",
        f"mv ^-fT {where}/{_TEMPORARY} {where}/{_NAME}$",
        f"rm ^-f {where}/({_TEMPORARY}|{_NAME})$",
    )
    return [f"{user} ALL=(root) NOPASSWD: /usr/bin/{command}" for command in commands]


class SudoFiles:
    """Has the file methods of Remote, for the files of one directory. Each is one shell script on the node."""

    def __init__(self, remote: Remote, directory: str) -> None:
        self._remote = remote
        self._directory = directory

    def list_files(self, directory: str) -> list[str]:
        """Leave out the names that the rules do not cover."""
        return [name for name in self._remote.list_files(directory) if re.fullmatch(_NAME, name)]

    def read_files(self, paths: Sequence[str]) -> dict[str, RemoteFile | None]:
        mark = secrets.token_hex(16)
        output = self._run("read in", (_READ.format(path=shlex.quote(path), mark=mark) for path in paths))
        parts = (part.partition(b" ") for part in output.split(mark.encode())[1:])
        files = (RemoteFile(content, int(mode, 8)) if mode else None for mode, _space, content in parts)
        return dict(zip(paths, files, strict=True))

    def write_files(self, files: Mapping[str, bytes], mode: int) -> None:
        temporary = {path: self._temporary() for path in files}
        cleanup = "; ".join(f"{_sudo(_remove(name))} || true" for name in temporary.values())
        lines = [_SWEEP.format(directory=shlex.quote(self._directory)), f"trap {shlex.quote(cleanup)} EXIT"]
        for path, content in files.items():
            lines += [
                # Created empty with its mode, so that the content is never readable by more than the mode allows.
                _sudo(_create(temporary[path], mode)),
                # printf is built in, so the content is in no process's arguments.
                f"printf %s '{base64.b64encode(content).decode()}' | base64 -d | {_sudo(_fill(temporary[path]))}",
                f"size=$(stat -c %s {shlex.quote(temporary[path])})",
                f"[ $size = {len(content)} ] || {{ echo 'dd: the file was cut short' >&2; exit 1; }}",
            ]
        self._run("write in", [*lines, *(_sudo(_move(temporary[path], path)) for path in files), "trap - EXIT"])

    def remove_files(self, paths: Iterable[str]) -> None:
        self._run("remove from", (_sudo(_remove(path)) for path in paths))

    def check_writable(self, directory: str) -> None:
        """Ask sudo about each rule, and try a file unless that would create the directory."""
        probe = self._temporary()
        commands = (_create(probe, 0o600), _fill(probe), _move(probe, f"{directory}/probe"), _remove(probe))
        trial = f"if [ -d {shlex.quote(directory)} ]; then {_sudo(commands[0])}; {_sudo(commands[-1])}; fi"
        self._run("write in", [*(f"sudo -n -l {shlex.join(command)}" for command in commands), trial])

    def check_room(self, directory: str, size: int) -> None:
        """Try a file of that size. Where that would create the directory, its parent's free blocks have to tell."""
        probe, quoted = self._temporary(), shlex.quote(directory)
        trial = [
            f"trap {shlex.quote(_sudo(_remove(probe)))} EXIT",
            _sudo(_create(probe, 0o600)),
            f"head -c {size} /dev/urandom | {_sudo(_fill(probe))}",
        ]
        estimate = [
            f"""free=$(stat -fc '%f*%S' "$(dirname {quoted})")""",
            f"[ $(($free)) -ge {size} ] || {{ echo 'stat: No space left on device' >&2; exit 1; }}",
        ]
        self._run(f"find room for {size} bytes in", [f"if [ -d {quoted} ]; then", *trial, "else", *estimate, "fi"])

    def _temporary(self) -> str:
        return f"{self._directory}/.tmp-{secrets.token_hex(8)}"

    def _run(self, verb: str, lines: Iterable[str]) -> bytes:
        done = secrets.token_hex(16)
        # The shell runs nothing before it has the closing brace, so a cut link changes nothing.
        script = "\n".join(["{", "set -e", "export LC_ALL=C", *lines, f"printf {done}", "} </dev/null", ""])
        status, output, errors = self._remote.run("/bin/sh", script.encode(errors="surrogateescape"))
        if status or done.encode() not in output:
            raise self._failure(verb, errors.decode(errors="replace"))
        return output.rpartition(done.encode())[0]

    def _failure(self, verb: str, errors: str) -> Failure:
        cause = f"Cannot {verb} {self._directory} on {self._remote.describe()} with sudo"
        tool = _TOOL_ERROR.search(errors)
        if tool and "Permission denied" in tool[0]:
            fix = "Let the SSH user list that directory, and check that the storage does not squash root."
            return Failure("remote_file_denied", f"{cause}: {tool[0]}.", fix=fix)
        if tool:
            fix = "Check that the file system is neither full (df -h) nor read-only, and that the path is no directory."
            return Failure("remote_file_failed", f"{cause}: {tool[0]}.", fix=fix)
        said = errors.strip().rpartition("\n")[2][:300].rstrip(".") or "a rule is missing, or the account has no shell"
        rules = "\n".join(sudoers(self._remote.resolve()[1][0], self._directory))
        return Failure(
            "sudo_denied",
            f"{cause}: {said}.",
            fix=f"With sudo 1.9.10 or newer on the node, run visudo -f /etc/sudoers.d/snippets and add:\n{rules}",
        )


def _sudo(command: Sequence[str]) -> str:
    return f"sudo -n {shlex.join(command)}"


def _create(path: str, mode: int) -> list[str]:
    return ["/usr/bin/install", "-DT", "-m", f"{mode:04o}", "/dev/null", path]


def _fill(path: str) -> list[str]:
    return ["/usr/bin/dd", f"of={path}", "conv=nocreat,fsync", "status=none"]


def _move(source: str, target: str) -> list[str]:
    return ["/usr/bin/mv", "-fT", source, target]


def _remove(path: str) -> list[str]:
    return ["/usr/bin/rm", "-f", path]
