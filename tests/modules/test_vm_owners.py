"""A host's VM: found by its owner and then by its name, renamed in place, or adopted."""

import re

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.binding import PROVISION
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.lookup import Lookup
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.names import is_slip
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.sharing import Sharing
from ansible_collections.drawbridge.proxmox.plugins.module_utils._scout.locating import find_vm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._scout.target import Target
from ansible_collections.drawbridge.proxmox.plugins.module_utils._snapshot.module import SNAPSHOT
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.roster import enrol
from support.fleet import applied, planned
from support.forks import cluster_of, fork
from support.modules import call, config_of, guests, in_this_process, vm, vm_failure, writes

pytestmark = in_this_process
WEB = {"name": "web01", "clone": "debian-13", "node": "pve1"}
HOST = {**WEB, "owner": "lab", "state": "started", "state_is_default": True}
STATIC = {"nics": [{"slot": "net0", "ip": "127.20.0.50/16"}], "agent": False}
RENAMED = {"name": "www", "renamed_from": "web01"}


def host(pve, **options):
    return call(PROVISION, pve.env, **HOST | options)


def refused(pve, **options):
    """By the host's task and by the plan alike, and before any write."""
    mark = len(pve.requests())
    result, problems = host(pve, **options), planned(pve, [HOST | options])["problems"]
    assert ([result.get("code")], writes(pve, mark)) == ([each["code"] for each in problems], [])
    assert result["fix"] == problems[0]["fix"]
    return result


def names(pve):
    return {int(each["vmid"]): each["name"] for each in guests(pve)}


@pytest.mark.parametrize("listed", [True, False], ids=["listed", "stale listing"])
def test_two_owners_each_have_a_web01(pve, tmp_path, listed):
    theirs = vm(pve, **WEB, owner="other", state="started")
    pve.cluster.refresh_stats()
    before = config_of(pve, theirs)
    made = fork(pve, tmp_path, "first", PROVISION, **HOST)
    assert (made["vmid"], "belongs to other and is left alone" in made["warnings"][0]) == (101, True)
    if listed:
        pve.cluster.refresh_stats()
    assert not fork(pve, tmp_path, "second", PROVISION, **HOST, adopt=True)["changed"]
    assert not vm(pve, name="web01", vmid=101, owner="lab")["changed"]
    assert vm(pve, name="web01", owner="lab", state="absent")["vmid"] == 101
    assert not vm(pve, name="web01", owner="lab", state="absent")["changed"]
    assert config_of(pve, theirs) == before


def test_our_vm_is_found_where_the_listing_has_its_old_name_and_anothers_has_the_new(pve):
    vm(pve, **WEB, owner="other")
    vm(pve, **WEB | {"name": "old"}, owner="lab")
    pve.cluster.refresh_stats()
    vm(pve, name="web01", vmid=101, rename=True, owner="lab")
    assert not vm(pve, **WEB, owner="lab")["changed"]


def test_another_owners_vm_that_is_on_the_move_holds_nothing_up(pve):
    vm(pve, **WEB, owner="other")
    pve.cluster.call("PUT", "/nodes/pve1/qemu/100/config", lock="migrate")
    assert vm(pve, **WEB, owner="lab", timeout=1)["vmid"] == 101


def test_no_error_advises_taking_another_owners_vm(pve):
    vm(pve, **WEB, owner="other", state="started", **STATIC)
    by_id, by_address = refused(pve, vmid=100), refused(pve, **STATIC)
    assert (by_id["code"], by_address["code"]) == ("vm_not_owned", "duplicate_address")
    assert not [word for word in ("adopt", "renamed_from") if word in by_id["fix"] + by_address["fix"]]


def test_adopting_takes_an_unmarked_vm_before_another_owners(pve):
    vm(pve, **WEB, owner="other")
    pve.cluster.call("POST", "/nodes/pve1/qemu/9000/clone", newid=200, name="web01")
    assert refused(pve)["code"] == "vm_not_owned"
    assert host(pve, adopt=True)["vmid"] == 200
    assert vm(pve, name="web01", owner="other")["vmid"] == 100


def test_another_owners_vm_is_not_adopted_while_ours_may_be_on_an_offline_node(pve):
    vm(pve, **WEB, owner="other")
    vm(pve, **WEB | {"node": "pve2"}, owner="lab")
    pve.cluster.set_node_online("pve2", False)
    assert vm_failure(pve, **WEB, owner="lab", adopt=True)["code"] == "node_offline"


def test_connections_and_snapshots_go_by_the_owner_too(pve):
    vm(pve, **WEB, owner="other")
    assert call(SNAPSHOT, pve.env, name="web01", owner="lab", snapshot="s1")["code"] == "vm_not_found"
    assert call(SNAPSHOT, pve.env, vmid=100, owner="lab", snapshot="s1")["code"] == "vm_not_owned"
    vm(pve, **WEB, owner="lab")
    assert call(SNAPSHOT, pve.env, name="web01", owner="lab", snapshot="s1")["vmid"] == 101
    lookup = Lookup(cluster_of(pve), 5)
    assert [find_vm(lookup, Target(None, "web01", owner=owner)).vmid for owner in ("other", "lab")] == [100, 101]


