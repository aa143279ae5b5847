"""The other tasks that write, when the first API host or its whole node is lost under them."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._image.module import IMAGE
from ansible_collections.drawbridge.proxmox.plugins.module_utils._snapshot import remote
from ansible_collections.drawbridge.proxmox.plugins.module_utils._snapshot.module import SNAPSHOT
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.build import Build
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.declaration import parse_template
from lab.pve.standalone import every_node
from support.failover import OneRun, each_request, outcome, undisturbed, wait_for_late_writes
from support.mirror import mirror
from support.modules import in_this_process, vm, writes

pytestmark = in_this_process


@pytest.fixture
def site(pve, monkeypatch):
    wait_for_late_writes(monkeypatch, 0)
    pve.cluster.set_timing(corosync=3600)
    with every_node(pve) as site:
        yield site


def failures(*results):
    return [each["msg"] for each in results if each.get("failed")]


@pytest.mark.parametrize("acted", [False, True], ids=["before", "after"])
def test_a_snapshot_is_taken_rolled_back_to_and_removed_once_each(site, tmp_path, monkeypatch, acted):
    monkeypatch.setattr(remote, "_LATE_SECONDS", 0.1)
    vm(site, name="web", clone="debian-13", node="pve2")

    def there_and_back():
        run, states = OneRun(site, tmp_path), ("present", "rolled_back", "absent")
        return failures(*(run.task(SNAPSHOT, name="web", snapshot="before", state=state) for state in states))

    expected = undisturbed(site, there_and_back)
    for number in each_request(site):
        site.cluster.lose("pve1", "node", after=number, acted=acted, writes=True)
        assert outcome(site, there_and_back) == expected, number
    assert number == 3


def test_a_template_is_built_although_a_node_with_vms_dies(site, tmp_path):
    def build():
        for image in tmp_path.rglob("*noble*"):
            image.unlink()
        run = OneRun(site, tmp_path)
        return failures(Build(template, run.settings, run.invocation()).run())

    with mirror() as port:
        template = parse_template("noble", {"url": f"http://127.0.0.1:{port}/noble.img", "node": "pve2"})
        expected = undisturbed(site, build)
        for number in each_request(site, step=3):
            site.cluster.lose("pve1", "node", after=number, acted=True, writes=True)
            assert outcome(site, build) == expected, number
    assert number >= len(expected["writes"])


def test_an_upload_is_sent_elsewhere_when_the_node_that_was_taking_it_dies(site, tmp_path):
    (tmp_path / "source").write_bytes(b"an image")
    site.cluster.lose("pve1", "node", writes=True)
    result = OneRun(site, tmp_path).task(IMAGE, name="a.iso", src=f"{tmp_path}/source", node="pve2", storage="local")
    assert failures(result) == [] and len(writes(site)) == 1
    assert [file.read_bytes() for file in tmp_path.rglob("a.iso")] == [b"an image"]
