"""Commands and SFTP against real OpenSSH, with and without faults."""

import io
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from .checks import fails, server_name
from .servers import Site, eventually

SFTP_SERVER = next(
    path for path in ("/usr/lib/openssh/sftp-server", "/usr/libexec/openssh/sftp-server", "/usr/libexec/sftp-server")
    if Path(path).exists()
)  # fmt: skip


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    (tmp_path / "snippets").mkdir()
    return tmp_path / "snippets"


def names(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir())


def test_a_command_gets_its_input_and_returns_status_and_both_outputs(site: Site) -> None:
    node = site.node(site.sshd("node"))
    data = os.urandom(6_000_000)

    assert node.run("cat; head -c 3000000 /dev/zero >&2; exit 3", data) == (3, data, bytes(3_000_000))
    assert node.run("true", data) == (0, b"", b"")
    assert node.run("kill -9 $$")[0] == 255


@pytest.mark.parametrize("command", ["echo \0", "echo " + "x" * 300_000], ids=["nul", "long"])
def test_a_command_that_would_end_the_shared_connection_is_refused(site: Site, command: str) -> None:
    fails("invalid_option", site.node(site.sshd("node")).run, command)


def test_files_are_written_read_replaced_and_removed(site: Site, tmp_path: Path) -> None:
    node = site.node(site.sshd("node"))
    folder = tmp_path / "new"
    files = {f"{folder}/{index}.yaml": os.urandom(index * 1024) for index in range(70)}
    files[f"{folder}/-a b'\"$(touch x) é"] = b"text"

    node.write_files(files, 0o664)
    node.write_files({f"{folder}/1.yaml": b"short"}, 0o600)
    found = node.read_files([*files, f"{folder}/absent"])

    assert found.pop(f"{folder}/absent") is None
    assert {path: file.content for path, file in found.items()} == files | {f"{folder}/1.yaml": b"short"}
    assert (found[f"{folder}/1.yaml"].mode, found[f"{folder}/2.yaml"].mode) == (0o600, 0o664)
    node.remove_files([*files, f"{folder}/absent"])
    assert names(folder) == []


def test_checking_a_directory_leaves_nothing(site: Site, folder: Path) -> None:
    node = site.node(site.sshd("node"))

    node.check_writable(str(folder))
    node.check_writable(f"{folder}/missing/")

    fails("remote_file_missing", node.check_writable, f"{folder}/two/missing")
    fails("remote_file_missing", node.write_files, {f"{folder}/two/missing/a": b""}, 0o600)
    assert names(folder) == []


def test_a_denied_write_names_the_path_and_the_user(site: Site, folder: Path) -> None:
    server = site.sshd("node", "Subsystem sftp internal-sftp -R")
    node = site.node(server)

    failure = fails("remote_file_denied", node.write_files, {f"{folder}/a": b"new"}, 0o600)

    assert f"{folder}/a" in failure.cause
    assert node.describe() in failure.cause
    fails("remote_file_denied", node.check_writable, str(folder))
    fails("remote_file_denied", node.remove_files, [f"{folder}/a"])


def test_a_directory_in_a_files_place_is_an_error(site: Site, folder: Path) -> None:
    node = site.node(site.sshd("node"))
    (folder / "a").mkdir()

    fails("remote_file_failed", node.read_files, [f"{folder}/a"])
    fails("remote_file_failed", node.write_files, {f"{folder}/a": b"new"}, 0o600)
    assert names(folder) == ["a"]


def test_a_full_disk_leaves_the_old_files_whole(site: Site, folder: Path) -> None:
    limited = site.directory / "limited"
    limited.write_text(f"trap '' XFSZ; ulimit -f 100; exec {SFTP_SERVER}")
    node = site.node(site.sshd("node", f"ForceCommand /bin/sh {limited}"))
    (folder / "a").write_text("old")

    fails("remote_file_failed", node.write_files, {f"{folder}/a": bytes(900_000), f"{folder}/b": b"fits"}, 0o600)

    assert names(folder) == ["a"]
    assert (folder / "a").read_text() == "old"
    fails("remote_file_failed", node.upload, io.BytesIO(bytes(20_000_000)), f"{folder}/big", 0o600)
    assert node.read_files([f"{folder}/a"])[f"{folder}/a"].content == b"old"


@pytest.mark.parametrize("subsystem", ["/bin/false", f"echo Welcome; exec {SFTP_SERVER}"])
def test_broken_sftp_is_named(site: Site, subsystem: str) -> None:
    node = site.node(site.sshd("node", f"Subsystem sftp {subsystem}"))

    assert "Subsystem sftp" in fails("sftp_unavailable", node.read_files, ["a"]).fix


