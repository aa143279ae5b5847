"""Runs without `up`, whose connections find their guest."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lab.keys import make_key
from support.ansible import playbook
from support.modules import vm, writes
from support.waiting import until

SSH, AGENT = "drawbridge.proxmox.ssh", "drawbridge.proxmox.agent"
WHO = {"name": "who", "raw": 'echo "$(id -un)@$(uname -n)"'}
# AWX sets this for every job.
UNCHECKED = {"ANSIBLE_HOST_KEY_CHECKING": "False"}
SILENT = {"status": 500, "message": "QEMU guest agent is not running", "times": 1000}


def static(last):
    return [{"slot": "net0", "ip": f"127.20.0.{last}/16"}]


def make(lab, name, *, user="ops", owner="lab", state="started", delivery=None, **options):
    cloud_init = {"user": user, "ssh_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]], "delivery": delivery}
    waits = {"wait_for_address": "auto", "wait_for_cloud_init": True}
    return vm(lab, name=name, clone="debian-13", owner=owner, state=state, cloud_init=cloud_init, **waits, **options)


@pytest.fixture(scope="module")
def made(shared_lab):
    wanted = {
        "web": {},
        "theirs": {"name": "web", "owner": "other", "user": "stranger"},
        "only-theirs": {"owner": "other"},
        "stopped": {"state": "stopped"},
        "agentless": {"agent": False, "nics": static(61)},
        "silent": {"nics": static(62)},
        "known": {"nics": static(63)},
        "moving": {"nics": static(64), "delivery": "snippet"},
    }
    with ThreadPoolExecutor() as threads:
        jobs = {
            key: threads.submit(make, shared_lab, **{"name": key, "vmid": vmid, **options})
            for vmid, (key, options) in enumerate(wanted.items(), 200)
        }
    return {key: job.result() for key, job in jobs.items()}


def run(env, hosts, tasks, *args, on="all"):
    shared = {"provision_owner": "lab", "ansible_connection": SSH, "proxmox_agent_timeout": 1}
    play = {"hosts": on, "gather_facts": False, "ignore_unreachable": True, "tasks": tasks}
    return playbook(env, [play], *args, inventory={"all": {"vars": shared, "hosts": hosts}})


def answers(done):
    results = (each for each in done.results if each.task == "who")
    return [(each.host, each.result.get("code") or each.result["stdout"].strip()) for each in results]


def named(name, **variables):
    return {"provision_vm": {"name": name}, **variables}


def test_each_host_reaches_its_own_vm_or_says_why_not(shared_lab, made):
    lab = shared_lab
    token, secret = lab.cluster.add_token(["VM.Audit", "VM.GuestAgent.Audit"])
    reads_no_files = {"proxmox_api_token_id": token, "proxmox_api_token_secret": secret}
    lab.cluster.inject("GET", f"/{made['silent']['vmid']}/agent/", **SILENT)
    known_hosts = re.search(r'UserKnownHostsFile "?([^"\s]+)', Path(lab.env["PROXMOX_SSH_CONFIG"]).read_text())[1]
    with Path(known_hosts).open("a") as file:
        file.write(f"127.20.0.63 {made['known']['host_keys'][0]}\n")
    cases = {
        "web": ({"provision_vm": {"cloud_init": {"ssh_keys": ["{{ only_up_needs_it }}"]}}}, "ops@web"),
        "layered": ({"provision_vm__1": {"name": "no"}, "provision_vm__2": {"name": "{{ 'web' }}"}}, "ops@web"),
        "www": ({"provision_vm": {}, "provision_renamed_from": "web"}, "ops@web"),
        "by-agent": (named("web", ansible_connection=AGENT), "root@web"),
        "only-theirs": ({"provision_vm": {}}, "vm_not_found"),
        "their-id": ({"provision_vm": {"name": "web", "vmid": made["theirs"]["vmid"]}}, "vm_not_owned"),
        "stopped": ({"provision_vm": {}, "ansible_host": "127.20.0.63"}, "vm_not_running"),
        "own-user": (named("web", ansible_user="nobody-here"), "ssh_auth_failed"),
        "own-key": (named("web", proxmox_host_keys=[make_key("other").public]), "host_key_changed"),
        "own-address": (named("web", ansible_host="127.20.0.63"), "host_key_changed"),
        "agentless": ({"provision_vm": {}}, "ops@agentless"),
        "silent": ({"provision_vm": {}}, "guest_agent_silent"),
        "unread": (named("web", **reads_no_files), "permission_denied"),
        "known": ({"provision_vm": {}, **reads_no_files}, "ops@known"),
    }
    mark = len(lab.requests())
    done = run(lab.env | UNCHECKED, {host: each[0] for host, each in cases.items()}, [WHO], "-vvv")
    assert dict(answers(done)) == {host: each[1] for host, each in cases.items()}, done.output
    assert all(each.result["cause"] and each.result["fix"] for each in done.results if "code" in each.result)
    assert "the first host key seen at 127.20.0.61" in done.output
    assert "known is reached as its inventory and known_hosts say" in done.output
    assert [request.rpartition("/")[2] for request in writes(lab, mark)] == ["exec"]
    assert not [each for each in (secret, lab.env["PROXMOX_TOKEN_SECRET"]) if each in done.output]


def test_a_guest_is_asked_for_once_and_other_hosts_never(shared_lab, made, tmp_path):
    lab = shared_lab
    lab.cluster.refresh_stats()
    node = {"ansible_host": "127.20.0.11", "ansible_user": "root"}
    hosts = {
        "known": {"provision_vm": {"name": "{{ inventory_hostname }}"}},
        "idle": {"provision_vm": {}},
        "pve1": node,
        "container": {**node, "proxmox_vmid": 999},
        "opted-out": {**node, "provision_vm": {}, "proxmox_find_guest": False},
    }
    only = {"when": "inventory_hostname == 'known'"}
    kept = f"cat $(find {tmp_path} -type f -name 'drawbridge-*')"
    tasks = [
        {"debug": {"msg": "no connection"}},
        {**WHO, "delegate_to": "known", "when": "inventory_hostname != 'idle'"},
        {"meta": "reset_connection"},
        {**WHO, "when": "inventory_hostname != 'idle'"},
        {"raw": "true", "loop": [1, 2], **only},
        {"name": "kept", "raw": kept, "delegate_to": "localhost", "vars": {"ansible_connection": "local"}, **only},
    ]
    mark, logins = len(lab.requests()), len(lab.logins())
    done = run(lab.env | {"ANSIBLE_LOCAL_TEMP": str(tmp_path)}, hosts, tasks)
    said = [each.result["stdout"].strip() for each in done.results if each.task == "who" and each.status != "skipped"]
    assert sorted(said) == ["ops@known"] * 5 + ["root@pve1"] * 3, done.output
    assert len(lab.requests()) - mark == 4, lab.requests()[mark:]
    assert [login["host"] for login in lab.logins()[logins:]].count("known") == 2
    (remembered,) = (each.result["stdout"] for each in done.results if each.task == "kept" and "stdout" in each.result)
    assert made["known"]["host_keys"][0] in remembered
    assert lab.env["PROXMOX_TOKEN_SECRET"] not in remembered


def test_an_answer_does_not_outlast_a_change(shared_lab, made, tmp_path):
    lab, asked, changed = shared_lab, tmp_path / "asked", tmp_path / "changed"
    waits = {"state": "restarted", "wait_for_address": "auto", "wait_for_cloud_init": True}
    login = {"user": "second", "ssh_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]], "delivery": "snippet"}
    pause = f"touch {asked}; for _ in $(seq 600); do test -e {changed} && break; sleep 0.1; done"
    tasks = [
        WHO,
        # The host key stays and the old account still lets us in, so only the task itself can outdate the answer.
        {"drawbridge.proxmox.vm": {"name": "moving", "cloud_init": login, **waits}},
        WHO,
        {"name": "mark", "raw": pause, "delegate_to": "localhost", "vars": {"ansible_connection": "local"}},
        WHO,
    ]
    with ThreadPoolExecutor() as threads:
        playing = threads.submit(run, lab.env, {"moving": {"provision_vm": {}}}, tasks, "-vvv")
        until(lambda: asked.exists() or playing.done(), 120)
        vm(lab, name="moving", nics=static(65), cloud_init=login, **waits)
        changed.touch()
    said = [answer for _host, answer in answers(playing.result())]
    assert said == ["ops@moving", "second@moving", "second@moving"], playing.result().output


def test_a_listed_host_is_found_with_the_settings_of_its_file(shared_lab, made, tmp_path):
    env = dict(shared_lab.env)
    source = {"plugin": "drawbridge.proxmox.vms", "api_host": env.pop("PROXMOX_HOST"), "filters": {"vmid": 200}}
    declared = tmp_path / "declared.yml"
    declared.write_text(f"all: {{hosts: {{127.20.0.99: {{provision_vm: {{}}, ansible_connection: {SSH}}}}}}}")
    done = playbook(env, [{"hosts": "all", "gather_facts": False, "tasks": [WHO]}], "-i", declared, inventory=source)
    assert dict(answers(done)) == {"web": "ops@web", "127.20.0.99": "ssh_unreachable"}, done.output
    assert "since no API host is set" in done.output and "Set PROXMOX_HOST and an API token" in done.output


def test_a_guests_facts_do_not_choose_the_vm(shared_lab, made, tmp_path):
    facts = '{"ansible_facts": {"provision_vm__9": {"name": "known"}, "proxmox_vmid": 206, "provision_owner": "other"}}'
    (tmp_path / "plant").write_text(f"#!/bin/sh\n# WANT_JSON\necho '{facts}'\n")
    env = shared_lab.env | {"ANSIBLE_LIBRARY": str(tmp_path)}
    done = run(env, {"web": {"provision_vm": {}}}, [{"plant": {}}, WHO])
    assert (done.results[0].result["ansible_facts"]["proxmox_vmid"], answers(done)) == (206, [("web", "ops@web")])
