"""The command of `make demo`: one inventory to a running, domain-joined fleet."""

import base64
import json
import re
import socket
from collections import Counter
from pathlib import Path

import pytest

from lab.windows import computer_accounts
from support.ansible import playbook
from support.modules import guests, writes

DEMO = Path(__file__).parents[2] / "examples/demo"


def test_the_demo_fleet_comes_up_joins_stays_and_goes(windows_lab, tmp_path):
    lab = windows_lab

    def run(name, *args):
        done = playbook(lab.env, f"drawbridge.proxmox.{name}", *args, inventory=DEMO / "inventory.yml")
        assert done.rc == 0, done.output
        assert not [name for name in ("LAB_ROOT_PASSWORD", "LAB_JOIN_PASSWORD") if lab.env[name] in done.output]
        return done

    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((lab.env["PROXMOX_HOST"], int(lab.env["PROXMOX_PORT"])), timeout=5)
    planned = [each.task.partition(" : ")[0] for each in run("up", "--check").results if each.status == "changed"]
    assert {"Provision", "drawbridge.proxmox.windows_bootstrap"} <= set(planned)

    before = len(lab.logins())
    first = run("up", DEMO / "log-in.yml", "-vvv")
    answers = {line.split()[0]: line.split()[-1] for line in first.results[-1].result["msg"].strip().splitlines()[1:]}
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

    run("down", "-e", "confirm=true")
    assert (guests(lab), list(lab.dir.glob("nodes/*/snippets/*"))) == ([], [])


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
