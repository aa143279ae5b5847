"""The agent connection under ansible-playbook, through the bastion, to Linux guests with no NIC."""

import random
from pathlib import Path

import pytest

from lab import Lab
from lab.handle import isolation
from support.agent import WINDOWS, by_host, by_task, clone, play
from support.ansible import playbook

HOSTNAME = {"ansible.builtin.raw": "hostname"}


@pytest.fixture(scope="module")
def lab(shared_lab: Lab) -> Lab:
    if isolation() != "root":
        pytest.skip("The lab's guest agents run commands only when the lab runs as root.")
    clone(shared_lab, 200, "one")
    clone(shared_lab, 201, "two")
    return shared_lab


def test_modules_commands_and_files(lab: Lab, tmp_path: Path) -> None:
    data = random.Random(1).randbytes(150_000)
    (tmp_path / "sent").write_bytes(data)
    place = "/root/it's ü ☃.bin"
    tasks = [
        {"name": "piped", "ansible.builtin.command": {"cmd": "cat", "stdin": "Grüße ☃"}, "become": True},
        {"name": "copied", "ansible.builtin.ping": {"data": "☃"}, "vars": {"ansible_pipelining": False}},
        {"name": "raw", "ansible.builtin.raw": "pwd; echo ☃ >&2; exit 3", "failed_when": False},
        {"ansible.builtin.copy": {"src": tmp_path / "sent", "dest": place}},
        {"ansible.builtin.fetch": {"src": place, "dest": tmp_path / "new/back", "flat": True}},
        {"name": "flood", "ansible.builtin.raw": "head -c 3M /dev/zero | tr '\\0' x", "ignore_unreachable": True},
        {"name": "left", "ansible.builtin.raw": "find /dev/shm /tmp /var/tmp /root/.ansible/tmp -mindepth 1"},
    ]
    logins = len(lab.logins())
    run = play(lab.env, {"one": {"ansible_user": "ops"}}, tasks, "-vvv")
    assert run.rc == 0, run.output
    results = by_task(run)
    assert (results["piped"]["stdout"], results["copied"]["ping"]) == ("Grüße ☃", "☃")
    assert [results["raw"][key] for key in ("rc", "stdout", "stderr")] == [3, "/root\n", "☃\n"]
    assert (tmp_path / "new/back").read_bytes() == data
    assert (results["flood"]["code"], run.stats["one"]["ignored"]) == ("guest_command_lost", 1)
    assert results["left"]["stdout"] == ""
    assert lab.logins()[logins:] == [{"host": "bastion", "user": "ops"}]
    assert lab.env["PROXMOX_TOKEN_SECRET"] not in run.output


def test_which_vm_a_host_means(lab: Lab) -> None:
    one, two = {"vmid": 200, "name": "one"}, {"vmid": 201, "name": "two"}
    hosts = {
        "one": {},
        "by-id": {"proxmox_vmid": "201", "provision_machine": one, "proxmox_vm": one},
        "provisioned": {"provision_machine": two, "proxmox_vm": one},
        "listed": {"proxmox_vm": two},
        "two": {},
    }
    step = {**HOSTNAME, "delegate_to": "{{ 'one' if inventory_hostname == 'two' else omit }}"}
    run = play(lab.env, hosts, [step])
    reached = {host: result.get("stdout", "").strip() for host, result in by_host(run).items()}
    assert reached == {"one": "one", "by-id": "two", "provisioned": "two", "listed": "two", "two": "one"}, run.output


def test_a_play_after_up_reaches_the_new_vm(lab: Lab) -> None:
    host = {"ansible_connection": "drawbridge.proxmox.agent", "provision_vm": {"clone": "debian-13", "name": "made"}}
    plays = [
        {"ansible.builtin.import_playbook": "drawbridge.proxmox.up"},
        {"hosts": "all", "gather_facts": False, "tasks": [HOSTNAME]},
    ]
    run = playbook(lab.env, plays, inventory={"all": {"vars": {"provision_owner": "lab"}, "hosts": {"alias": host}}})
    assert run.results[-1].result.get("stdout") == "made\n", run.output


def test_a_variable_wins_over_proxmox_which_wins_over_terraform(lab: Lab) -> None:
    env = {name: value for name, value in lab.env.items() if name not in ("PROXMOX_HOST", "PROXMOX_PORT")}
    env |= {
        "PROXMOX_VE_ENDPOINT": f"https://{lab.env['PROXMOX_HOST']}:{lab.env['PROXMOX_PORT']}/",
        "PROXMOX_VE_API_TOKEN": "nobody@pve!lab=wrong",
    }
    hosts = {
        "one": {},
        "two": {"proxmox_api_token_secret": "wrong"},
        "typo": {"proxmox_api_port": "many"},
    }
    lab.cluster.set_timing(unauthorized=0)
    results = by_host(play(env, hosts, [HOSTNAME]))
    assert results["one"]["stdout"] == "one\n"
    assert (results["two"]["code"], results["typo"]["code"]) == ("api_auth_failed", "invalid_option")


def test_failures_name_their_cause_and_fix(lab: Lab) -> None:
    clone(lab, 210, "off", start=False)
    clone(lab, 211, "agentless", agent="0")
    clone(lab, 212, "twin", start=False)
    clone(lab, 213, "twin", start=False)
    clone(lab, 214, "windows", template=WINDOWS)
    lab.cluster.call("POST", "/nodes/pve1/qemu", vmid=215, name="blank", agent="1", start=1)
    lab.cluster.set_timing(agent_ping=0.1)
    token, secret = lab.cluster.add_token(["VM.Audit"])
    powerless = {"proxmox_vmid": 200, "proxmox_api_token_id": token, "proxmox_api_token_secret": secret}
    namesake = {"vmid": 200, "name": "one", "config": {"smbios1": {"uuid": "6f1c0d2e-8a4b-4c7d-9e3f-5a6b7c8d9e0f"}}}
    cases = {
        "off": ({}, "vm_not_running", "Start it"),
        "agentless": ({}, "guest_agent_silent", "agent: true"),
        "twin": ({}, "vm_name_ambiguous", "proxmox_vmid"),
        "blank": ({"proxmox_agent_timeout": 1}, "guest_agent_silent", "proxmox_agent_timeout"),
        "blocked": ({"proxmox_vmid": 214}, "guest_agent_refused", "guest-exec"),
        "nobody": ({}, "vm_not_found", "proxmox_vmid"),
        "stale": ({"proxmox_vm": {"vmid": 200, "name": "gone"}}, "vmid_taken", "--flush-cache"),
        "namesake": ({"proxmox_vm": namesake}, "vm_uuid_mismatch", "own cluster"),
        "typo": ({"proxmox_vmid": "one"}, "invalid_option", "id"),
        "powerless": (powerless, "permission_denied", "VM.GuestAgent.Unrestricted"),
    }
    run = play(lab.env, {host: case[0] for host, case in cases.items()}, [HOSTNAME])
    results = by_host(run)
    assert {host: results[host].get("code") for host in cases} == {host: case[1] for host, case in cases.items()}
    assert [host for host, case in cases.items() if case[2] not in results[host]["fix"]] == []
    assert {each.status for each in run.results} == {"unreachable"}
