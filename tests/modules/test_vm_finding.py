"""Which VM a task means, and whose it is."""

import pytest

from support.modules import config_of, guests, vm, vm_failure, writes

WEB = {"name": "web01", "clone": "debian-13"}


def clone_by_hand(pve, source, newid, name):
    pve.cluster.call("POST", f"/nodes/{source['node']}/qemu/{source['vmid']}/clone", newid=newid, name=name)


@pytest.mark.parametrize("vmid", [None, 321])
def test_cloning_twice_gives_one_vm_although_the_listing_is_stale(pve, vmid):
    first, second = vm(pve, **WEB, vmid=vmid), vm(pve, **WEB, vmid=vmid)
    assert (first["changed"], second["changed"]) == (True, False)
    assert first["vmid"] == second["vmid"] == (vmid or 100)
    assert len(guests(pve)) == 1


@pytest.mark.parametrize("state", ["present", "started", "stopped", "restarted", "template", "absent"])
def test_an_id_with_another_name_is_refused_for_every_state(pve, state):
    vm(pve, **WEB, vmid=200)
    mark = len(pve.requests())
    assert vm_failure(pve, name="db01", vmid=200, state=state)["code"] == "vmid_taken"
    assert writes(pve, mark) == []


def test_renaming_is_explicit_and_never_makes_a_namesake(pve):
    vm(pve, **WEB, vmid=200)
    vm(pve, name="db01", clone="debian-13", vmid=201)
    assert vm_failure(pve, name="db01", vmid=200, rename=True)["code"] == "vm_name_taken"
    assert config_of(pve, vm(pve, name="web02", vmid=200, rename=True))["name"] == "web02"


def test_a_reused_id_is_not_taken_for_the_vm_that_had_it(pve):
    old = vm(pve, **WEB, node="pve1")
    pve.cluster.refresh_stats()
    vm(pve, name="web01", state="absent")
    assert vm(pve, name="db01", clone="debian-13", node="pve1")["vmid"] == old["vmid"]
    assert not vm(pve, name="web01", state="absent")["changed"]
    assert [each["name"] for each in guests(pve)] == ["db01"]


def test_two_vms_of_one_name_are_refused(pve):
    clone_by_hand(pve, vm(pve, **WEB), 500, "web01")
    result = vm_failure(pve, name="web01", state="absent")
    assert result["code"] == "vm_name_ambiguous"
    assert "100" in result["cause"] and "500" in result["cause"]


@pytest.mark.parametrize("state", ["present", "absent"])
def test_with_a_node_offline_others_are_served_and_unknown_is_not_absent(pve, state):
    vm(pve, **WEB, node="pve2")
    vm(pve, name="db01", clone="debian-13", node="pve1")
    pve.cluster.set_node_online("pve2", False)
    assert vm(pve, name="db01", memory="2G")["changed"]
    mark = len(pve.requests())
    result = vm_failure(pve, **WEB, state=state)
    assert result["code"] == "node_offline"
    assert "100 on pve2" in result["cause"]
    assert writes(pve, mark) == []


def test_a_missing_template_is_named_with_those_that_exist(pve):
    result = vm_failure(pve, name="web01", clone="debian-12")
    assert result["code"] == "template_not_found"
    assert "debian-13" in result["fix"]


def test_the_request_that_creates_a_vm_marks_it(pve):
    pve.cluster.inject("PUT", "/config", status=500, message="no quorum")
    assert vm_failure(pve, **WEB, owner="team", memory="2G")["changed"]
    assert vm(pve, name="web01", owner="team", state="absent")["changed"]


@pytest.mark.parametrize("state", ["started", "absent"])
@pytest.mark.parametrize(("made_for", "vmid"), [(None, None), ("others", 100)])
def test_a_vm_without_our_mark_is_refused(pve, state, made_for, vmid):
    vm(pve, **WEB, owner=made_for)
    mark = len(pve.requests())
    assert vm_failure(pve, **WEB, owner="team", vmid=vmid, state=state)["code"] == "vm_not_owned"
    assert writes(pve, mark) == []


def test_adopting_keeps_the_notes_and_never_removes(pve):
    vm(pve, **WEB, description="Ask Operations first.")
    assert vm_failure(pve, name="web01", owner="team", adopt=True, state="absent")["code"] == "vm_not_owned"
    adopted = vm(pve, name="web01", owner="team", adopt=True)
    assert (adopted["diff"]["before"], adopted["diff"]["after"]) == ({}, {"owner": "team"})
    assert config_of(pve, adopted)["description"].startswith("Ask Operations first.")
    assert not vm(pve, name="web01", owner="team")["changed"]


def test_a_hand_made_clone_is_not_ours_even_under_the_same_id_and_name(pve):
    ours = vm(pve, **WEB, owner="team")
    clone_by_hand(pve, ours, 500, "copy")
    assert vm_failure(pve, name="copy", owner="team")["code"] == "vm_not_owned"
    vm(pve, name="web01", owner="team", state="absent")
    clone_by_hand(pve, {**ours, "vmid": 500}, ours["vmid"], "web01")
    assert vm_failure(pve, name="web01", owner="team", state="absent")["code"] == "vm_not_owned"


@pytest.mark.parametrize(
    "edit",
    [
        {"description": "new notes"},
        {"unset": ["description"]},
        {"config": {"smbios1": "uuid=11111111-2222-3333-4444-555555555555"}},
        {"config": {"smbios1": "serial=abc"}},
        {"unset": ["smbios1"]},
    ],
)
def test_the_mark_survives_a_task_that_names_no_owner(pve, edit):
    vm(pve, **WEB, owner="team", description="old notes")
    assert vm(pve, name="web01", **edit)["changed"]
    assert not vm(pve, name="web01", owner="team", **edit)["changed"]


def test_a_version_1_mark_is_read_and_a_later_one_is_refused(pve):
    made = vm(pve, **WEB)
    where = f"/nodes/{made['node']}/qemu/100/config"
    uuid = config_of(pve, made)["smbios1"].removeprefix("uuid=")
    pve.cluster.call("PUT", where, description=f"Notes\n\ndrawbridge.proxmox: v1 owner=team vmid=100 uuid={uuid}")
    assert not vm(pve, name="web01", owner="team")["changed"]
    pve.cluster.call("PUT", where, description="drawbridge.proxmox: v2 something else")
    assert vm_failure(pve, name="web01", owner="team", adopt=True)["code"] == "mark_too_new"
