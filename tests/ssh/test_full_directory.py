"""A snippet directory with no room is found before the first change, and does not stop a removal."""

import contextlib
import os
from pathlib import Path

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.snippets.sudo import sudoers
from support.ansible import task

from .nodes import Debian, Proxmox
from .servers import Site


@pytest.fixture(params=["root", "sudo"])
def disk(request: pytest.FixtureRequest, site: Site, proxmox: Proxmox) -> Path:
    node = Debian(site, "pve1")
    proxmox.api.cluster.set_timing(task=0)
    proxmox.define_local(path="/mnt")
    proxmox.env |= {"PROXMOX_SSH_USER": "root", "PROXMOX_SSH_PORT": str(node.port)}
    if request.param == "sudo":
        node.allow(*sudoers("ops", "/mnt/snippets"))
        proxmox.env |= {"PROXMOX_SSH_USER": "ops", "PROXMOX_SSH_SUDO": "true"}
    return node.mnt


def fill(disk: Path) -> None:
    with contextlib.suppress(OSError):
        (disk / "ballast").write_bytes(bytes(700_000))


def test_snippets_that_do_not_fit_are_refused_in_check_mode_too(proxmox: Proxmox, disk: Path) -> None:
    large = {"name": "large.yaml", "content": "x" * 700_000, "check": True}
    assert "find room" in proxmox.snippet(**large).get("cause", "")
    assert os.listdir(disk) == []  # noqa: PTH208
    assert proxmox.snippet()["changed"]
    assert "find room" in proxmox.snippet(**large).get("cause", "")

    fill(disk)
    assert proxmox.snippet(content="other", check=True).get("code") == "remote_file_failed"
    assert not proxmox.snippet().get("failed")
    assert proxmox.snippet(state="absent")["changed"]
    assert list((disk / "snippets").iterdir()) == []


def test_preflight_finds_a_full_directory(proxmox: Proxmox, disk: Path) -> None:
    web = {"name": "web01", "clone": "debian-13", "node": "pve1", "cloud_init": {"user_data": {"timezone": "UTC"}}}
    assert task(proxmox.env, "preflight", vms=[web])["problems"] == []
    fill(disk)
    assert [each["code"] for each in task(proxmox.env, "preflight", vms=[web])["problems"]] == ["remote_file_failed"]
