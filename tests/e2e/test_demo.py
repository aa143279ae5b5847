"""The command of `make demo`: one inventory to a running, domain-joined fleet."""

import socket
from collections import Counter
from pathlib import Path

import pytest

from lab.windows import computer_accounts
from support.ansible import playbook
from support.modules import guests, writes

DEMO = Path(__file__).parents[2] / "examples/demo"


def test_the_demo_fleet_comes_up_joins_stays_and_goes(windows_lab):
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

    run("down", "-e", "confirm=true")
    assert (guests(lab), list(lab.dir.glob("nodes/*/snippets/*"))) == ([], [])
