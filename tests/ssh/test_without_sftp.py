"""Single files reach a host whose SFTP is missing, broken or shut in."""

import io
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._ssh.piped import PipedFile

from .checks import fails
from .servers import Site
from .test_connection import host, play
from .test_files import SFTP_SERVER

NO_SFTP = "Subsystem other /bin/false"
NAME = "-a 'b' \"c\" $(d) `e` \\' !f %s ü\n"
DATA = os.urandom(600_000)


def wrapped(site: Site, start_up: str) -> str:
    """As a login shell whose start-up file runs these commands."""
    script = site.directory / "shell"
    script.write_text(f'{start_up}\neval "$SSH_ORIGINAL_COMMAND"\n')
    return f"ForceCommand /bin/sh {script}"


def fetched(remote, path) -> bytes:
    target = io.BytesIO()
    remote.download(str(path), target)
    return target.getvalue()


@pytest.mark.parametrize("fault", ["missing", "failing", "read-only", "no writes", "elsewhere", "noisy"])
def test_files_travel_both_ways_and_sftp_is_tried_once(site: Site, tmp_path: Path, fault: str) -> None:
    starts = tmp_path / "starts"
    starts.touch()
    server = {
        "failing": "false",
        "read-only": f"{SFTP_SERVER} -R",
        "no writes": f"{SFTP_SERVER} -P write",
        "elsewhere": f"{SFTP_SERVER} -d /proc",
    }.get(fault, SFTP_SERVER)
    # The client may hang up on the noise, so the start is counted before it.
    count = f'case "$SSH_ORIGINAL_COMMAND" in ": sftp"*) echo >>{starts};; esac'
    noise = "echo Welcome; echo oops >&2; trap 'echo Bye' EXIT" if fault == "noisy" else ""
    subsystem = NO_SFTP if fault == "missing" else f"Subsystem sftp : sftp; {server}"
    remote = site.node(site.sshd("guest", subsystem, wrapped(site, f"cd {tmp_path}; {count}; {noise}")))

    for data in (DATA, b""):
        remote.upload(io.BytesIO(data), NAME, 0o640)
        assert (tmp_path / NAME).read_bytes() == fetched(remote, NAME) == data

    assert (tmp_path / NAME).stat().st_mode & 0o777 == 0o640
    assert len(starts.read_text()) == (fault != "missing")


def test_sftp_stays_in_use_after_an_error_that_was_the_files(site: Site, tmp_path: Path) -> None:
    commands = tmp_path / "commands"
    noting = f'case "$SSH_ORIGINAL_COMMAND" in *" dd "*|*"(dd "*) echo >>{commands};; esac'
    remote = site.node(site.sshd("guest", f"Subsystem sftp {SFTP_SERVER}", wrapped(site, noting)))
    fails("remote_file_missing", fetched, remote, tmp_path / "none")
    remote.upload(io.BytesIO(b"x"), f"{tmp_path}/a", 0o600)
    assert commands.read_text() == "\n"


def test_errors_name_the_path_the_host_and_the_reason(site: Site, tmp_path: Path) -> None:
    server = site.sshd("guest", NO_SFTP)
    remote = site.node(server)
    for code, reason, path in [
        ("remote_file_missing", "No such file or directory", f"{tmp_path}/none/a"),
        ("remote_file_failed", "Is a directory", str(tmp_path)),
    ]:
        for failure in (fails(code, fetched, remote, path), fails(code, remote.upload, io.BytesIO(DATA), path, 0o600)):
            assert all(words in failure.cause for words in (path, str(server.port), reason)), failure.cause
    assert "No space left" in fails("remote_file_failed", remote.upload, io.BytesIO(DATA), "/dev/full", 0o600).cause
    fails("remote_file_denied", fetched, remote, "/proc/sys/vm/drop_caches")


@pytest.mark.parametrize(
    ("start_up", "code", "words"),
    [
        ("read -r line", "remote_file_failed", "4 of 8 bytes arrived"),
        ("exit 1", "sftp_unavailable", "runs no commands"),
        ("export PATH=/nowhere", "sftp_unavailable", "has no dd"),
    ],
)
def test_a_shell_that_does_not_do_it_is_no_success(site: Site, start_up: str, code: str, words: str) -> None:
    remote = site.node(site.sshd("guest", NO_SFTP, wrapped(site, start_up)))
    assert words in fails(code, remote.upload, io.BytesIO(b"one\ntwo\n"), f"{site.directory}/a", 0o600).cause


def test_an_account_with_only_sftp_gets_sftps_error(site: Site, tmp_path: Path) -> None:
    remote = site.node(site.sshd("guest", "ForceCommand internal-sftp -R"))
    assert "over SFTP" in fails("remote_file_denied", remote.upload, io.BytesIO(DATA), f"{tmp_path}/a", 0o600).cause


def test_marks_are_found_across_blocks_and_a_cut_answer_is_no_file() -> None:
    file, pieces = PipedFile("a", "host", b"MARK"), []
    file.receive([bytes([byte]) for byte in b"noise MMARKdata MARMARK0 MARKbye"], pieces.append)
    assert b"".join(pieces) == b"data MAR"
    assert "was ended" in fails("remote_file_failed", file.receive, [b"MARKdata"], pieces.append).cause


@pytest.mark.parametrize("shell", [each for each in ("dash", "bash", "zsh", "tcsh", "fish") if shutil.which(each)])
def test_a_name_stays_text_in_every_login_shell(tmp_path: Path, shell: str) -> None:
    def run(command: str, stdin: bytes = b"") -> list[bytes]:
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        return [subprocess.check_output([shell, "-c", command], input=stdin, cwd=tmp_path, env=env)]

    file, pieces = PipedFile.at(NAME, "host"), []
    file.confirm(run(file.writing(0o600), b"text"), 4)
    file.receive(run(file.reading()), pieces.append)
    assert (tmp_path / NAME).read_bytes() == b"".join(pieces) == b"text"


def test_copy_and_fetch_work_without_the_subsystem(site: Site, tmp_path: Path) -> None:
    (tmp_path / "source").write_bytes(DATA)
    tasks = [
        {"copy": {"src": tmp_path / "source", "dest": tmp_path / "copy"}},
        {"fetch": {"src": tmp_path / "copy", "dest": tmp_path / "fetched", "flat": True}},
    ]
    run = play(site, {"guest": host(site.sshd("guest", NO_SFTP))}, tasks)
    assert run.rc == 0, run.output
    assert (tmp_path / "fetched").read_bytes() == DATA
