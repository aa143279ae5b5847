"""The agent connection to a Windows guest with no NIC. PowerShell is slow to start, so each run checks much."""

import io
import random
from pathlib import Path

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._agent import windows
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._agent.model import BLOCK_SIZE
from lab import Lab
from support.agent import by_task, clone, play, session_to


@pytest.fixture(scope="module")
def lab(windows_lab: Lab) -> Lab:
    clone(windows_lab, 200, "win", template=windows_lab.cluster.add_template("windows-2025-ready"))
    return windows_lab


def test_a_module_and_raw_commands(lab: Lab) -> None:
    tasks = [
        {"name": "module", "ansible.windows.win_ping": {"data": "Grüße ☃"}},
        {"name": "raw", "ansible.builtin.raw": "\"$env:USERNAME ☃\"; Write-Error 'é < 1'", "failed_when": False},
    ]
    run = play(lab.env, {"alias": {"provision_machine": {"vmid": 200, "name": "win", "os": "windows"}}}, tasks)
    assert run.rc == 0, run.output
    results = by_task(run)
    assert results["module"]["ping"] == "Grüße ☃"
    assert (results["raw"]["rc"], results["raw"]["stdout"].strip()) == (1, "SYSTEM ☃")
    assert "é < 1" in results["raw"]["stderr"] and "CLIXML" not in results["raw"]["stderr"]
    assert not list(Path(lab.env["LAB_WINDOWS_DISKS"]).glob("*/Temp/ansible-agent*"))


def test_long_input_and_the_exit_code(lab: Lab) -> None:
    with session_to(lab, 200, windows) as guest:
        outcome = guest.run("$lines = @($input); $lines.Count; $lines[-1]; exit 5", "é☃\n".encode() * 12_000)
    assert (outcome.status, outcome.stdout.decode().split()) == (5, ["12000", "é☃"])


def test_files(lab: Lab) -> None:
    data = random.Random(1).randbytes(BLOCK_SIZE + 1)
    name = "it's \u2019ü\u2019 $x.bin"
    with session_to(lab, 200, windows) as guest:
        guest.put(io.BytesIO(data), len(data), name)
        guest.fetch(name, back := io.BytesIO())
        with pytest.raises(Failure) as missing:
            guest.fetch("nothing", io.BytesIO())
    assert next(Path(lab.env["LAB_WINDOWS_DISKS"]).glob("*/*.bin")).name == name
    assert back.getvalue() == data
    assert missing.value.code == "remote_file_missing"
