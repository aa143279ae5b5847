"""The playbook plan, and up within it."""

import json

import pytest

from lab.pve import standalone
from support.ansible import playbook
from support.fleet import DOWN, PLAN, UP, by_name, failures, inventory, plan
from support.modules import config_of, guests, vm, writes

PASSWORD = "Gue5t pa$$word"
IDS = {"a": 100, "b": 101, "c": 102}
SITE = {"clone": "debian-13", "memory": "2G", "cpu": {"cores": 2}, "disks": [{"slot": "scsi0", "size": "20G"}]}


@pytest.fixture
def pve(tmp_path):
    """Three VMs as `fleet` declares them. They have no guests, so nothing waits for one."""
    (tmp_path / "pve").mkdir()
    with standalone(tmp_path / "pve") as site:
        site.cluster.set_timing(task=0, fork=0, agent_ping=0)
        for name, vmid in IDS.items():
            vm(site, **SITE, name=name, vmid=vmid, node="pve1", owner="lab", state="started")
        yield site


def fleet(**layers):
    hosts = {name: {} for name in "abc"} | {name: {"provision_vm__host": layer} for name, layer in layers.items()}
    return inventory(hosts, provision_vm=SITE, provision_wait=False)


def by_hand(pve, name, **config):
    pve.cluster.call("PUT", f"/nodes/pve1/qemu/{IDS[name]}/config", **config)


def test_the_report_and_the_json(pve, tmp_path):
    vm(pve, name="gone", clone="debian-13", node="pve2", owner="lab")
    vm(pve, name="theirs", clone="debian-13", owner="other")
    secrets = {"password": PASSWORD, "delivery": "iso", "user_data": {"runcmd": ["echo t0ken-in-user-data"]}}
    hosts = fleet(a={"cpu": {"cores": 4}, "disks": [{"slot": "scsi0", "size": "40G"}]}, new={"cloud_init": secrets})
    mark = len(pve.requests())
    run, document = plan(pve, hosts, tmp_path, "-vvvv", "--diff")
    assert (run.rc, writes(pve, mark), [each["changed"] for each in run.stats.values()]) == (0, [], [0] * 4), run.output
    assert not [secret for secret in (PASSWORD, "t0ken-in") if secret in run.output + json.dumps(document)]
    assert (
        "~ a (VM 100 on pve1) will be updated\n    cores: 2 -> 4\n    scsi0: size 20G -> 40G\n"
        "    ! takes effect only after a restart: cores\n"
    ) in run.output
    totals = "Plan: 1 to create, 1 to update, 1 will need a restart, 1 orphaned, 2 unchanged."
    assert f"{totals}\nDigest: {document['digest']}\n" in run.output and " b (VM " not in run.output
    vms = by_name(document)
    assert {name: each["action"] for name, each in vms.items()} == {
        "a": "update",
        "b": "none",
        "c": "none",
        "new": "create",
        "gone": "orphan",
    }
    assert (document["version"], document["drift"], document["problems"]) == (1, True, [])
    assert (vms["a"]["restart"], vms["a"]["changes"][0]) == (True, {"key": "cores", "before": 2, "after": 4})


def test_drift_fails_only_on_request_and_a_limit_hides_orphans(pve, tmp_path):
    strict = ("-e", "plan_fail_on_drift=yes")
    run, document = plan(pve, fleet(), tmp_path, *strict)
    assert (run.rc, document["drift"]) == (0, False), run.output
    vm(pve, name="gone", clone="debian-13", owner="lab")
    run, document = plan(pve, fleet(), tmp_path, *strict)
    assert (run.rc, [each["code"] for each in failures(run)], document["drift"]) == (2, ["plan_drift"], True)
    run, document = plan(pve, fleet(), tmp_path, *strict, "--limit", "all")
    assert (run.rc, sorted(by_name(document))) == (0, ["a", "b", "c"])


def test_a_host_that_cannot_be_read_makes_no_orphan_of_its_vm(pve, tmp_path):
    hosts = fleet(a={"memory": "{{ forgotten }}"})
    hosts["all"]["hosts"]["b"] = {"proxmox_api_timeout": 50}  # Planned apart, on the same cluster.
    _run, document = plan(pve, hosts, tmp_path)
    assert [each["action"] for each in document["vms"]] == ["none"] * 3
    hosts["all"]["hosts"]["a"] = {}
    assert plan(pve, hosts, tmp_path)[1]["totals"]["unchanged"] == 3 == len(plan(pve, hosts, tmp_path)[1]["vms"])


def test_one_vms_impossible_edit_hides_no_plan_and_stops_up_before_any_write(pve, tmp_path):
    hosts = fleet(
        a={"memory": "4G"},
        b={"disks": [{"slot": "scsi0", "size": "10G"}]},
        c={"nics": [{"slot": "net0", "bridge": "vmbr7"}], "disks": [{"slot": "scsi0", "storage": "ceph"}]},
        new={},
    )
    mark = len(pve.requests())
    run, document = plan(pve, hosts, tmp_path)
    expected = [("disk_would_shrink", ["b"]), ("bridge_not_found", ["c"]), ("storage_not_found", ["c"])]
    assert (run.rc, [(each["code"], each["vms"]) for each in document["problems"]]) == (2, expected)
    assert "memory: 2048 -> 4096" in run.output and "Fix: Set its size to 20G or more" in run.output
    assert all("It is set in provision_vm__host." in each["cause"] for each in document["problems"])
    up = playbook(pve.env, UP, inventory=hosts)
    assert (up.rc, failures(up)[0]["problems"], writes(pve, mark)) == (2, document["problems"], [])


