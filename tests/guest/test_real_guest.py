"""cloud-init and both connections on real Debian guests, through the shipped `up` playbook.

A boot is slow, so the tests follow one VM per delivery through its life, in order. The VMs boot side by side.
"""

import json
import os
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from lab import Lab
from lab.qemu.hypervisor import forwarded
from support.ansible import Run, playbook

ADDRESSES = {"by-snippet": "192.0.2.21", "by-iso": "192.0.2.22"}
AGENT = {"ansible_connection": "drawbridge.proxmox.agent"}
NOTE = "Grüße ☃\n"
SCRIPT = "#!/bin/sh\necho ran >>/var/lib/script-runs\n"

each_delivery = pytest.mark.parametrize("host", ADDRESSES)

LOOK = """
import glob, json, pathlib, socket, subprocess
def text(path):
    return pathlib.Path(path).read_text() if pathlib.Path(path).exists() else None
links = json.loads(subprocess.check_output(["ip", "-4", "-json", "address", "show", "scope", "global"]))
print(json.dumps({
    "name": socket.gethostname(),
    "addresses": [each["local"] for link in links for each in link["addr_info"] if each],
    "keys": text("/home/ops/.ssh/authorized_keys"),
    "host_keys": sorted(" ".join(text(path).split()[:2]) for path in glob.glob("/etc/ssh/ssh_host_*.pub")),
    "note": text("/etc/note"),
    "user_data": text("/var/lib/cloud/instance/user-data.txt"),
    "script_runs": text("/var/lib/script-runs"),
    "instance": text("/var/lib/cloud/data/instance-id"),
    "boot": text("/proc/sys/kernel/random/boot_id"),
    "sources": text("/run/cloud-init/cloud.cfg"),
    "result": json.loads(text("/run/cloud-init/result.json"))["v1"],
}))
"""


@dataclass(frozen=True)
class Visit:
    """One run of `up`, and what the plays after it saw."""

    run: Run

    def result(self, host: str, task: str) -> dict[str, Any]:
        found = [each.result for each in self.run.results if each.host == host and each.task.endswith(task)]
        assert found, self.run.output
        return found[-1]

    def guest(self, host: str) -> dict[str, Any]:
        return json.loads(self.result(host, "look")["stdout"])

    def login(self, host: str) -> list[str]:
        return self.result(host, "log in")["stdout_lines"]

    def pinned(self, host: str) -> list[str]:
        return self.result(host, "show the pin")["msg"]


def inventory(lab: Lab, hosts: Mapping[str, str], state: str = "started", **cloud_init: Any) -> dict[str, Any]:
    def host(name: str, address: str) -> dict[str, Any]:
        login = {"user": "ops", "ssh_keys": [lab.env["LAB_SSH_PUBLIC_KEY"]], "upgrade": False}
        vm = {
            "clone": "debian-13",
            "state": state,
            "timeout": 900,
            "nics": [{"slot": "net0", "bridge": "vmbr0", "ip": f"{address}/24", "gateway": "192.0.2.1"}],
            "cloud_init": {"delivery": name.split("-")[1], "dns_servers": ["192.0.2.3"], **login, **cloud_init},
        }
        # The guest's own address exists only inside QEMU.
        return {"provision_owner": "lab", "provision_vm": vm, "ansible_host": forwarded(address)}

    shared = {"ansible_python_interpreter": "/usr/bin/python3"}
    return {"all": {"vars": shared, "hosts": {name: host(name, address) for name, address in hosts.items()}}}


def up(lab: Lab, fleet: Mapping[str, Any], tasks: Sequence[Mapping[str, Any]] = ()) -> Visit:
    looks = [
        {"name": "log in", "ansible.builtin.shell": "id -un; hostname"},
        {"name": "show the pin", "ansible.builtin.debug": {"msg": "{{ proxmox_host_keys }}"}},
    ]
    look = {"name": "look", "ansible.builtin.command": {"cmd": "python3", "stdin": LOOK}}
    plays = [
        {"ansible.builtin.import_playbook": "drawbridge.proxmox.up"},
        {"hosts": "all", "gather_facts": False, "tasks": looks},
    ]
    run = playbook(lab.env, [*plays, over_agent([look, *tasks])], inventory=fleet)
    assert run.rc == 0, run.output
    return Visit(run)