@pytest.mark.parametrize("size", [0, 255 * 1024, 9_000_001])
def test_large_files_stream_both_ways(site: Site, folder: Path, size: int) -> None:
    node = site.node(site.sshd("node"), bastion=site.sshd("bastion").address)
    data, received = os.urandom(size), io.BytesIO()

    node.upload(io.BytesIO(data), f"{folder}/big", 0o600)
    node.download(f"{folder}/big", received)

    assert (folder / "big").read_bytes() == received.getvalue() == data


@pytest.mark.parametrize("sessions", [1, 10])
def test_many_tasks_queue_within_the_servers_session_limit(site: Site, folder: Path, sessions: int) -> None:
    server = site.sshd("node", f"MaxSessions {sessions}")
    node = site.node(server)

    def work(index: int) -> str:
        node.write_files({f"{folder}/new/{index}": b"x", f"{folder}/new/shared": b"y"}, 0o600)
        return server_name(node)

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(work, range(20))) == ["node"] * 20
    assert len(names(folder / "new")) == 21
    assert server.logins == 1


def test_channels_that_end_at_once_or_during_a_key_exchange_keep_the_connection(site: Site) -> None:
    bastion, server = site.sshd("bastion", "RekeyLimit 200K"), site.sshd("node", "RekeyLimit 100K")
    node = site.node(server, bastion=bastion.address)

    with ThreadPoolExecutor(16) as pool:
        statuses = {status for status, _out, _err in pool.map(lambda _: node.run("true", bytes(20_000)), range(300))}

    assert statuses == {0}
    assert (bastion.logins, server.logins) == (1, 1)


def test_a_server_that_allows_no_session_says_so(site: Site) -> None:
    fails("ssh_session_refused", site.node(site.sshd("node", "MaxSessions 0")).run, "true")


@pytest.mark.parametrize(("stalls", "code"), [(False, "bastion_unreachable"), (True, "ssh_connection_lost")])
def test_a_link_that_breaks_during_a_write_keeps_the_old_file(
    site: Site, folder: Path, stalls: bool, code: str
) -> None:
    relay, server = site.relay(site.sshd("bastion")), site.sshd("node")
    node = site.node(server, bastion=f"127.0.0.1:{relay.port}", ssh_timeout=3)
    (folder / "a").write_text("old")
    node.connect()
    relay.budget, relay.stalls = 300_000, stalls
    started = time.monotonic()

    fails(code, node.write_files, {f"{folder}/a": bytes(1_000_000)}, 0o600)

    assert time.monotonic() - started < 6
    assert (folder / "a").read_text() == "old"
    assert len(names(folder)) == 2
    relay.mend()
    site.node(server, bastion=f"127.0.0.1:{relay.port}").write_files({f"{folder}/a": b"new"}, 0o600)
    assert [(file.name, file.read_text()) for file in folder.iterdir()] == [("a", "new")]


def test_a_write_that_is_repeated_after_a_cut_leaves_no_temporary_file(site: Site, folder: Path) -> None:
    server = site.sshd("node")
    relay = site.relay(server)
    node = site.gateway(ssh_port=relay.port).node(server.host)
    node.connect()
    relay.budget, relay.stalls = 300_000, True

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(node.write_files, {f"{folder}/a": bytes(1_000_000)}, 0o600)
        assert relay.tripped.wait(20)
        relay.cut()
        relay.mend()
        writing.result()

    assert (names(folder), (folder / "a").stat().st_size, server.logins) == (["a"], 1_000_000, 2)


def test_a_cut_between_tasks_costs_one_new_login(site: Site) -> None:
    bastion, server = site.sshd("bastion"), site.sshd("node")
    relay = site.relay(bastion)
    node = site.node(server, bastion=f"127.0.0.1:{relay.port}")
    node.connect()

    relay.cut()

    assert server_name(node) == "node"
    assert (bastion.logins, server.logins) == (2, 2)


def test_a_cut_command_is_not_run_again(site: Site, folder: Path) -> None:
    relay = site.relay(site.sshd("bastion"))
    node = site.node(site.sshd("node"), bastion=f"127.0.0.1:{relay.port}")

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(node.run, f"echo once >> {folder}/runs; sleep 3")
        assert eventually((folder / "runs").exists)
        relay.cut()
        fails("ssh_connection_lost", running.result)

    assert (folder / "runs").read_text() == "once\n"


def test_a_quiet_command_may_outlast_the_timeout(site: Site) -> None:
    assert site.node(site.sshd("node"), ssh_timeout=2).run("sleep 3; echo done")[1] == b"done\n"


def test_a_write_clears_abandoned_temporary_files_only(site: Site, folder: Path) -> None:
    for name in (".tmp-0123456789abcdef", ".tmp-fedcba9876543210", ".tmp-mine"):
        (folder / name).touch()
    for name in (".tmp-0123456789abcdef", ".tmp-mine"):
        os.utime(folder / name, (0, 0))

    site.node(site.sshd("node")).write_files({f"{folder}/a": b""}, 0o600)

    assert names(folder) == [".tmp-fedcba9876543210", ".tmp-mine", "a"]
