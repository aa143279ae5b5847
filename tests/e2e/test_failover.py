"""Real runs that lose their first API host and their first bastion."""

import os
import re
from collections import Counter

import pytest
import yaml

from lab.keys import make_key
from support.ansible import playbook
from support.fleet import UP, inventory
from support.logins import log_in
from support.modules import guests, vm, writes

NODES = ["127.20.0.11", "127.20.0.12", "127.20.0.13"]
VM = {
    "clone": "debian-13",
    "node": "{{ node }}",
    "cloud_init": {
        "user": "ops",
        "ssh_keys": ["{{ lookup('env', 'LAB_SSH_PUBLIC_KEY') }}"],
        "user_data": {"runcmd": ["true"]},
    },
}
WHO = {"name": "who", "raw": "uname -n"}


def bastions(lab):
    return [lab.env["PROXMOX_BASTION"], lab.env["LAB_SECOND_BASTION"]]


def given_up(run):
    return sorted(re.findall(r"WARNING\]: The run goes on (with the API|through)", run.output))


def answers(run):
    return sorted(each.result["stdout"].strip() for each in run.results if each.task == "who")


def test_up_loses_the_api_host_at_a_clone_and_then_the_bastion(start_lab):
    lab = start_lab(bastions=2)
    settings = {"proxmox_api_host": NODES, "proxmox_bastion": {"host": bastions(lab)}}
    fleet = inventory({"web1": {"node": "pve1"}, "web2": {"node": "pve2"}}, provision_vm=VM, **settings)
    lab.cluster.lose("pve1", writes=True, acted=True)
    lab.bastion.lose(node="pve2", writes=True, after=2, acted=True)
    plays = [{"import_playbook": UP}, {"hosts": "all", "gather_facts": False, "tasks": [WHO]}]

    run = playbook(lab.env, plays, inventory=fleet)

    assert run.rc == 0 and answers(run) == ["web1", "web2"], run.output
    assert sorted((each["name"], each["status"]) for each in guests(lab)) == [("web1", "running"), ("web2", "running")]
    assert Counter(each.rpartition("/")[2] for each in writes(lab)) == {"clone": 2, "config": 2, "start": 2}
    assert given_up(run) == ["through", "with the API"]
    logins = Counter(each["host"] for each in lab.logins())
    assert (logins["bastion"], logins["bastion2"], logins["web1"]) == (1, 1, 1)


def test_every_plugin_takes_the_lists_and_shares_what_was_given_up(start_lab, tmp_path):
    lab = start_lab(bastions=2)
    login = {"user": "ops", "ssh_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]]}
    vm(lab, name="web", clone="debian-13", node="pve2", state="started", cloud_init=login, wait_for_cloud_init=True)
    lab.cluster.refresh_stats()
    lab.cluster.lose("pve1")
    lab.bastion.lose()
    before = lab.cluster.outages.connections.get("pve1")
    source = tmp_path / "lab.proxmox.yml"
    source.write_text(yaml.safe_dump({"plugin": "drawbridge.proxmox.vms", "api_host": NODES}))
    tasks = [
        {**WHO, "vars": {"ansible_connection": "drawbridge.proxmox.ssh", "ansible_user": "ops"}},
        {**WHO, "vars": {"ansible_connection": "drawbridge.proxmox.agent", "proxmox_api_host": NODES}},
        {"drawbridge.proxmox.vm_info": {"api_host": NODES}, "vars": {"proxmox_in_process": False}},
        {"drawbridge.proxmox.snippet": {"name": "a.yml", "content": "x", "storage": "local", "node": "pve2"}},
        {"assert": {"that": "lookup('drawbridge.proxmox.proxy') is match('http://')"}},
    ]
    env = lab.env | {"PROXMOX_HOST": ", ".join(NODES), "PROXMOX_BASTION": "|".join(bastions(lab))}

    run = playbook(env, [{"hosts": "web", "gather_facts": False, "tasks": tasks}], inventory=source)

    assert run.rc == 0 and answers(run) == ["web", "web"], run.output
    assert given_up(run) == ["through", "with the API"]
    assert lab.cluster.outages.connections.get("pve1") == before + 1
    assert [each["host"] for each in lab.logins()].count("bastion2") == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="Only in root's lab does the agent run commands")
def test_keys_are_exchanged_although_an_answer_of_the_agent_is_lost(lab):
    lab.cluster.set_timing(agent_ping=0.01, task=0, fork=0)
    keys, address = [make_key(name) for name in "abc"], "127.20.0.20"
    web = {"name": "web", "owner": "lab", "clone": "debian-13", "state": "started", "restart_if_pending": True}
    web |= {"nics": [{"slot": "net0", "ip": f"{address}/16"}], "wait_for_cloud_init": True, "check_address": False}

    def admitted_after(key):
        vm(lab, **web, cloud_init={"user": "ops", "ssh_keys": [key.public]})
        return [each for each in keys if log_in(lab, each, "ops", address) is not None]

    assert admitted_after(keys[0]) == keys[:1]
    lab.cluster.inject("POST", "agent/exec$", drop="before")
    assert admitted_after(keys[1]) == keys[1:2]
    # What a repeated read gets, since the agent reports the end of a process once.
    lab.cluster.inject("GET", "agent/exec-status", status=500, message="Agent error: PID 2 does not exist")
    assert admitted_after(keys[2]) == keys[2:]
    assert sum(each.endswith("agent/exec") for each in writes(lab)) == 4