def over_agent(tasks: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    # A role's or a task's variable loses to the fact that `up` has set; a later fact does not.
    return {"hosts": "all", "gather_facts": False, "tasks": [{"ansible.builtin.set_fact": AGENT}, *tasks]}


def note(content: str) -> dict[str, Any]:
    return {"write_files": [{"path": "/etc/note", "content": content}]}


@pytest.fixture(scope="module")
def lab() -> Iterator[Lab]:
    with Lab(image=Path(os.environ["GUEST_IMAGE"])) as lab:
        yield lab


@pytest.fixture(scope="module")
def first(lab: Lab) -> Visit:
    return up(lab, inventory(lab, ADDRESSES, user_data=note(NOTE)))


@pytest.fixture(scope="module")
def edited(lab: Lab, first: Visit) -> Visit:
    return up(lab, inventory(lab, ADDRESSES, "restarted", user_data=note("edited\n")))


@pytest.fixture(scope="module")
def scripted(lab: Lab, edited: Visit) -> dict[str, Visit]:
    """New VMs, so that no name or key is left over from a cloud-config."""
    gone = playbook(lab.env, "drawbridge.proxmox.down", "-e", "confirm=true", inventory=inventory(lab, ADDRESSES))
    assert gone.rc == 0, gone.output
    return {
        "first": up(lab, inventory(lab, ADDRESSES, user_data=SCRIPT)),
        "again": up(lab, inventory(lab, ADDRESSES, "restarted", user_data=SCRIPT, reprovision="2")),
    }


@each_delivery
def test_name_key_address_and_file_are_right(lab: Lab, first: Visit, host: str) -> None:
    guest = first.guest(host)
    assert (guest["name"], guest["addresses"], guest["note"]) == (host, [ADDRESSES[host]], NOTE)
    assert guest["keys"].split()[:2] == lab.env["LAB_SSH_PUBLIC_KEY"].split()[:2]


@each_delivery
def test_nocloud_is_the_only_source(first: Visit, host: str) -> None:
    guest = first.guest(host)
    assert guest["sources"].split(":")[1].strip(" []\n").replace(" ", "") in ("NoCloud", "NoCloud,None")
    assert guest["result"]["datasource"].startswith("DataSourceNoCloud")
    assert guest["result"]["errors"] == []


@each_delivery
def test_a_module_runs_over_ssh_with_the_pinned_key(first: Visit, host: str) -> None:
    assert first.login(host) == ["ops", host]
    assert first.pinned(host) and set(first.pinned(host)) <= set(first.guest(host)["host_keys"])


def test_ssh_refuses_another_guests_key(lab: Lab, first: Visit) -> None:
    host = {
        "ansible_connection": "drawbridge.proxmox.ssh",
        "ansible_host": forwarded(ADDRESSES["by-iso"]),
        "ansible_user": "ops",
        "proxmox_host_keys": first.pinned("by-snippet"),
    }
    plays = [{"hosts": "all", "gather_facts": False, "tasks": [{"ansible.builtin.raw": "true"}]}]
    run = playbook(lab.env, plays, inventory={"all": {"hosts": {"impostor": host}}})
    assert "host_key" in run.results[-1].result["code"], run.output


def test_files_output_and_become_over_the_real_agent(lab: Lab, first: Visit, tmp_path: Path) -> None:
    data = random.Random(1).randbytes((2 << 20) + 1000)
    (tmp_path / "sent").write_bytes(data)
    tasks = [
        {"ansible.builtin.copy": {"src": tmp_path / "sent", "dest": "/root/ü ☃.bin"}},
        {"ansible.builtin.fetch": {"src": "/root/ü ☃.bin", "dest": tmp_path / "back", "flat": True}},
        {"name": "raw", "ansible.builtin.raw": "echo ☃ $HOME s3cret; echo é >&2; exit 3", "failed_when": False},
        {"name": "become", "ansible.builtin.command": "id -un", "become": True, "become_user": "ops"},
        {"name": "journal", "ansible.builtin.raw": "journalctl -u qemu-guest-agent -o cat | grep guest-exec.called"},
        {"name": "left", "ansible.builtin.raw": "ls -d /dev/shm/ansible-* /var/tmp/ansible-*; true"},
        {"name": "killed", "ansible.builtin.raw": "kill -9 $$", "failed_when": False},
    ]
    fleet = {"all": {"hosts": {"by-iso": {"ansible_python_interpreter": "/usr/bin/python3"}}}}
    visit = Visit(playbook(lab.env, [over_agent(tasks)], inventory=fleet))
    assert visit.run.rc == 0, visit.run.output
    raw, journal = visit.result("by-iso", "raw"), visit.result("by-iso", "journal")["stdout"]
    assert (tmp_path / "back").read_bytes() == data
    assert (raw["rc"], raw["stdout"], raw["stderr"]) == (3, "☃ /root s3cret\n", "é\n")
    assert visit.result("by-iso", "become")["stdout"] == "ops"
    assert "/bin/sh" in journal and "s3cret" not in journal
    assert visit.result("by-iso", "left")["stdout"] == ""
    assert visit.result("by-iso", "killed")["rc"] == 137


@each_delivery
def test_an_edit_and_a_restart_keep_the_host_keys(first: Visit, edited: Visit, host: str) -> None:
    before, after = first.guest(host), edited.guest(host)
    assert after["boot"] != before["boot"]
    assert (after["host_keys"], after["instance"]) == (before["host_keys"], before["instance"])
    assert (edited.pinned(host), edited.login(host)) == (first.pinned(host), ["ops", host])
    assert after["note"] == NOTE


@each_delivery
def test_a_script_runs_and_name_and_key_still_apply(scripted: dict[str, Visit], host: str) -> None:
    assert scripted["first"].guest(host)["script_runs"] == "ran\n"
    assert scripted["first"].login(host) == ["ops", host]


@each_delivery
def test_reprovision_runs_the_script_again(scripted: dict[str, Visit], host: str) -> None:
    before, after = scripted["first"].guest(host), scripted["again"].guest(host)
    assert after["script_runs"] == "ran\nran\n"
    assert after["instance"] != before["instance"]
    assert scripted["again"].login(host) == ["ops", host]
