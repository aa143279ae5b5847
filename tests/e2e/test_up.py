"""The playbooks up and down on Linux machines, through the bastion."""

import copy
import json
import re
from collections import Counter
from pathlib import Path

import pytest
import yaml

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.privileges import role_for
from support.ansible import playbook
from support.modules import config_of, guests, vm, writes
from support.ports import closed_port

ROOT = Path(__file__).parents[2]
UP, DOWN = "drawbridge.proxmox.up", "drawbridge.proxmox.down"
PASSWORD = "Gue5t pa$$word"
FLEET = {
    "all": {
        "hosts": {"web01": {"node": "pve1"}, "web02": {"node": "pve2"}, "web03": {"node": "pve2"}, "printer": {}},
        "children": {
            "vms": {
                "hosts": {"web01": {}, "web02": {}, "web03": {}},
                "vars": {
                    "provision_owner": "lab",
                    "provision_vm": {
                        "clone": "debian-13",
                        "node": "{{ node }}",
                        "memory": "2G",
                        "cloud_init": {
                            "user": "ops",
                            "password": PASSWORD,
                            "ssh_keys": ["{{ lookup('env', 'LAB_SSH_PUBLIC_KEY') }}"],
                            "user_data": {"runcmd": ["echo {{ inventory_hostname }} t0ken-in-user-data"]},
                        },
                    },
                },
            }
        },
    }
}
OWN_PLAY = [
    {"ansible.builtin.import_playbook": UP},
    {"hosts": "vms", "gather_facts": False, "tasks": [{"name": "who", "raw": 'echo "$(id -un)@$(uname -n)"'}]},
]


def fleet(**changes):
    inventory = copy.deepcopy(FLEET)
    inventory["all"]["children"]["vms"]["vars"]["provision_vm"].update(changes)
    return inventory


def run(lab, plays, *args, inventory=None, env=None):
    done = playbook({**lab.env, **(env or {})}, plays, *args, inventory=inventory or FLEET)
    assert "Traceback" not in done.output
    assert not [secret for secret in (PASSWORD, lab.env["PROXMOX_TOKEN_SECRET"]) if secret in done.output]
    return done


def snippets(lab):
    return sorted(str(path.relative_to(lab.dir)) for path in lab.dir.glob("nodes/*/snippets/*"))


def changed(done):
    return sum(counts["changed"] for counts in done.stats.values())


def failure(done):
    return next(entry.result for entry in done.results if entry.status == "failed")


def table(done):
    return next(entry.result["msg"] for entry in done.results if entry.task == "Machines")


def test_the_life_of_a_fleet(lab):
    plan = run(lab, UP, "--check", "--diff")
    assert (plan.rc, changed(plan), writes(lab), snippets(lab)) == (0, 3, [], []), plan.output

    before = len(lab.logins())
    first = run(lab, OWN_PLAY, "-vvvv", "--diff")
    assert first.rc == 0, first.output
    assert "t0ken-in-user-data" not in first.output
    answers = {entry.result["stdout"].strip() for entry in first.results if entry.task == "who"}
    assert answers == {"ops@web01", "ops@web02", "ops@web03"}
    logins = Counter(login["host"] for login in lab.logins()[before:])
    assert logins == dict.fromkeys(["bastion", "pve1", "pve2", "web01", "web02", "web03"], 1)
    assert [line.split()[0] for line in table(first)] == ["HOST", "web01", "web02", "web03"]
    (own,) = lab.dir.glob("nodes/pve1/snippets/*-user.yaml")
    assert "echo web01 " in own.read_text() and PASSWORD not in own.read_text()

    mark = len(lab.requests())
    second = run(lab, UP)
    assert (second.rc, changed(second), writes(lab, mark)) == (0, 0, [])

    edit = run(lab, UP, "--check", "--diff", inventory=fleet(memory="4G"))
    diffs = {entry.host: entry.result["diff"] for entry in edit.results if entry.status == "changed"}
    sides = {"before": {"memory": "2048"}, "after": {"memory": "4096"}}
    assert diffs == {
        host: {**sides, "before_header": host, "after_header": host} for host in ("web01", "web02", "web03")
    }

    unconfirmed = run(lab, DOWN)
    assert (unconfirmed.rc, changed(unconfirmed), writes(lab, mark), len(snippets(lab))) == (0, 0, [], 6)
    assert all("would be removed" in line for line in table(unconfirmed)[1:4])
    assert {line.partition(" loses ")[0] for line in table(unconfirmed)[4:-1]} == {"web01", "web02", "web03"}
    assert table(unconfirmed)[-1].endswith("run again with -e confirm=true.")
    assert run(lab, DOWN, "-e", "confirm=true", "--check").rc == 0
    dry = run(lab, DOWN, "-e", "confirm=true", "-e", "provision_dry_run=true", "--limit", "web01")
    assert table(dry)[-1].endswith("run again without provision_dry_run.")
    assert writes(lab, mark) == []

    assert run(lab, DOWN, "-e", "confirm=true", "--limit", "web01").rc == 0
    assert [each["name"] for each in sorted(guests(lab), key=lambda each: each["name"])] == ["web02", "web03"]
    assert run(lab, DOWN, "-e", "confirm=true").rc == 0
    assert (guests(lab), snippets(lab)) == ([], [])


