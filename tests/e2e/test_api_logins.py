"""A wrong password or a misplaced secret, down every way that a run has to the API."""

import json
import sys

import pytest

from lab.pve import standalone
from support.ansible import playbook

INFO = {"drawbridge.proxmox.vm_info": {"name": "nothing"}, "delegate_to": "localhost", "ignore_errors": True}
PROCESS = {**INFO, "vars": {"proxmox_in_process": False}}
ASYNC = {**INFO, "async": 60, "poll": 1}
PREFLIGHT = {"drawbridge.proxmox.preflight": {"vms": []}, "delegate_to": "localhost", "ignore_errors": True}
AGENT = {"raw": "true", "vars": {"ansible_connection": "drawbridge.proxmox.agent"}, "ignore_unreachable": True}


@pytest.fixture
def pve(tmp_path):
    with standalone(tmp_path) as site:
        site.cluster.set_timing(unauthorized=0.3)
        yield site


def run(pve, tmp_path, login, tasks, *args, hosts=3, listed=True):
    # Ansible's async wrapper splits the interpreter's path at a space, which a checkout may have.
    (tmp_path / "venv").symlink_to(sys.prefix)
    source = tmp_path / "proxmox.yml"
    source.write_text(json.dumps({"plugin": "drawbridge.proxmox.vms"}))
    env = {name: value for name, value in pve.env.items() if "TOKEN" not in name} | login
    names = {f"web{number}": {"proxmox_api_host": ("127.0.0.1", "localhost")[number % 2]} for number in range(hosts)}
    inventory = {"web": {"hosts": names, "vars": {"ansible_python_interpreter": str(tmp_path / "venv/bin/python")}}}
    plays = [{"hosts": "web", "gather_facts": False, "tasks": tasks}]
    return playbook(env, plays, *(["-i", source] if listed else []), *args, inventory=inventory)


def logins(pve):
    return [each["status"] for each in pve.requests() if each["path"] == "/access/ticket"]


def root(password):
    return {"PROXMOX_USER": "root@pam", "PROXMOX_PASSWORD": password}


def test_a_rejected_password_is_tried_twice_in_a_whole_run(pve, tmp_path):
    done = run(pve, tmp_path, root("wrong"), [INFO, PREFLIGHT, AGENT, PROCESS, ASYNC], hosts=4)
    assert [each.result.get("code") for each in done.results] == ["api_auth_failed"] * 20, done.output
    assert logins(pve) == [401, 401]
    assert "not sent again" in done.results[-1].result["cause"]


def test_a_password_that_one_cluster_rejects_is_still_sent_to_another(pve, tmp_path):
    (tmp_path / "other").mkdir()
    with standalone(tmp_path / "other") as other:
        there = {"proxmox_api_port": other.env["PROXMOX_PORT"], "proxmox_ca_path": other.env["PROXMOX_CA_PATH"]}
        done = run(pve, tmp_path, root(other.root_password), [INFO, {**INFO, "vars": there}], listed=False)
    assert [each.result.get("code") for each in done.results] == ["api_auth_failed"] * 3 + [None] * 3, done.output
    assert logins(pve) == [401, 401]


@pytest.mark.parametrize("first", [PROCESS, ASYNC], ids=["process", "async"])
def test_modules_in_their_own_processes_keep_to_the_count(pve, tmp_path, first):
    done = run(pve, tmp_path, root("wrong"), [first, INFO], listed=False)
    assert [each.result.get("code") for each in done.results] == ["api_auth_failed"] * 6, done.output
    assert logins(pve) == [401, 401]


def test_a_run_logs_in_once_for_each_address_and_a_wrong_password_does_not_stop_the_right_one(pve, tmp_path):
    wrong = {**INFO, "vars": {"proxmox_api_password": "wrong"}}
    done = run(pve, tmp_path, root(pve.root_password), [wrong, INFO, {**PROCESS, "run_once": True}, INFO], "-vvv")
    assert [each.result.get("code") for each in done.results] == ["api_auth_failed"] * 3 + [None] * 7, done.output
    assert sorted(logins(pve)) == [200, 200, 401, 401]
    assert "PVE:root@pam" not in done.output


def test_a_right_password_works_under_async(pve, tmp_path):
    done = run(pve, tmp_path, root(pve.root_password), [ASYNC], hosts=1, listed=False)
    assert done.results[0].result.get("vms") == [], done.output


@pytest.mark.parametrize(
    "login",
    [
        {"PROXMOX_TOKEN_ID": "{}", "PROXMOX_TOKEN_SECRET": "lab"},
        {"PROXMOX_VE_API_TOKEN": "ansible@pve!lab:{}"},
        {"PROXMOX_USER": "{}", "PROXMOX_TOKEN_ID": "lab", "PROXMOX_TOKEN_SECRET": "ansible@pve"},
        {"PROXMOX_TOKEN_ID": "lab", "PROXMOX_TOKEN_SECRET": "x", "PROXMOX_PORT": "{}"},
    ],
    ids=["swapped", "colon", "user", "port"],
)
def test_no_plugin_shows_a_secret_that_is_in_the_wrong_setting(pve, tmp_path, login):
    secret = pve.env["PROXMOX_TOKEN_SECRET"]
    login = {name: value.format(secret) for name, value in login.items()}
    done = run(pve, tmp_path, login, [INFO, PREFLIGHT, AGENT, PROCESS], "-vvvv", hosts=1)
    assert [each.result.get("code") for each in done.results] == ["invalid_option"] * 4, done.output
    assert "invalid_option: " in done.output
    assert (secret in done.output + repr(done.results), pve.requests()) == (False, [])
