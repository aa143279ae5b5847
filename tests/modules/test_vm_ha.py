"""The option ha, and what a failover needs."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.binding import PROVISION
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.privileges import role_for
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM
from support.fleet import planned
from support.ha import HA, at_rest, host, member, resources, steps_of, tasks
from support.modules import both_versions, call, config_of, guests, in_this_process, vm, vm_failure, writes

pytestmark = in_this_process
WEB = {"name": "web01", "clone": "debian-13", "node": "pve1"}
SEED = {"delivery": "iso", "user_data": {"packages": ["vim"]}}


@pytest.fixture(autouse=True)
def prompt_manager(pve):
    pve.cluster.set_timing(ha=0.02)


def token(pve, privileges, path="/"):
    name, secret = pve.cluster.add_token(privileges, path)
    return pve.env | {"PROXMOX_USER": name.partition("!")[0], "PROXMOX_TOKEN_SECRET": secret}


@both_versions
@pytest.mark.parametrize("state", ["started", "stopped"])
def test_joining_and_leaving_ha_leaves_the_power_alone(pve, state):
    vm(pve, **WEB, state=state)
    starts = tasks(pve, "qmstart")
    assert call(VM, pve.env, check=True, name="web01", ha=True)["diff"]["after"] == {"ha": state}
    assert resources(pve) == {}
    assert vm(pve, name="web01", ha=True)["steps"] == ["add to HA"]
    at_rest(pve)
    assert resources(pve)["vm:100"]["state"] == state
    assert [vm(pve, name="web01", **more)["changed"] for more in ({}, {"ha": True, "state": state})] == [False, False]
    assert [vm(pve, name="web01", ha=False)["steps"] for _run in range(2)] == [["remove from HA"], []]
    assert (resources(pve), tasks(pve, "qmstart"), tasks(pve, "qmshutdown")) == ({}, starts, 0)


@both_versions
def test_the_wanted_state_follows_state(pve):
    assert vm(pve, **WEB, ha=True, state="started")["steps"][-2:] == ["start", "add to HA"]
    for state in ("stopped", "started"):
        vm(pve, **WEB, ha=True, state=state)
        assert resources(pve)["vm:100"]["state"] == state
    assert vm(pve, **WEB, ha=False, state="stopped")["steps"] == ["remove from HA", "shut down"]


def test_a_vm_that_leaves_ha_is_not_shut_down_before_the_manager_has_let_go(pve, monkeypatch):
    vm(pve, **WEB, ha=True, state="started")
    at_rest(pve)
    pve.cluster.set_timing(ha=0.4)
    handle, known, seen = pve.cluster.handle, pve.cluster.state.vms[100], []

    def watching(caller, method, path, *more):
        seen.extend([known.ha_state] if path.endswith("/shutdown") else [])
        answer = handle(caller, method, path, *more)
        if path == "/cluster/resources":
            return [each | {"hastate": known.ha_state} if each.get("vmid") == 100 else each for each in answer]
        return answer

    monkeypatch.setattr(pve.cluster, "handle", watching)
    vm(pve, **WEB, ha=False, state="stopped")
    assert seen == [None]


def test_a_stopped_vm_that_ha_is_about_to_start_stays_stopped(pve):
    vm(pve, **WEB, ha=True)
    at_rest(pve)
    pve.cluster.state.vms[100].ha["state"] = "started"
    assert not vm(pve, **WEB, ha=True)["changed"]
    assert vm(pve, **WEB, ha=True, state="stopped")["steps"] == ["have HA keep it stopped"]
    at_rest(pve)
    assert tasks(pve, "qmstart") == 0


def test_a_resource_that_ha_ignores_is_left_so_with_a_warning(pve):
    vm(pve, **WEB)
    pve.cluster.call("POST", f"{HA}/resources", sid="vm:100", state="ignored")
    result = vm(pve, **WEB, ha=True)
    assert not result["changed"] and "set to ignore" in result["warnings"][0]


def test_a_template_is_refused(pve):
    assert vm_failure(pve, **WEB, ha=True, state="template")["code"] == "invalid_option"
    assert (vm_failure(pve, name="debian-13", ha=True)["code"], writes(pve)) == ("invalid_option", [])


def test_a_token_without_the_use_ha_is_refused_first_and_may_keep_what_is_there(pve):
    weak = token(pve, role_for(["vms"], 9))
    assert ("Sys.Console" in call(VM, weak, **WEB, ha=True)["cause"], writes(pve)) == (True, [])
    host(pve, member(1))
    host(pve, member(2))
    blind = token(pve, role_for(["vms"], 9) - {"Sys.Audit"})
    kept = call(PROVISION, blind, **member(1))
    assert (kept["steps"], kept.get("failed"), "lacks Sys.Audit" in kept["warnings"][0]) == ([], None, True)
    removed = call(VM, weak, name="db1", state="absent")
    assert (removed["status"], "stays in HA" in removed["warnings"][0]) == ("absent", True)
    assert steps_of(pve, [member(2)]) == [[]]


def not_on_pve3(pve):
    pve.cluster.state.storages.redefine("shared", nodes=("pve1", "pve2"))


STRANDED = {
    "a local disk": ({"storage": "local-lvm"}, None, "scsi0 is on local-lvm, which is not shared"),
    "a local seed": ({"cloud_init": SEED | {"storage": "local"}}, None, "cloud-init data is on local"),
    "no shared seed storage": (
        {"cloud_init": SEED},
        lambda pve: pve.cluster.state.storages.redefine("shared", content=("images",)),
        "cloud-init data is on local",
    ),
    "a storage of some nodes": ({}, not_on_pve3, "which pve3 cannot use"),
    "a bridge": ({}, lambda pve: pve.cluster.state.bridges.update(pve3=("vmbr1",)), "pve3 has no bridge vmbr0"),
}


@pytest.mark.parametrize("case", STRANDED)
def test_a_vm_that_could_not_start_elsewhere_is_refused_before_it_is_made(pve, case):
    options, prepare, words = STRANDED[case]
    if prepare:
        prepare(pve)
    failure = vm_failure(pve, **WEB | options, ha=True)
    assert (failure["code"], words in failure["cause"], writes(pve)) == ("ha_cannot_fail_over", True, [])
    assert [each["code"] for each in planned(pve, [WEB | options | {"ha": True}])["problems"]] == [failure["code"]]


def test_replication_or_fewer_nodes_make_a_failover_possible(pve):
    pve.cluster.add_storage("tank", "zfspool")
    vm(pve, **WEB, storage="tank")
    pve.cluster.replicate(100, "pve2")
    assert "replicate it" in vm_failure(pve, **WEB, ha=True)["fix"]
    assert host(pve, WEB, ha=True, nodes=["pve1", "pve2"])["steps"][0] == "add to HA"


def test_only_what_a_step_adds_to_a_resource_is_checked(pve):
    pve.cluster.manage_with_ha(vm(pve, **WEB, storage="local-lvm", cloud_init=SEED | {"storage": "local"})["vmid"])
    assert steps_of(pve, [WEB | {"ha": True, "cloud_init": SEED}]) == [[]]
    assert vm(pve, **WEB, ha=True, tags=["web"])["changed"]
    failure = vm_failure(pve, **WEB, ha=True, disks=[{"slot": "scsi1", "size": 1}])
    assert "scsi1" in failure["cause"] and "scsi0" not in failure["cause"]


def test_a_vm_that_joins_takes_its_seed_and_disk_to_shared_storage_and_survives_its_node(pve):
    vm(pve, **WEB, storage="local-lvm", cloud_init=SEED | {"storage": "local"}, state="started")
    joined = vm(pve, **WEB, ha=True, cloud_init=SEED, disks=[{"slot": "scsi0", "storage": "shared"}])
    assert config_of(pve, joined)["ide2"].startswith("shared:iso/")
    at_rest(pve)
    pve.cluster.fail_node("pve1")
    at_rest(pve)
    assert [(each["node"], each["status"]) for each in guests(pve)] == [("pve2", "running")]


def test_a_local_cloud_init_drive_is_no_obstacle(pve):
    vm(pve, **WEB, storage="local-lvm", disks=[{"slot": "scsi0", "storage": "shared"}], ha=True, state="started")
    at_rest(pve)
    pve.cluster.fail_node("pve1")
    at_rest(pve)
    assert [each["status"] for each in guests(pve)] == ["running"]