def test_a_vm_that_up_did_not_make_is_refused_kept_and_adopted_on_request(lab):
    theirs = vm(lab, name="web01", clone="debian-13", node="pve1")
    mark = len(lab.requests())
    refused = run(lab, UP, "--limit", "web01")
    assert failure(refused)["code"] == "vm_not_owned"
    down = run(lab, DOWN, "--limit", "web01", "-e", "confirm=true", "-e", "provision_adopt=true")
    assert (down.rc, writes(lab, mark)) == (0, [])
    assert "kept" in table(down)[1]

    assert run(lab, UP, "--limit", "web01", "-e", "provision_adopt=true").rc == 0
    assert config_of(lab, theirs)["memory"] == "2048"
    assert run(lab, DOWN, "--limit", "web01", "-e", "confirm=true").rc == 0
    assert guests(lab) == []


def test_a_guest_without_an_agent_is_reached_and_a_rebuilt_one_meets_no_stale_key(lab):
    inventory = fleet(agent=False, nics=[{"slot": "net0", "ip": "127.20.0.50/16"}])
    for _build in range(2):
        done = run(lab, OWN_PLAY, "--limit", "web01", inventory=inventory)
        assert done.results[-1].result.get("stdout", "").strip() == "ops@web01", done.output
        vm(lab, name="web01", state="absent")
    assert [login["host"] for login in lab.logins()].count("web01") == 2


def test_a_token_only_fleet_logs_in_to_no_node(lab):
    inventory = fleet()
    inventory["all"]["children"]["vms"]["vars"]["provision_vm"]["cloud_init"]["delivery"] = "iso"
    done = run(lab, OWN_PLAY, inventory=inventory)
    assert done.rc == 0, done.output
    assert run(lab, DOWN, "-e", "confirm=true", inventory=inventory).rc == 0
    assert {login["host"] for login in lab.logins()} == {"bastion", "web01", "web02", "web03"}
    assert (guests(lab), list(lab.dir.glob("shared/**/*.iso"))) == ([], [])


def test_what_the_inventory_says_of_a_connection_is_not_overridden(lab):
    inventory = fleet()
    inventory["all"]["hosts"]["web01"].update(ansible_host="web01.example.com", ansible_ssh_user="admin")
    shown = {"msg": "{{ [ansible_host, hostvars.web01.ansible_user | default(none), ansible_connection] }}"}
    plays = [OWN_PLAY[0], {"hosts": "web01", "gather_facts": False, "tasks": [{"debug": shown}]}]
    done = run(lab, plays, "--limit", "web01", inventory=inventory)
    assert done.results[-1].result["msg"] == ["web01.example.com", None, "drawbridge.proxmox.ssh"]


@pytest.mark.parametrize("code", ["api_auth_failed", "bastion_unreachable", "host_key_unknown", "template_not_found"])
def test_a_failure_has_a_code_a_cause_and_a_fix(lab, tmp_path, code):
    lab.cluster.set_timing(unauthorized=0)
    (tmp_path / "ssh_config").write_text(
        f"UserKnownHostsFile {tmp_path}/empty\nInclude {lab.env['PROXMOX_SSH_CONFIG']}"
    )
    with closed_port() as port:
        env = {
            "api_auth_failed": {"PROXMOX_TOKEN_SECRET": "00000000-0000-0000-0000-000000000000"},
            "bastion_unreachable": {"PROXMOX_BASTION": f"ops@127.0.0.1:{port}"},
            "host_key_unknown": {"PROXMOX_SSH_CONFIG": str(tmp_path / "ssh_config")},
        }.get(code)
        done = run(
            lab, UP, inventory=fleet(clone="debian-12" if code == "template_not_found" else "debian-13"), env=env
        )
    failures = [entry.result for entry in done.results if entry.status == "failed"]
    assert [each["code"] for each in failures] == [code], json.dumps(failures)
    assert all(each["cause"] and each["fix"] for each in failures)
    assert (done.rc, writes(lab)) == (2, [])


@pytest.mark.parametrize("version", [8, 9])
def test_the_readmes_inventory_runs_with_the_documented_privileges(start_lab, version):
    lab = start_lab(pve=version)
    token, secret = lab.cluster.add_token(sorted(role_for(["vms"], version)))
    inventory = yaml.safe_load(re.search(r"```yaml\n(.+?)```", (ROOT / "README.md").read_text(), re.S)[1])
    for name in ("proxmox_api_host", "proxmox_bastion"):
        del inventory["all"]["vars"][name]
    own = {"ssh_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]], "user_data": {"packages": ["nginx"]}}
    inventory["all"]["vars"]["provision_vm"]["cloud_init"] |= own
    env = {"PROXMOX_TOKEN_ID": token, "PROXMOX_TOKEN_SECRET": secret}
    done = run(lab, UP, inventory=inventory, env=env)
    assert (done.rc, changed(done), "[WARNING]" in done.output) == (0, 3, False), done.output
    assert run(lab, DOWN, "-e", "confirm=true", inventory=inventory, env=env).rc == 0
    assert (guests(lab), snippets(lab)) == ([], [])


def test_a_domain_for_the_whole_inventory_spares_linux_and_checks_windows_before_any_change(lab):
    domain = {"domain_join_domain": "corp.example.com", "domain_join_user": "a", "domain_join_password": "Pa55-word"}
    shared = {"provision_owner": "lab", **domain}
    hosts = {
        "linux-webserver-01": {"provision_vm": {"clone": "debian-13"}},
        "windows-appserver-01": {"provision_vm": {"clone": "windows-2025"}},
    }
    done = run(lab, UP, inventory={"all": {"vars": shared, "hosts": hosts}})
    assert failure(done)["code"] == "computer_name_invalid"
    assert guests(lab) == []
    assert run(lab, UP, "--limit", "linux-webserver-01", inventory={"all": {"vars": shared, "hosts": hosts}}).rc == 0
