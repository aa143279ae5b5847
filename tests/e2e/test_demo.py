"""The tour of `make demo`: one inventory to a running, domain-joined fleet, and then an edit and a roll."""

import base64
import json
import os
import re
import socket
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from lab.windows import computer_accounts
from support.ansible import BIN, playbook
from support.docs.blocks import blocks_of
from support.manual import ROOT, first_line_missing
from support.modules import config_of, guests, writes

DEMO = ROOT / "examples/demo"
DATA_DISK = {
    "provision_vm__data": {"disks": [{"slot": "scsi1", "size": "200G"}]},
    "windows_bootstrap_disks": [{"slot": "scsi1", "letter": "D", "label": "Data"}],
}


def tour(lab, step, **more):
    path = os.pathsep.join(map(str, (ROOT / "tests/support/quickstart/bin", BIN, os.environ["PATH"])))
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PROXMOX_", "ANSIBLE_"))}
    env = inherited | lab.env | {"PATH": path, "LC_ALL": "C.UTF-8", **more}
    done = subprocess.run([DEMO / "tour", step], env=env, input="", capture_output=True, text=True, check=False)
    print(output := done.stdout + done.stderr)
    assert (done.returncode, passwords_in(output, lab)) == (0, [])
    return output


def passwords_in(output, lab):
    return [name for name in ("LAB_ROOT_PASSWORD", "LAB_JOIN_PASSWORD") if lab.env[name] in output]


def test_the_demo_fleet_comes_up_joins_stays_and_goes(windows_lab, tmp_path):
    lab = windows_lab

    def run(name, *args):
        done = playbook(lab.env, f"drawbridge.proxmox.{name}", *args, inventory=DEMO / "inventory.yml")
        assert (done.rc, passwords_in(done.output, lab)) == (0, []), done.output
        return done

    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((lab.env["PROXMOX_HOST"], int(lab.env["PROXMOX_PORT"])), timeout=5)
    assert_check_mode_plans_inside_windows(run("up", "--check", "--diff", "-e", json.dumps(DATA_DISK)))
    assert writes(lab) == []

    before = len(lab.logins())
    day_one = tour(lab, "day-one", ANSIBLE_VERBOSITY="3")
    answers = dict(re.findall(r"(?m)^ +(\w+) let us in as (\S+)$", day_one))
    domain_account = lab.env["LAB_DOMAIN_ADMIN_USER"]
    assert answers == {"web01": "ops@web01", "web02": "ops@web02", "db01": "ops@db01", "app01": domain_account}
    assert set(Counter(login["host"] for login in lab.logins()[before:]).values()) == {1}
    assert [account["sAMAccountName"] for account in computer_accounts(lab)] == ["APP01$"]
    for node, package in (("pve1", "nginx"), ("pve2", "certbot"), ("pve3", "postgresql")):
        (snippet,) = lab.dir.glob(f"nodes/{node}/snippets/*-user.yaml")
        assert package in snippet.read_text()

    mark = len(lab.requests())
    assert [counts["changed"] for counts in run("up").stats.values()] == [0] * 4
    # Reading a Windows guest takes one script.
    assert [request.partition("/agent/")[2] for request in writes(lab, mark)] == ["exec"]

    assert_a_later_run_finds_them(lab)
    assert_the_inventory_plugins_windows_is_pinned(lab, tmp_path)
    assert_the_page_shows(day_one + assert_day_two_rolls_an_edit(lab))

    run("down", "-e", "confirm=true")
    assert (guests(lab), list(lab.dir.glob("nodes/*/snippets/*"))) == ([], [])


def assert_check_mode_plans_inside_windows(checked):
    planned = [each.task.partition(" : ")[0] for each in checked.results if each.status == "changed"]
    assert {"Provision", "drawbridge.proxmox.windows_bootstrap"} <= set(planned)
    inside = next(each.result["steps"] for each in checked.results if each.host == "app01" and "summary" in each.result)
    assert {"give scsi1 the letter D:", "extend C: into the free space of its disk"} <= set(inside)


def assert_day_two_rolls_an_edit(lab):
    shipped, mark = {file: file.read_text() for file in DEMO.rglob("*.yml")}, len(lab.requests())
    output = tour(lab, "day-two")
    web = [each for each in guests(lab) if each["name"].startswith("web")]
    assert [int(config_of(lab, each, current=1)["cores"]) for each in web] == [4, 4]
    power = [request.split("/")[4::2] for request in writes(lab, mark) if "/status/" in request]
    vmids = [str(each["vmid"]) for each in sorted(web, key=lambda each: each["name"])]
    assert power == [[vmid, verb] for vmid in vmids for verb in ("shutdown", "start")]
    assert {file: file.read_text() for file in DEMO.rglob("*.yml")} == shipped
    return output


def assert_the_page_shows(output):
    shown = "".join(
        each.text for each in blocks_of((ROOT / "docs/start/demo.md").read_text()) if each.language == "text"
    )
    assert shown
    assert first_line_missing(*(re.sub(r"127\.20\.1\.\d+", "LEASE", each) for each in (shown, output))) is None


def assert_a_later_run_finds_them(lab):
    tasks = [{"ping": {}, "when": "'linux' in group_names"}, {"win_ping": {}, "when": "'windows' in group_names"}]
    mark, plays = len(lab.requests()), [{"hosts": "all", "gather_facts": False, "tasks": tasks}]
    # Neither known_hosts nor an authority knows these guests, so only a pin lets a login through.
    done = playbook(lab.env, plays, "-vvv", inventory=DEMO / "inventory.yml")
    assert [each.result["ping"] for each in done.results if each.status == "ok"] == ["pong"] * 4, done.output
    assert "as Administrator at https://127.20.0.21:5986" in done.output
    assert lab.env["LAB_ROOT_PASSWORD"] not in done.output
    assert (len(lab.requests()) - mark <= 4 * 4, writes(lab, mark)) == (True, []), lab.requests()[mark:]


def assert_the_inventory_plugins_windows_is_pinned(lab, directory):
    """With the password as AWX's credential gives it, and a listener whose certificate is no longer the noted one."""
    (note,) = Path(lab.env["LAB_WINDOWS_DISKS"]).glob("*/Windows/System32/config/drawbridge-winrm.json")
    note.write_text(json.dumps({**json.loads(note.read_text()), "certificate": base64.b64encode(b"old").decode()}))
    password = json.dumps({"windows_bootstrap_admin_password": f"Demo-1-{lab.env['LAB_ROOT_PASSWORD']}"})
    (directory / "password.json").write_text(password)
    tasks = [{"raw": "$env:USERNAME"}, {"raw": "$env:COMPUTERNAME"}]
    mark, plays = len(lab.requests()), [{"hosts": "proxmox_os_windows", "gather_facts": False, "tasks": tasks}]
    source = DEMO.parent / "awx/proxmox.yml"
    done = playbook(lab.env, plays, "-vvv", "-e", f"@{directory}/password.json", inventory=source)
    assert [each.result.get("stdout", "").strip() for each in done.results] == ["Administrator", "APP01"], done.output
    assert ("5985" in re.findall(r":(598.)/wsman", done.output), len(writes(lab, mark))) == (False, 1)
