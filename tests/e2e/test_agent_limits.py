"""The agent connection at the API's size limits and under lost answers, on both versions."""

import io
import random
import threading
from collections.abc import Iterator
from pathlib import Path

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._agent import posix, windows
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._agent.model import (
    BLOCK_SIZE,
    INPUT_LIMIT,
    PART_SIZE,
    CommandResult,
    Dialect,
)
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._agent.session import AgentSession
from lab import Lab
from lab.handle import isolation
from support.agent import clone, session_to

EXEC, STATUS, WRITE = ("POST", "agent/exec$"), ("GET", "agent/exec-status"), ("POST", "agent/file-write")
LEFT_BEHIND = "find /dev/shm /tmp /var/tmp -mindepth 1"


@pytest.fixture(scope="module", params=[8, 9])
def lab(request: pytest.FixtureRequest) -> Iterator[Lab]:
    if isolation() != "root":
        pytest.skip("The lab's guest agents run commands only when the lab runs as root.")
    with Lab(pve=request.param) as lab:
        clone(lab, 200, "guest")
        yield lab


@pytest.fixture(scope="module")
def guest(lab: Lab) -> Iterator[AgentSession]:
    with session_to(lab, 200) as session:
        yield session


def fetched(guest: AgentSession, path: str) -> bytes:
    guest.fetch(path, stream := io.BytesIO())
    return stream.getvalue()


def count(lab: Lab, ending: str) -> int:
    return sum(request["path"].endswith(ending) for request in lab.requests())


@pytest.mark.parametrize(
    "data",
    [b"", bytes(range(128)), bytes(range(256)), b"%" * (INPUT_LIMIT - 4), b"%" * (INPUT_LIMIT - 3)],
    ids=["empty", "ascii", "binary", "fits", "one-over"],
)
def test_input_arrives_and_returns_unchanged(guest: AgentSession, data: bytes) -> None:
    assert guest.run("cat", data) == CommandResult(0, data, b"")


def test_a_command_may_hold_anything_and_be_long(guest: AgentSession) -> None:
    text = 'a\\n\\c %s "$x" ☃\n\t' + "y" * INPUT_LIMIT
    assert guest.run(f"printf %s '{text}' >&2; cat; exit 7", b"in") == CommandResult(7, b"in", text.encode())
    assert guest.run(LEFT_BEHIND, b"").stdout == b""


def test_a_signal_gives_the_shells_status(guest: AgentSession) -> None:
    assert guest.run("kill -9 $$", b"").status == 137


@pytest.mark.parametrize("size", [0, PART_SIZE, PART_SIZE + 1])
def test_put_replaces_a_file(guest: AgentSession, size: int) -> None:
    data = random.Random(size).randbytes(size)
    guest.put(io.BytesIO(data), size, "/root/a 'b' $c")
    assert fetched(guest, "/root/a 'b' $c") == data


@pytest.mark.parametrize("size", [BLOCK_SIZE, BLOCK_SIZE + 1])
def test_fetch_joins_blocks(guest: AgentSession, size: int) -> None:
    guest.run(f"seq 400000 | head -c {size} >/root/numbers", b"")
    assert fetched(guest, "/root/numbers") == "".join(f"{n}\n" for n in range(1, 400001)).encode()[:size]


def test_file_errors(guest: AgentSession) -> None:
    for path, code in {"/root/no/file": "remote_file_missing", "/root": "remote_file_failed"}.items():
        with pytest.raises(Failure) as reading:
            fetched(guest, path)
        with pytest.raises(Failure) as writing:
            guest.put(io.BytesIO(b"x"), 1, path)
        assert (reading.value.code, writing.value.code) == (code, code)
    with pytest.raises(Failure) as denied:
        guest.put(io.BytesIO(b"x"), 1, "/home/file")
    assert denied.value.code == "remote_file_denied"
    assert guest.run(LEFT_BEHIND, b"").stdout == b""


def test_the_guests_tmp_is_not_the_machines(guest: AgentSession, lab: Lab) -> None:
    marker = Path(f"{lab.dir}-marker")
    assert guest.run(f"touch {marker} && ls /tmp && rm {marker}", b"").stdout == f"{marker.name}\n".encode()


@pytest.mark.parametrize(("drop", "runs"), [("before", b""), ("after", b"ran\n")])
def test_a_lost_start_is_not_sent_again(lab: Lab, guest: AgentSession, drop: str, runs: bytes) -> None:
    guest.run(": >/root/runs", b"")
    lab.cluster.inject(*EXEC, drop=drop)
    with pytest.raises(Failure) as lost:
        guest.run("echo ran >>/root/runs", b"")
    assert lost.value.code == "guest_command_lost"
    assert guest.run("sleep 0.2; cat /root/runs", b"").stdout == runs


def test_a_lost_result_is_reported_and_the_command_ran_once(lab: Lab, guest: AgentSession) -> None:
    guest.run(": >/root/runs", b"")
    lab.cluster.inject(*STATUS, drop="after", times=3)
    with pytest.raises(Failure, match="result went missing") as lost:
        guest.run("echo ran >>/root/runs", b"")
    assert lost.value.code == "guest_command_lost"
    assert fetched(guest, "/root/runs") == b"ran\n"


def test_polls_and_parts_are_sent_again(lab: Lab, guest: AgentSession) -> None:
    lab.cluster.inject(*STATUS, drop="before")
    lab.cluster.inject(*WRITE, drop="after")
    lab.cluster.inject(*EXEC, status=500, message="QEMU guest agent is not running")
    assert guest.run("wc -c", b"x" * 100_000).stdout == b"100000\n"


def test_a_failed_transfer_leaves_nothing_behind(lab: Lab, guest: AgentSession) -> None:
    lab.cluster.inject(*WRITE, status=500, message="Agent error: No space left on device", skip=1)
    with pytest.raises(Failure, match="No space left"):
        guest.run("cat", b"x" * 100_000)
    assert guest.run(LEFT_BEHIND, b"").stdout == b""


def test_polling_backs_off(lab: Lab, guest: AgentSession) -> None:
    before = count(lab, "exec-status")
    guest.run("sleep 1", b"")
    assert 2 <= count(lab, "exec-status") - before <= 11


def test_a_command_is_followed_to_another_node(lab: Lab, guest: AgentSession) -> None:
    move = threading.Timer(
        0.1, lab.cluster.call, ("POST", "/nodes/pve1/qemu/200/migrate"), {"target": "pve2", "online": 1}
    )
    move.start()
    assert guest.run("sleep 0.5; echo done", b"").stdout == b"done\n"
    move.join()
    assert guest.run("hostname", b"").stdout == b"guest\n"
    assert count(lab, "pve2/qemu/200/agent/exec") == 1


@pytest.mark.parametrize("dialect", [posix, windows])
def test_a_commands_text_is_not_on_the_command_line(dialect: Dialect) -> None:
    assert dialect.command("login s3cret", b"in").argv == dialect.command("other").argv


def test_powershells_xml_becomes_text() -> None:
    stderr = (
        b'#< CLIXML\r\nnative\n<Objs Version="1.1.0.1"><Obj S="progress"><S N="Activity">Preparing</S></Obj>'
        b'<S S="Error">a &lt; b _xD83D__xDE00_ _x005F_x0041__x000D__x000A_</S></Objs>'
    )
    assert windows.decode_errors(stderr).decode() == "native\na < b 😀 _x0041_\r\n"
