"""A module behaves the same inside Ansible's worker, in its own process and under async."""

import json
import sys

import pytest

from support.ansible import playbook, task
from support.modules import PATHS
from support.ports import closed_port

WEB = {"name": "web01", "clone": "debian-13", "node": "pve2"}
SECRET = "Sup3r-secret"


def run(lab, steps, keywords, *args, env=None, variables=None):
    tasks = [{**step, **keywords, "ignore_errors": True} for step in steps]
    play = {"hosts": "localhost", "gather_facts": False, "vars": variables or {}, "tasks": tasks}
    return playbook(lab.env if env is None else env, [play], *args)


@pytest.mark.parametrize("path", PATHS)
def test_the_modules_give_the_same_results_down_every_path(lab, tmp_path, path):
    keywords = PATHS[path]
    if path == "async":
        # Ansible's async wrapper splits the interpreter's path at a space, which a checkout may have.
        (tmp_path / "venv").symlink_to(sys.prefix)
        keywords = {**keywords, "vars": {"ansible_python_interpreter": str(tmp_path / "venv/bin/python")}}
    (tmp_path / "hook.sh").write_text("#!/bin/sh\n")
    cloud_init = {"password": SECRET, "user_data": {"runcmd": [f"login {SECRET}2"]}}
    create = {
        "drawbridge.proxmox.vm": {**WEB, "state": "started", "cloud_init": cloud_init, "wait_for_address": "auto"}
    }
    steps = [
        create,
        create,
        {"drawbridge.proxmox.vm": {**WEB, "memory": "2G"}},
        {"drawbridge.proxmox.vm": {**WEB, "disks": [{"slot": "scsi0", "size": 1}]}},
        {"drawbridge.proxmox.vm": {**WEB, "cores": 2}},
        {"drawbridge.proxmox.snippet": {"name": "hook.sh", "src": str(tmp_path / "hook.sh"), "node": "pve2"}},
        {"drawbridge.proxmox.vm": {**WEB, "state": "absent"}},
    ]
    done = run(lab, steps, keywords, "-vvvv", "--diff")
    results = [entry.result for entry in done.results]
    assert [(each["changed"], each.get("code")) for each in results] == [
        (True, None),
        (False, None),
        (True, None),
        (False, "disk_would_shrink"),
        (False, "invalid_option"),
        (True, None),
        (True, None),
    ], done.output
    assert results[4]["fix"].startswith("Did you mean cpu.cores?")
    assert results[0]["addresses"] == results[1]["addresses"] == ["127.20.1.1"]
    headers = dict.fromkeys(("before_header", "after_header"), WEB["name"])
    assert results[2]["diff"] == {"before": {"memory": "1024"}, "after": {"memory": "2048"}, **headers}
    assert results[2]["pending"] == ["memory"] and "needs a restart" in done.output
    assert [file.name for file in lab.dir.glob("nodes/*/snippets/*")] == ["hook.sh"]
    assert SECRET not in done.output and lab.env["PROXMOX_TOKEN_SECRET"] not in done.output
    assert ("AnsiballZ" in done.output or "Pipelining is enabled" in done.output) == (path != "action")
    if path != "async":  # A job may outlive the playbook, so it brings its own connections.
        # A removal looks for user-data on every node.
        assert [login["host"] for login in lab.logins()] == ["bastion", "pve2", "pve1", "pve3"]


def test_settings_come_from_option_then_variable_then_environment(lab):
    right = lab.env["PROXMOX_TOKEN_SECRET"]
    lab.cluster.set_timing(unauthorized=0)
    absent = {"name": "web01", "state": "absent"}
    steps = [
        {"drawbridge.proxmox.vm": absent},
        {"drawbridge.proxmox.vm": absent, "vars": {"proxmox_api_token_secret": "{{ vaulted }}"}},
        {"drawbridge.proxmox.vm": {**absent, "api_token_secret": right}, "vars": {"proxmox_api_token_secret": "bad"}},
        {"drawbridge.proxmox.vm": absent, "environment": {"PROXMOX_TOKEN_SECRET": right}},
        {
            "drawbridge.proxmox.vm": absent,
            "module_defaults": {"group/drawbridge.proxmox.proxmox": {"api_token_secret": right}},
        },
        {"drawbridge.proxmox.vm": {**absent, "api_user": "root@pam", "api_password": lab.env["LAB_ROOT_PASSWORD"]}},
    ]
    done = run(lab, steps, {}, env={**lab.env, "PROXMOX_TOKEN_SECRET": "wrong"}, variables={"vaulted": right})
    assert [entry.result.get("code") for entry in done.results] == ["api_auth_failed", *[None] * 5], done.output


def test_a_proxy_in_the_environment_does_not_take_the_api_off_the_bastion(lab):
    with closed_port() as port:
        result = task({**lab.env, "https_proxy": f"http://127.0.0.1:{port}", "no_proxy": ""}, "vm", **WEB)
    assert result["changed"], json.dumps(result)
