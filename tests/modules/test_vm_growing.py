"""The options that only a task has: grow and create."""

import pytest

from support.modules import config_of, guests, in_this_process, vm, vm_failure, writes

pytestmark = in_this_process
WEB = {"name": "web01", "clone": "debian-13"}


def test_a_size_is_reached_once_and_an_increase_is_added_each_time(pve):
    vm(pve, **WEB)
    asked = ["scsi0:6G", "scsi0=6", "scsi0:+512M", "scsi0:+512M"]
    sizes = [vm(pve, name="web01", grow=text).get("grown_disks") for text in asked]
    assert sizes == [{"scsi0": "6G"}, None, {"scsi0": "6656M"}, {"scsi0": "7G"}]


def test_a_disk_grows_beside_its_entry_in_disks(pve):
    vm(pve, **WEB)
    made = vm(pve, **WEB, grow="scsi0:+1G", disks=[{"slot": "scsi0", "iops": 50}])
    assert config_of(pve, made)["scsi0"].endswith("iops=50,size=5G")


def test_grow_never_adds_or_shrinks_a_disk(pve):
    vm(pve, **WEB)
    mark = len(pve.requests())
    refusals = {
        "scsi1:9G": "Its disks: scsi0.",
        "ide2:+1G": "no disk ide2",
        "9G": "Give a slot and a size",
        "scsi0:-1G": "Give a size",
        "scsi0:1G": "cannot shrink",
        "scsi0:9G,scsi0:+1G": "another size or state too",
    }
    assert [text for text, words in refusals.items() if words not in vm_failure(pve, **WEB, grow=text)["msg"]] == []
    assert writes(pve, mark) == []


@pytest.mark.parametrize("state", ["present", "started", "template"])
def test_without_create_nothing_is_made(pve, state):
    assert (vm_failure(pve, **WEB, state=state, create=False)["code"], guests(pve)) == ("vm_not_found", [])