@pytest.mark.parametrize("more", [{}, {"vmid": 100}, {"name": "Web01"}], ids=["by name", "by id", "case only"])
def test_a_vm_is_renamed_in_place(pve, more):
    before = config_of(pve, host(pve, **STATIC))
    pve.cluster.refresh_stats()
    options = HOST | STATIC | RENAMED | more
    [entry] = planned(pve, [options])["plan"]["vms"]
    assert (entry["action"], entry["changes"]) == (
        "update",
        [{"key": "name", "before": "web01", "after": options["name"]}],
    )
    after = config_of(pve, applied(pve, options, entry))
    assert {key for key in before if before[key] != after[key]} == {"name", "description", "digest"}
    assert (
        re.sub(r"drawbridge.proxmox cloud-init: .* waits=name\n\n", "", after["description"]) == before["description"]
    )
    assert (host(pve, **options)["changed"], names(pve)) == (False, {100: options["name"]})


def test_a_removal_finds_the_former_name_and_never_another_owners(pve):
    vm(pve, **WEB, owner="other")
    assert not host(pve, **RENAMED, state="absent")["changed"]
    host(pve)
    assert host(pve, **RENAMED, state="absent")["vmid"] == 101
    made = host(pve, **RENAMED)
    assert (names(pve), "no VM named web01 to rename" in made["warnings"][0]) == ({100: "web01", 101: "www"}, True)


@pytest.mark.parametrize(
    ("owner", "more"), [("lab", {}), (None, {}), ("lab", {"state": "absent"}), ("lab", {"vmid": 100})]
)
def test_a_renaming_is_refused_if_both_names_exist(pve, owner, more):
    host(pve)
    vm(pve, **WEB | {"name": "www"}, owner=owner)
    assert refused(pve, **RENAMED, **more)["code"] == "vm_name_taken"


def test_a_renamed_host_with_an_id_is_told_of_the_variable(pve):
    host(pve)
    result = refused(pve, name="www", vmid=100)
    assert (result["code"], "provision_renamed_from" in result["fix"]) == ("vmid_taken", True)


def test_a_renaming_with_a_wrong_id_makes_no_second_vm(pve):
    host(pve)
    assert refused(pve, **RENAMED, vmid=300)["code"] == "vm_name_taken"


@pytest.mark.parametrize(("old", "new"), [("started", "started"), ("stopped", "started"), ("stopped", "stopped")])
def test_a_renamed_host_gets_no_second_vm_with_its_address(pve, old, new):
    host(pve, **STATIC, state=old)
    result = refused(pve, **STATIC, name="www", state=new)
    assert (result["code"], "provision_renamed_from: web01" in result["fix"]) == ("duplicate_address", True)


def test_a_stopped_vm_whose_host_is_still_there_can_hand_its_address_on(pve, tmp_path):
    host(pve, **STATIC, state="stopped")
    enrol(Sharing(tmp_path), {"web01": ["web01"]})
    assert not fork(pve, tmp_path, "task", PROVISION, **HOST | STATIC | {"name": "www"}).get("failed")


@pytest.mark.parametrize("owner", [None, "drawbridge"])
def test_the_run_that_adopts_leaves_a_stopped_vm_stopped(pve, owner):
    vm(pve, **WEB, owner=owner)
    [entry] = planned(pve, [HOST | {"adopt": True}])["plan"]["vms"]
    assert (entry["action"], entry["changes"], "state: stopped" in entry["warnings"][0]) == ("adopt", [], True)
    assert applied(pve, HOST | {"adopt": True}, entry)["status"] == "stopped"
    assert host(pve, adopt=True)["steps"] == ["start"]


def test_a_declared_state_holds_in_the_run_that_adopts(pve):
    vm(pve, **WEB)
    assert host(pve, adopt=True, state_is_default=False)["status"] == "running"


@pytest.mark.parametrize(
    "options",
    [
        {"clone": None, "disks": [{"slot": "scsi0", "size": 8}], "nics": [{"slot": "net0", "bridge": "vmbr0"}]},
        {"clone": None, "disks": [{"slot": "scsi0", "size": 8}], "state": "present"},
        {},
    ],
    ids=["imported", "present", "with a clone"],
)
def test_a_mistyped_name_makes_no_vm(pve, options):
    vm(pve, **WEB)
    result = refused(pve, name="wbe01", adopt=True, **options)
    assert (result["code"], "Did you mean web01?" in result["fix"]) == ("vm_not_found", True)


def test_a_host_that_may_adopt_is_still_made_from_its_clone(pve, tmp_path):
    vm(pve, **WEB)
    vm(pve, **WEB | {"name": "web02"}, owner="other")
    assert [host(pve, name=name, adopt=True)["new"] for name in ("db01", "debian-14")] == [True, True]
    enrol(Sharing(tmp_path), {"web01": ["web01"]})
    assert fork(pve, tmp_path, "task", PROVISION, **HOST | {"name": "web03", "adopt": True})["new"]


@pytest.mark.parametrize(
    ("name", "other", "expected"),
    [
        *((name, "web01", True) for name in ("wbe01", "web1", "web-01", "web02", "WEB01.example.com")),
        *((name, "web01", False) for name in ("db01", "mail", "app01")),
        ("bd1", "db1", True),
        ("a", "b", False),
    ],
)
def test_a_slip_of_the_finger(name, other, expected):
    assert is_slip(name, other) == expected


def test_a_host_without_an_image_is_not_made_although_no_name_is_near(pve):
    imported = {"clone": None, "disks": [{"slot": "scsi0", "size": 8}], "nics": [{"slot": "net0", "bridge": "vmbr0"}]}
    assert refused(pve, **imported, storage="local-lvm", adopt=True)["code"] == "vm_not_found"
    assert host(pve, **imported, storage="local-lvm")["new"]
