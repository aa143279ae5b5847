"""The drives that the vm module leads to, as Cloudbase-Init's own plugins read them."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from lab.windows.cloudbase import read_drive
from support.modules import vm

ROOT = Path(__file__).parents[2]
PYTHON = ROOT / ".tools/cloudbase-init/bin/python"
PLAIN, AWKWARD = "Plain-passw0rd", '@it\'s "$x" `ä: ß1'
SCRIPT = "#ps1_sysnative\nWrite-Output 'Grüße'\n"
NICS = [
    {"slot": "net0", "ip": "127.20.0.31/16", "gateway": "127.20.0.1"},
    {"slot": "net1", "bridge": "vmbr1", "ip": "127.21.0.31/24"},
]
CASES = {
    "plain": {"password": PLAIN},
    "no-password": {},
    "awkward": {"password": AWKWARD},
    "cloud-config": {"password": AWKWARD, "user_data": {"set_timezone": "Europe/Berlin"}},
    "script": {"password": AWKWARD, "user_data": SCRIPT},
    "ec2": {"user_data": "<persist>false</persist>\n<powershell>dir</powershell>"},
    "jinja": {"user_data": "##template: jinja\n#ps1_x86\necho {{ 1 + 1 }}"},
}


@pytest.fixture(scope="module")
def drives(shared_lab):
    """The files of each case's drive. The simulator writes them as Proxmox does."""
    if not PYTHON.exists() and os.environ.get("CI") != "true":
        pytest.skip("Run tests/tools/fetch-cloudbase-init first")
    found = {}
    for name, settings in CASES.items():
        cloud_init = {**settings, "dns_servers": ["127.20.0.10", "127.20.0.9"]}
        made = vm(shared_lab, name=name, clone="windows-2025", state="started", nics=NICS, cloud_init=cloud_init)
        found[name] = shared_lab.cluster.state.vms.get(made["vmid"])["cloud_init_files"]
        vm(shared_lab, name=name, state="absent")  # The next has its addresses.
    return found


@pytest.fixture(scope="module")
def outcomes(drives, tmp_path_factory):
    directory = tmp_path_factory.mktemp("drives")
    for name, files in drives.items():
        for path, text in files.items():
            (directory / name / path).parent.mkdir(parents=True, exist_ok=True)
            (directory / name / path).write_text(text, encoding="utf-8")
    command = [PYTHON, "-P", ROOT / "tests/support/cloudbase_init.py", *drives]
    output = subprocess.check_output(command, cwd=directory, env={**os.environ, "TMPDIR": str(directory)})
    return dict(zip(drives, json.loads(output), strict=True))


@pytest.mark.parametrize("name", ["plain", "no-password", "cloud-config", "script"])
def test_it_finds_the_name_the_password_and_the_addresses(outcomes, name):
    found, servers = outcomes[name], ["127.20.0.10", "127.20.0.9"]
    assert (found["failed"], found["name"], found["password"]) == ([], name, CASES[name].get("password", "random"))
    assert found["addresses"] == [
        ["Ethernet", "127.20.0.31", "255.255.0.0", "127.20.0.1", servers],
        ["Ethernet 2", "127.21.0.31", "255.255.255.0", None, servers],
    ]


def test_it_runs_a_script_as_well_as_renaming(outcomes):
    assert outcomes["script"]["scripts"] == [["PowershellSysnative", SCRIPT]]


def test_it_runs_ec2s_tags_and_a_template(outcomes):
    assert (outcomes["ec2"]["name"], outcomes["ec2"]["scripts"]) == ("ec2", [["PowershellSysnative", "dir"]])
    assert outcomes["jinja"]["scripts"] == [["Powershell", "#ps1_x86\necho 2"]]


def test_a_password_that_breaks_proxmoxs_own_user_data_costs_the_name(outcomes):
    found = outcomes["awkward"]
    assert (found["failed"], found["name"], found["password"]) == (["UserDataPlugin"], None, AWKWARD)


@pytest.mark.parametrize("name", ["plain", "no-password", "awkward", "cloud-config"])
def test_the_labs_model_agrees(drives, outcomes, name):
    model, real = read_drive(drives[name]), outcomes[name]
    assert (model.hostname, model.password or "random", model.password is not None) == (
        real["name"],
        real["password"],
        real["must_change"],
    )
    assert [str(each.addresses[0].ip) for each in model.adapters.values()] == [each[1] for each in real["addresses"]]
