"""Accounts other than root, against the real sshd and the real sudo."""

import os
import re
from pathlib import Path
from typing import Any

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.snippets.sudo import SudoFiles, sudoers
from ansible_collections.drawbridge.proxmox.plugins.module_utils._snippet.info import SNIPPET_INFO
from support.ansible import playbook
from support.modules import call

from .checks import fails
from .nodes import OPS_UID, PASSWORD, Debian, Proxmox
from .servers import Site

DIRECTORY = "/mnt/pve/cephfs/cloud.init"


@pytest.fixture
def node(site: Site, proxmox: Proxmox) -> Debian:
    node = Debian(site, "pve1")
    (node.mnt / "pve/cephfs").mkdir(parents=True)
    proxmox.define_local(
        type="cephfs", shared=1, path="/mnt/pve/cephfs", **{"content-dirs": {"snippets": "cloud.init"}}
    )
    proxmox.env |= {"PROXMOX_SSH_USER": "ops", "PROXMOX_SSH_PORT": str(node.port)}
    return node


@pytest.fixture
def folder(node: Debian) -> Path:
    return node.mnt / "pve/cephfs/cloud.init"


def listing(folder: Path) -> dict[str, Any]:
    return {file.name: (file.read_text(), file.stat().st_mode & 0o777, file.stat().st_uid) for file in folder.iterdir()}


def test_the_owner_of_the_directory_needs_no_sudo(proxmox: Proxmox, folder: Path) -> None:
    folder.mkdir()
    denied = proxmox.snippet(check=True)
    assert denied["code"] == "remote_file_denied"
    assert f"owner of {DIRECTORY}" in denied["fix"]

    os.chown(folder, OPS_UID, OPS_UID)

    assert [proxmox.snippet()["changed"] for _run in range(2)] == [True, False]
    assert listing(folder) == {"a.yaml": ("text", 0o600, OPS_UID)}


def test_the_rules_in_the_error_are_enough_for_private_files(proxmox: Proxmox, node: Debian, folder: Path) -> None:
    proxmox.env["PROXMOX_SSH_SUDO"] = "true"
    denied = proxmox.snippet(check=True)
    assert denied["code"] == "sudo_denied"
    node.allow(*denied["fix"].splitlines()[1:])
    assert proxmox.snippet(check=True)["changed"]
    assert not folder.exists()
    files = [{"name": "a.yaml", "content": "it's $(id) \\ é\n"}, {"name": "empty", "content": ""}]

    assert [proxmox.snippet(files=files)["changed"] for _run in range(2)] == [True, False]
    assert listing(folder) == {"a.yaml": (files[0]["content"], 0o600, 0), "empty": ("", 0o600, 0)}
    found = call(SNIPPET_INFO, proxmox.env, content=True)["snippets"]
    assert [{"name": each["name"], "content": each["content"]} for each in found] == files

    (folder / ".tmp-0123456789abcdef").touch()
    os.utime(folder / ".tmp-0123456789abcdef", (0, 0))
    assert proxmox.snippet(mode="0755")["changed"]
    assert proxmox.snippet(name="empty", state="absent")["changed"]
    assert listing(folder) == {"a.yaml": ("text", 0o755, 0)}


def test_the_documented_rules_are_the_tested_ones() -> None:
    page = (Path(__file__).parents[2] / "docs/how-to/snippets.md").read_text()

    assert re.findall(r"^ops ALL=.*", page, re.MULTILINE) == sudoers("ops", "/var/lib/vz/snippets")


def test_the_rules_allow_nothing_outside_the_directory(site: Site, node: Debian) -> None:
    node.allow(*sudoers("ops", DIRECTORY))
    remote = site.gateway(ssh_port=node.port, ssh_user="ops").node("127.0.0.1")
    temporary = f"{DIRECTORY}/.tmp-0123456789abcdef"
    commands = [
        f"cat {DIRECTORY}/a",
        f"cat {DIRECTORY}/a other",
        f"cat {DIRECTORY}/../other",
        f"cat {DIRECTORY.replace('.', '-')}/a",
        f"install -DT -m 4755 /dev/null {temporary}",
        f"install -DT -m 0644 /mnt/other {temporary}",
        f"dd of={temporary} conv=nocreat,fsync status=none if=/mnt/other",
        f"mv -fT {temporary} {DIRECTORY}/a/../../other",
        f"rm -f {DIRECTORY}/a /mnt/other",
    ]

    assert [command for command in commands if remote.run(f"sudo -n -l /usr/bin/{command}")[0] == 0] == commands[:1]


def test_a_full_disk_or_a_cut_under_sudo_keeps_the_old_file(site: Site, node: Debian, folder: Path) -> None:
    node.allow(*sudoers("ops", DIRECTORY))
    relay = site.relay(node)
    files = SudoFiles(site.gateway(ssh_port=relay.port, ssh_user="ops").node("127.0.0.1"), DIRECTORY)
    files.write_files({f"{DIRECTORY}/a": b"old"}, 0o600)

    full = fails(
        "remote_file_failed", files.write_files, {f"{DIRECTORY}/a": b"new", f"{DIRECTORY}/b": bytes(900_000)}, 0o600
    )
    relay.budget = 100_000
    fails("ssh_connection_lost", files.write_files, {f"{DIRECTORY}/a": bytes(300_000)}, 0o600)
    relay.mend()

    assert "No space left" in full.cause
    assert files.read_files([f"{DIRECTORY}/a"])[f"{DIRECTORY}/a"].content == b"old"
    assert listing(folder) == {"a": ("old", 0o600, 0)}


def test_password_logins_and_become(site: Site, node: Debian) -> None:
    node.allow("Defaults use_pty, timestamp_timeout=0", "ops ALL=(ALL) ALL")
    site.configure("", identity=site.directory / "no_key")
    hosts = {
        "pipelined": {"ansible_become_password": PASSWORD},
        "terminal": {"ansible_become_password": PASSWORD, "ansible_pipelining": False},
        "wrong": {"ansible_become_password": "other"},
        "missing": {},
        **{f"refused{index}": {"ansible_password": "other"} for index in range(3)},
    }
    common = {
        "ansible_connection": "drawbridge.proxmox.ssh",
        "ansible_host": "127.0.0.1",
        "ansible_port": node.port,
        "ansible_user": "ops",
        "ansible_password": PASSWORD,
        "ansible_python_interpreter": "/usr/bin/python3",
    }
    plays = [{"hosts": "all", "gather_facts": False, "tasks": [{"command": "id -un", "become": True}]}]
    inventory = {"all": {"hosts": hosts, "vars": common}}

    run = playbook({"PROXMOX_SSH_CONFIG": str(site.config)}, plays, "-vvv", inventory=inventory)

    assert {each.host: each.result.get("code") or each.result.get("stdout") for each in run.results} == {
        "pipelined": "root",
        "terminal": "root",
        "wrong": "become_failed",
        "missing": "become_failed",
        **{f"refused{index}": "ssh_auth_failed" for index in range(3)},
    }
    assert (node.count("Accepted password"), node.count("Failed password")) == (1, 1)
    assert PASSWORD not in run.output
