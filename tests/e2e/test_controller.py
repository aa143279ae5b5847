"""A module runs on the controller, whatever the play's host is, unless its task is delegated elsewhere."""

import json
import subprocess
import sys

import pytest

from lab.pve import standalone
from support.ansible import BIN, playbook
from support.modules import guests
from support.ports import closed_port

VM = "drawbridge.proxmox.vm"
PLAN = {VM: {"name": "new", "clone": "debian-13"}, "check_mode": True}


@pytest.fixture
def pve(tmp_path):
    with standalone(tmp_path) as site:
        site.cluster.set_timing(task=0)
        yield site


@pytest.fixture
def pythons(tmp_path):
    """Interpreters that note each start in a file of their name."""

    def make(name):
        script = tmp_path / f"python-{name}"
        script.write_text(f"#!/bin/sh\necho started >> '{tmp_path}/{name}'\nexec '{sys.executable}' \"$@\"\n")
        script.chmod(0o755)
        return str(script)

    return make


def test_nothing_of_a_task_reaches_the_plays_host(pve, tmp_path, pythons):
    (tmp_path / "disk.iso").write_bytes(b"\0" * 2048)
    image = {"src": str(tmp_path / "disk.iso"), "storage": "local", "node": "pve1"}
    everywhere = [
        {"name": "plain", **PLAN},
        {"name": "process", **PLAN, "vars": {"proxmox_in_process": False}},
        {"name": "async", VM: {"name": "{{ inventory_hostname }}", "clone": "debian-13"}, "async": 60, "poll": 1},
    ]
    once = [
        {"name": "environment", **PLAN, "environment": {"PROXMOX_API_TIMEOUT": "30"}},
        {"name": "loop", **PLAN, "loop": [1, 2]},
        {"name": "src", "drawbridge.proxmox.image": image},
        {"name": "delegated back", **PLAN, "delegate_to": "localhost", "vars": {"ansible_connection": "ssh"}},
    ]
    role = {"provision_owner": "lab", "provision_vm": {"clone": "debian-13", "name": "by-role", "state": "present"}}
    of_the_guest = {"ansible_python_interpreter": pythons("guest"), "ansible_shell_type": "powershell"}
    plays = [
        {"hosts": "all", "gather_facts": False, "become": True, "tasks": everywhere},
        {"hosts": "linux", "gather_facts": False, "become": True, "tasks": once},
        {
            "hosts": "linux",
            "gather_facts": False,
            "vars": {**role, **of_the_guest, "proxmox_in_process": False},
            "roles": ["drawbridge.proxmox.provision"],
        },
    ]
    with closed_port() as port:
        away = {"ansible_host": "127.0.0.1", "ansible_port": port}
        runas = {"ansible_become_method": "runas", "ansible_become_user": "SYSTEM"}
        hosts = {
            "linux": {**away, "ansible_shell_executable": "/no/sh", "ansible_remote_tmp": "/proc/none"},
            "windows": {**away, "ansible_connection": "drawbridge.proxmox.winrm", **runas},
            "near": {"ansible_connection": "local"},
        }
        shared = {"ansible_python_interpreter": pythons("guest"), "ansible_become_exe": pythons("sudo")}
        # Ansible's async wrapper splits the interpreter's path at a space, which a checkout may have.
        hosts["localhost"] = {"ansible_connection": "local", "ansible_python_interpreter": pythons("controller")}
        inventory = {"all": {"vars": shared, "hosts": hosts}}
        env = {**pve.env, "ANSIBLE_ASYNC_DIR": str(tmp_path / "jobs")}
        run = playbook(env, plays, "--limit", "!localhost", inventory=inventory)
    assert run.rc == 0, run.output
    assert {each.status for each in run.results if each.task in {task["name"] for task in everywhere + once}} == {
        "changed"
    }
    assert sorted(vm["name"] for vm in guests(pve)) == ["by-role", "linux", "near", "windows"]
    assert [name for name in ("guest", "sudo", "controller") if (tmp_path / name).exists()] == ["controller"]


def test_a_task_that_is_delegated_elsewhere_runs_there(pve, tmp_path, pythons):
    hosts = {"web": {}, "runner": {"ansible_connection": "local", "ansible_python_interpreter": pythons("runner")}}
    plays = [{"hosts": "web", "gather_facts": False, "tasks": [{**PLAN, "delegate_to": "runner"}]}]
    run = playbook(pve.env, plays, inventory={"all": {"hosts": hosts}})
    assert (run.rc, (tmp_path / "runner").exists()) == (0, True), run.output


def test_an_ad_hoc_call_stays_on_the_controller(pve, tmp_path, pythons):
    (tmp_path / "ansible.cfg").touch()
    guest = {"ansible_connection": "local", "ansible_python_interpreter": pythons("guest"), "proxmox_in_process": False}
    done = subprocess.run(
        [BIN / "ansible", "all", "-i", "web01,", "-e", json.dumps(guest), "-m", VM, "-a", "name=web01 clone=debian-13"],
        env={"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8", "HOME": str(tmp_path), **pve.env},
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, (tmp_path / "guest").exists()) == (0, False), done.stdout + done.stderr
    assert [vm["name"] for vm in guests(pve)] == ["web01"]