def test_a_digest_binds_a_later_run(pve, tmp_path):
    hosts = fleet(a={"memory": "4G"}, new={"cloud_init": {"password": PASSWORD}})
    bound = ("-e", f"plan_digest={plan(pve, hosts, tmp_path)[1]['digest']}")
    mark = len(pve.requests())
    by_hand(pve, "b", cores=1)
    edited_by_hand = playbook(pve.env, UP, *bound, "-e", "preflight_enabled=false", inventory=hosts)
    by_hand(pve, "b", cores=2, cpulimit=1)
    edited_inventory = playbook(pve.env, UP, *bound, inventory=fleet(a={"memory": "8G"}, new={}))
    blank = playbook(pve.env, UP, "-e", "plan_digest=", inventory=hosts)
    misspelt = [
        playbook(pve.env, UP, "-e", f"{name}=1", inventory=hosts) for name in ("plan_digets", "provision_adpot")
    ]
    codes = [each["code"] for run in (edited_by_hand, edited_inventory, blank, *misspelt) for each in failures(run)]
    assert (codes, writes(pve, mark)) == (["plan_outdated"] * 2 + ["invalid_option"] * 3, [])
    run = playbook(pve.env, UP, *bound, inventory=hosts)
    assert (run.rc, {host: each["changed"] for host, each in run.stats.items()}) == (
        0,
        {"a": 1, "b": 0, "c": 0, "new": 1},
    )
    vms = by_name(plan(pve, hosts, tmp_path)[1])
    assert {name: (each["action"], each["restart"]) for name, each in vms.items() if name != "a"} == dict.fromkeys(
        ("b", "c", "new"), ("none", False)
    )
    assert (vms["a"]["action"], vms["a"]["pending"]) == ("none", ["memory"])


def test_the_digests_of_its_vms_bind_a_limited_run(pve, tmp_path):
    hosts = fleet(a={"tags": ["x"]}, b={"tags": ["y"]})
    digests = {name: each["digest"] for name, each in by_name(plan(pve, hosts, tmp_path)[1]).items()}
    mark = len(pve.requests())
    refused = playbook(pve.env, UP, "-e", f"plan_digest={digests['a']}", "--limit", "a,b", inventory=hosts)
    assert ("The plan for b " in failures(refused)[0]["cause"], writes(pve, mark)) == (True, [])
    run = playbook(pve.env, UP, "-e", json.dumps({"plan_digest": digests}), "--limit", "b,c", inventory=hosts)
    assert (run.rc, [config_of(pve, {"node": "pve1", "vmid": IDS[name]}).get("tags") for name in "ab"]) == (
        0,
        [None, "y"],
    ), run.output


def test_a_host_that_fails_alone_stops_neither_the_table_nor_the_others(pve):
    pve.cluster.inject("PUT", "/config$", status=500)
    later = {"hosts": "all", "gather_facts": False, "tasks": [{"name": "later", "debug": {"var": "provision_machine"}}]}
    run = playbook(pve.env, [{"import_playbook": UP}, later], inventory=fleet(a={"tags": ["x"]}))
    assert [each.host for each in run.results if each.status == "failed"] == ["a"] and "FAILED" in run.output
    found = {each.host: each.result["provision_machine"]["vmid"] for each in run.results if each.task == "later"}
    assert found == {"b": 101, "c": 102}


def test_layers_alone_declare_a_host_for_the_role_and_for_down_and_an_empty_one_is_valid(pve):
    layers = {"provision_vm__2_site": {"clone": "debian-13", "memory": "1G"}, "provision_vm__10": {"memory": "3G"}}
    typo = {"provision_vm": {}, "provision_vm__db": {"cpu": {"coers": 2}}}
    hosts = inventory({"a": {"provision_vm": {}}, "b": typo, "new": layers, "lost": {"provision_vm": {"memory": "8G"}}})
    play = {
        "hosts": "all",
        "gather_facts": False,
        "vars": {"provision_wait": "n"},
        "roles": ["drawbridge.proxmox.provision"],
    }
    run = playbook(pve.env, [play], inventory=hosts)
    causes = {each.host: each.result.get("cause", each.status) for each in run.results if "declared state" in each.task}
    assert causes == {
        "a": "ok",
        "b": "There is no option cpu.coers. It is set in provision_vm__db.",
        "new": "changed",
        "lost": "There is no VM named lost, and its options give a new one nothing to boot from.",
    }
    assert config_of(pve, guests(pve)[-1])["memory"] == "3072"
    assert playbook(pve.env, DOWN, "-e", "confirm=true", "--limit", "new", inventory=hosts).rc == 0
    assert [each["name"] for each in guests(pve)] == ["a", "b", "c"]


@pytest.mark.parametrize("name", [PLAN, UP, DOWN])
def test_ansible_can_list_the_plays(name):
    run = playbook({}, name, "--list-hosts", "--list-tasks", inventory=fleet())
    assert (run.rc, "WARNING" in run.output) == (0, False), run.output


def test_the_last_vm_of_an_owner_is_an_orphan_too(pve, tmp_path):
    _run, document = plan(pve, inventory({"a": {}}), tmp_path)
    assert {name: each["action"] for name, each in by_name(document).items()} == dict.fromkeys("bc", "orphan")


def test_a_windows_vm_that_is_off_has_every_step_that_its_start_may_bring(pve, tmp_path):
    vm(pve, name="app", clone="windows-2025", owner="lab")
    hosts = inventory({"app": {"provision_vm": {}, "windows_bootstrap_admin_password": PASSWORD}})
    steps = [each["summary"] for each in by_name(plan(pve, hosts, tmp_path)[1])["app"]["steps"]]
    assert steps[:2] == ["start", "set the password of Administrator, unless that is done"]
