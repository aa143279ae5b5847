"""A name that is mistyped, or spelt in another case."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.module import PREFLIGHT
from ansible_collections.drawbridge.proxmox.plugins.module_utils._snapshot.module import SNAPSHOT
from support.forks import fork
from support.modules import call, guests, vm, vm_failure, writes

OURS = {"clone": "debian-13", "owner": "lab"}


def names(pve):
    return [each["name"] for each in guests(pve)]


def problems(pve, *vms):
    return [each["code"] for each in call(PREFLIGHT, pve.env, vms=list(vms))["problems"]]


def twins(pve, other_owner):
    """Db01 and db01, in this order."""
    first = vm(pve, name="Db01", clone="debian-13", owner=other_owner)
    second = vm(pve, name="next", **OURS)
    pve.cluster.call("PUT", f"/nodes/{second['node']}/qemu/{second['vmid']}/config", name="db01")
    pve.cluster.refresh_stats()
    return first["vmid"], second["vmid"]


@pytest.mark.parametrize("state", ["started", "stopped", "restarted", "template"])
def test_a_mistyped_name_makes_no_empty_vm_and_is_told_the_near_ones(pve, state):
    vm(pve, name="k1", **OURS)
    mark = len(pve.requests())
    typo = {"name": "k11", "state": state, "memory": "2G", "nics": [{"slot": "net0", "vlan": 5}]}
    refused = vm_failure(pve, **typo)
    assert (refused["code"], writes(pve, mark)) == ("vm_not_found", [])
    assert "Did you mean k1?" in refused["fix"]
    assert "vm_not_found" in problems(pve, typo)


@pytest.mark.parametrize(
    "options",
    [
        {"state": "present"},
        {"state": "started", "disks": [{"slot": "scsi0", "size": 1, "storage": "shared"}]},
        {"state": "started", "nics": [{"slot": "net0", "bridge": "vmbr0"}]},
        {"state": "started", "config": {"scsi0": "shared:1"}},
    ],
)
def test_a_vm_is_made_from_a_device_to_boot_from_or_when_it_is_only_to_be_present(pve, options):
    assert vm(pve, name="k11", **options)["steps"][0].startswith("create k11")


@pytest.mark.parametrize("listing", ["stale", "fresh"])
@pytest.mark.parametrize("vmid", [None, 100])
def test_another_case_means_the_same_vm_which_keeps_its_spelling(pve, tmp_path, listing, vmid):
    pve.cluster.set_timing(stats=600)
    vm(pve, name="Db01", **OURS)
    if listing == "fresh":
        pve.cluster.refresh_stats()
    same = {"name": "db01", "vmid": vmid}
    for result in (vm(pve, **same, **OURS), fork(pve, tmp_path, "task", **same, **OURS)):
        assert (result["changed"], result["name"]) == (False, "Db01")
    assert problems(pve, same | {"state": "started"}) == []
    assert call(SNAPSHOT, pve.env, name="DB01", snapshot="before")["changed"]
    assert vm_failure(pve, name="db01", vmid=300, **OURS)["code"] == "vm_name_taken"
    assert vm(pve, **same, owner="lab", state="absent")["changed"]
    assert names(pve) == []


def test_rename_changes_the_case(pve):
    vm(pve, name="Db01", clone="Debian-13")
    vm(pve, name="db01", vmid=100, rename=True)
    assert names(pve) == ["db01"]


def test_preflight_takes_two_spellings_for_one_name(pve):
    assert problems(pve, {"name": "Db01", **OURS}, {"name": "db01", **OURS}) == ["duplicate_name"]


def test_of_two_vms_that_differ_in_case_the_very_spelling_is_meant(pve, tmp_path):
    vmids = twins(pve, "lab")
    assert tuple(fork(pve, tmp_path, "task", name=name, **OURS)["vmid"] for name in ("Db01", "db01")) == vmids
    assert vm_failure(pve, name="DB01", **OURS)["code"] == "vm_name_ambiguous"


def test_a_removal_whose_rerun_would_take_the_other_spelling_is_refused(pve):
    twins(pve, "lab")
    assert vm_failure(pve, name="db01", owner="lab", state="absent")["code"] == "vm_name_ambiguous"
    assert names(pve) == ["Db01", "db01"]


def test_another_owners_spelling_does_not_hold_up_a_removal_and_is_kept(pve):
    twins(pve, "others")
    vm(pve, name="db01", owner="lab", state="absent")
    assert not vm(pve, name="db01", owner="lab", state="absent")["changed"]
    assert names(pve) == ["Db01"]
