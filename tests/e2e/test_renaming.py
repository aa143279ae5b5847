"""Renaming and adopting where the rest of the inventory has a say. The VM's side is in modules/test_vm_owners.py."""

import pytest

from support.ansible import playbook
from support.fleet import DOWN, UP, failures, inventory
from support.modules import guests, vm, writes

VM = {"clone": "debian-13", "node": "pve1", "agent": False}
STATIC = {**VM, "nics": [{"slot": "net0", "ip": "127.20.0.50/16"}], "state": "stopped"}
WWW = {"provision_renamed_from": "web01"}


def names(lab):
    return {int(each["vmid"]): each["name"] for each in guests(lab)}


def test_a_host_is_renamed_with_its_seed_and_its_instance_id(lab):
    options = {**VM, "cloud_init": {"user_data": {"packages": ["nginx"]}}}
    vm(lab, **options, name="web01", owner="lab", state="started")
    [meta] = lab.dir.glob("nodes/*/**/drawbridge-*-meta.yaml")
    instance_id = meta.read_text()
    hosts = inventory({"www": WWW}, provision_vm=options, provision_wait=False)
    runs = [playbook(lab.env, UP, inventory=hosts) for _run in range(2)]
    assert [(run.rc, run.stats["www"]["changed"]) for run in runs] == [(0, 1), (0, 0)], runs[0].output
    seeds = sorted(lab.dir.glob("nodes/*/**/drawbridge-*"))
    assert [path.name.split("-", 3)[3] for path in seeds] == ["www-meta.yaml", "www-user.yaml"]
    assert (names(lab), seeds[0].read_text()) == ({100: "www"}, instance_id)


@pytest.mark.parametrize("delivery", ["snippet", "iso"])
def test_a_new_name_alone_is_no_change_that_the_guest_ignores(lab, delivery):
    lab.cluster.set_timing(task=0, fork=0)
    seed = {"delivery": delivery, "user": "ops", "password": "s3cr3t", "user_data": {"packages": ["nginx"]}}
    vmid = vm(lab, **VM, name="web01", cloud_init=seed)["vmid"]
    plain = vm(lab, vmid=vmid, name="www", rename=True, cloud_init=seed)
    assert (plain["cloud_init"]["at_next_start"], plain["warnings"]) == (["name"], [])
    edited = vm(lab, vmid=vmid, name="web", rename=True, cloud_init=seed | {"user_data": {"packages": ["vim"]}})
    assert edited["cloud_init"]["after_reprovision"] == ["user_data"]


@pytest.mark.parametrize(
    ("play", "other"), [(DOWN, {"front": {"provision_vm": {"name": "web01"}}}), (UP, {"www2": WWW})], ids=["down", "up"]
)
def test_a_former_name_that_another_host_has_or_claims_is_refused_under_a_limit(lab, play, other):
    vm(lab, **VM, name="web01", owner="lab")
    mark, hosts = len(lab.requests()), inventory({"www": WWW, **other}, provision_vm=VM)
    run = playbook(lab.env, play, "--limit", "www", "-e", "confirm=true", inventory=hosts)
    assert ([each["code"] for each in failures(run)], writes(lab, mark)) == (["duplicate_name"], []), run.output


def test_hosts_outside_the_limit_still_account_for_their_vms(lab):
    vm(lab, **STATIC, name="old", owner="lab")
    vm(lab, **VM, name="web01")
    successor = inventory({"old": {}, "new": {}}, provision_vm=STATIC)
    adopting = inventory({"front": {"provision_vm": {"name": "web01"}}, "web02": {}}, provision_vm=VM)
    adopting["all"]["vars"] |= {"provision_adopt": True, "provision_wait": False}
    for hosts, limit in ((successor, "new"), (adopting, "web02")):
        run = playbook(lab.env, UP, "--limit", limit, inventory=hosts)
        assert run.rc == 0, run.output
    assert list(names(lab).values()) == ["old", "web01", "new", "web02"]


def test_a_host_that_keeps_its_name_and_changes_its_vms_is_pointed_to_the_variable(lab):
    vm(lab, **STATIC, name="web01", owner="lab")
    run = playbook(lab.env, UP, inventory=inventory({"web01": {}}, provision_vm={**STATIC, "name": "www"}))
    assert ("provision_renamed_from: web01" in failures(run)[0]["fix"], names(lab)) == (True, {100: "web01"})


def test_the_agent_connection_reaches_this_owners_vm(lab):
    for owner, address in (("other", "127.20.0.50"), ("lab", "127.20.0.51")):
        nics = [{"slot": "net0", "ip": f"{address}/16"}]
        vm(lab, name="web01", clone="debian-13", owner=owner, nics=nics, state="started", wait_for_address="any")
    hosts = inventory({"web01": {}}, ansible_connection="drawbridge.proxmox.agent")
    mark = len(lab.requests())
    run = playbook(lab.env, [{"hosts": "all", "gather_facts": False, "tasks": [{"raw": "true"}]}], inventory=hosts)
    assert (run.rc, {each.split("/")[4] for each in writes(lab, mark)}) == (0, {"101"}), run.output


@pytest.mark.parametrize("variables", [{}, WWW, {"provision_spread": "web"}], ids=["plain", "renamed", "spread"])
def test_down_without_confirm_removes_nothing_whatever_it_reads_of_other_hosts(lab, variables):
    vm(lab, **VM, name="web01" if variables is WWW else "www", owner="lab")
    mark = len(lab.requests())
    run = playbook(lab.env, DOWN, inventory=inventory({"www": variables}, provision_vm=VM))
    assert (run.rc, writes(lab, mark), "would be removed" in run.output) == (0, [], True), run.output
