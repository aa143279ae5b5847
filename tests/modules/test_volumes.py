"""No volume is deleted unasked, unnamed or while something needs it, and none stays behind in silence."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve import api
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.session import Invocation
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.sharing import Sharing
from ansible_collections.drawbridge.proxmox.plugins.module_utils._runner import execute
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM
from lab.pve.access import ROOT
from support.ansible import playbook
from support.forks import confine_to_pool, fork
from support.modules import both_versions, config_of, guests, in_this_process, vm, vm_failure, writes
from support.waiting import until

OLD = {"name": "db-old", "clone": "debian-13", "node": "pve1", "owner": "team", "agent": False}
NEW = {**OLD, "name": "db-new"}
DATA = {"slot": "scsi1", "size": 1, "storage": "local-lvm"}
VOLUME = "local-lvm:vm-100-disk-0"
DETACH, DESTROY = ({"disks": [{"slot": "scsi1", "state": state}]} for state in ("detached", "destroyed"))
STANDING = {"slot": "unused0", "volume": VOLUME, "state": "destroyed"}
PATH = "/nodes/pve1/qemu/100"


def volumes(pve, vmid=100):
    listings = (pve.cluster.call("GET", f"/nodes/pve1/storage/{name}/content") for name in ("local-lvm", "shared"))
    return sorted(entry["volid"] for listing in listings for entry in listing if f"vm-{vmid}-" in entry["volid"])


def before_our(pve, method, ending, meddle):
    """Someone else acts just before our first such request arrives."""
    handle, waiting = pve.cluster.handle, [meddle]

    def handling(caller, asked_method, path, *rest):
        if caller != ROOT and waiting and asked_method == method and path.endswith(ending):
            waiting.pop()()
        return handle(caller, asked_method, path, *rest)

    pve.cluster.handle = handling


def forks(pve, directory, tasks):
    """The tasks at once, as the forks of one run."""

    def run(task):
        invocation = Invocation(False, False, print, sharing=Sharing(directory, "task"))
        return execute(VM, {**task, **resolve_settings(task, {}, pve.env)}, invocation)

    with ThreadPoolExecutor(len(tasks)) as pool:
        results = list(pool.map(run, tasks))
    assert [result.get("msg") for result in results] == [None] * len(tasks)


@pytest.mark.parametrize(("storage", "node"), [("local-lvm", "pve1"), ("shared", "pve2")])
def test_a_detached_disk_that_another_vm_uses_is_not_deleted(pve, storage, node):
    vm(pve, **OLD, disks=[{**DATA, "storage": storage}], state="started")
    volume = config_of(pve, vm(pve, **OLD, **DETACH))["unused0"]
    vm(pve, **{**NEW, "node": node}, disks=[{"slot": "scsi1", "volume": volume}])
    mark = len(pve.requests())
    for task in ({"state": "absent"}, {"state": "absent", "check": True}, {"disks": [{**STANDING, "volume": volume}]}):
        refused = vm_failure(pve, **OLD, **task)
        assert refused["code"] == "disk_in_use" and volume in refused["cause"] and "101" in refused["cause"]
    assert writes(pve, mark) == []

    assert volume not in vm(pve, name="db-new", state="absent")["destroyed_volumes"]
    assert volume in vm(pve, **OLD, state="absent")["destroyed_volumes"]
    assert volumes(pve) == []


@pytest.mark.parametrize("task", [DESTROY, {"disks": [{"slot": "scsi1", "storage": "shared"}]}, {"node": "pve2"}])
def test_a_disk_that_two_vms_have_attached_is_not_taken_from_under_the_other(pve, task):
    vm(pve, **OLD, disks=[DATA])
    vm(pve, **NEW, disks=[{"slot": "scsi1", "volume": VOLUME}])
    assert vm_failure(pve, **{**OLD, **task})["code"] == "disk_in_use"
    assert VOLUME in volumes(pve)


def test_a_detached_disk_is_kept_while_a_vm_on_an_offline_node_may_use_it(pve):
    vm(pve, **OLD, disks=[{**DATA, "storage": "shared"}])
    vm(pve, **{**NEW, "node": "pve3"})
    pve.cluster.set_node_online("pve3", False)
    assert vm(pve, vmid=100, state="absent", check=True)["changed"]
    vm(pve, vmid=100, **DETACH)
    assert vm_failure(pve, vmid=100, state="absent")["code"] == "node_offline"


def test_a_detached_disk_is_kept_while_a_vm_that_the_token_cannot_see_may_use_it(pve):
    confine_to_pool(pve, "web")
    vm(pve, **OLD, pool="web", disks=[DATA])
    vm(pve, **OLD, **DETACH)
    refused = vm_failure(pve, **OLD, state="absent")
    assert (refused["code"], VOLUME in volumes(pve)) == ("disk_in_use", True)
    vm(pve, **OLD, disks=[yaml.safe_load(refused["fix"].partition("disks: ")[2])])
    assert vm(pve, **OLD, state="absent")["changed"]


def test_a_node_that_hangs_holds_up_only_a_detached_disk(pve, monkeypatch):
    monkeypatch.setattr(api, "_READ_RETRY_SECONDS", 0.1)
    for name in ("a", "b"):
        vm(pve, **{**NEW, "name": name, "node": "pve3"})
    made = [vm(pve, **options, disks=[{**DATA, "storage": "shared"}])["vmid"] for options in (OLD, NEW)]
    vm(pve, **NEW, **DETACH)
    pve.cluster.inject("GET", r"/nodes/pve3/qemu/\d+/", status=596, message="Connection timed out", times=1000)
    assert vm(pve, vmid=made[0], state="absent")["changed"]
    assert vm_failure(pve, vmid=made[1], state="absent")["code"] == "api_answer_lost"


def test_a_locked_vm_holds_up_no_other_removal(pve, tmp_path):
    locked, free = (vm(pve, **options)["vmid"] for options in (OLD, NEW))
    pve.cluster.call("PUT", f"{PATH}/config", lock="backup")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(fork, pve, tmp_path, "task", vmid=locked, state="absent", timeout=20)
        until(lambda: any(each["method"] == "DELETE" for each in pve.requests()))
        assert fork(pve, tmp_path, "task", vmid=free, state="absent")["changed"] and not waiting.done()
        pve.cluster.call("PUT", f"{PATH}/config", delete="lock", skiplock=1)
    assert waiting.result()["changed"]


def test_a_size_under_that_of_a_volume_to_attach_is_refused_before_the_vm_is_made(pve):
    vm(pve, **OLD, disks=[{**DATA, "size": 5}])
    refused = vm_failure(pve, **NEW, disks=[{"slot": "scsi1", "volume": VOLUME, "size": 2}])
    assert (refused["code"], len(guests(pve))) == ("disk_would_shrink", 1)


def test_the_format_in_a_raw_value_counts(pve):
    vm(pve, **OLD, config={"scsi1": "shared:1,format=raw"})
    converted = vm(pve, **OLD, config={"scsi1": "shared:1,format=qcow2"})
    assert ".qcow2" in config_of(pve, converted)["scsi1"]
    assert not vm(pve, **OLD, config={"scsi1": "shared:1,format=qcow2"})["changed"]


@in_this_process
@pytest.mark.parametrize(("meddling", "code"), [("hand over", "disk_in_use"), ("add", "vm_changed")])
def test_what_happens_to_the_disks_during_a_slow_stop_is_seen(pve, meddling, code):
    vm(pve, **OLD, disks=[DATA], state="started")
    vm(pve, **OLD, **DETACH)
    vm(pve, **NEW)
    path, value = ("/nodes/pve1/qemu/101", VOLUME) if meddling == "hand over" else (PATH, "local-lvm:1")
    before_our(pve, "POST", "/stop", lambda: pve.cluster.call("POST", f"{path}/config", scsi2=value))
    assert vm_failure(pve, **OLD, state="absent")["code"] == code
    assert VOLUME in volumes(pve)


@both_versions
def test_a_removal_names_each_volume_that_goes(pve):
    vm(pve, **OLD, disks=[DATA, {**DATA, "slot": "scsi2"}], state="started")
    vm(pve, **OLD, **DETACH)
    pve.cluster.call("POST", f"{PATH}/snapshot", snapname="ram", vmstate=1)
    doomed = volumes(pve)
    planned = vm(pve, **OLD, state="absent", check=True)
    assert sorted(planned["destroyed_volumes"]) == doomed and len(doomed) == 5
    assert set(doomed) <= set(planned["diff"]["before"].values())
    if pve.cluster.version == 9:
        fleet = {"all": {"hosts": {"db-old": {"provision_owner": "team", "provision_vm": {"clone": "debian-13"}}}}}
        dry = playbook(pve.env, "drawbridge.proxmox.down", inventory=fleet)
        assert [volume for volume in doomed if volume not in dry.output] == []
    vm(pve, **OLD, state="absent")
    assert volumes(pve) == []


def test_a_standing_entry_does_not_reach_a_later_disk_of_the_same_name(pve):
    vm(pve, **OLD, disks=[DATA])
    vm(pve, **OLD, **DETACH)
    assert vm(pve, **OLD, disks=[STANDING])["destroyed_volumes"] == [VOLUME]
    assert not vm(pve, **OLD, disks=[STANDING])["changed"]
    assert "Take that entry out" in vm(pve, **OLD, disks=[STANDING, DATA])["warnings"][0]
    detaching = ({"disks": [STANDING, *DETACH["disks"]]}, {"disks": [STANDING], "unset": ["scsi1"]})
    for task in ({"disks": [STANDING, DATA]}, *detaching):
        assert vm_failure(pve, **OLD, **task)["code"] == "disk_would_be_destroyed"
    assert config_of(pve, vm(pve, **OLD, **DETACH))["unused0"] == VOLUME


@in_this_process
@pytest.mark.parametrize("task", [DESTROY, {"disks": [{"slot": "scsi1", "storage": "shared"}]}])
def test_a_disk_that_took_the_slot_after_the_plan_is_left_alone(pve, task):
    vm(pve, **OLD, disks=[DATA])
    ending = "/config" if task is DESTROY else "/move_disk"
    before_our(pve, "POST", ending, lambda: pve.cluster.call("POST", f"{PATH}/config", scsi1="local-lvm:2"))
    assert vm_failure(pve, **OLD, **task)["code"] == "vm_changed"
    assert {VOLUME, "local-lvm:vm-100-disk-1"} <= set(volumes(pve))


@in_this_process
def test_a_new_disk_with_the_old_name_is_not_destroyed_after_a_lost_answer(pve):
    vm(pve, **OLD, disks=[DATA])
    pve.cluster.inject("POST", "/config", drop="after")

    def add_again():
        until(lambda: VOLUME not in volumes(pve))
        pve.cluster.call("POST", f"{PATH}/config", scsi1="local-lvm:2")

    before_our(pve, "GET", "/tasks", add_again)
    assert vm_failure(pve, **OLD, **DESTROY)["code"] == "api_answer_lost"
    assert VOLUME in volumes(pve)


def test_another_vms_volume_is_not_said_to_be_destroyed(pve):
    vm(pve, **OLD, disks=[DATA])
    vm(pve, **NEW, disks=[{"slot": "scsi1", "volume": VOLUME}])
    assert vm_failure(pve, **NEW, **DESTROY)["code"] == "disk_not_owned"


@pytest.mark.parametrize("task", [DESTROY, {"disks": [{"slot": "scsi1", "storage": "shared"}]}])
def test_a_disk_that_a_snapshot_uses_is_refused_in_the_plan(pve, task):
    vm(pve, **OLD, disks=[DATA])
    pve.cluster.call("POST", f"{PATH}/snapshot", snapname="before")
    assert vm_failure(pve, **OLD, **task, check=True)["code"] == "disk_in_snapshot"


def test_a_destruction_that_proxmox_left_pending_is_not_taken_for_done(pve):
    vm(pve, **OLD, disks=[DATA])
    pve.cluster.call("POST", f"{PATH}/snapshot", snapname="before")
    pve.cluster.call("PUT", f"{PATH}/config", delete="scsi1", force=1)
    assert vm_failure(pve, **OLD, **DESTROY)["code"] == "disk_in_snapshot"
    pve.cluster.call("DELETE", f"{PATH}/snapshot/before")
    assert vm(pve, **OLD, **DESTROY)["changed"]
    assert VOLUME not in volumes(pve)


@pytest.mark.parametrize("task", [{"state": "absent"}, {"disks": [{"slot": "scsi1", "storage": "shared"}]}])
@both_versions
def test_a_volume_that_proxmox_could_not_free_fails_the_task(pve, task):
    vm(pve, **OLD, disks=[DATA])
    pve.cluster.fail_to_free(VOLUME)
    result = vm_failure(pve, **OLD, **task)
    assert (result["code"], result["changed"]) == ("disk_left_behind", True)
    assert f"pvesm free {VOLUME}" in result["fix"]


@both_versions
def test_an_id_whose_cloud_init_volume_was_left_behind_is_passed_over(pve):
    vm(pve, **OLD)
    pve.cluster.fail_to_free(next(volume for volume in volumes(pve) if "cloudinit" in volume))
    vm_failure(pve, **OLD, state="absent")
    assert vm_failure(pve, **NEW, vmid=100)["code"] == "disk_left_behind"
    made = vm(pve, **NEW)
    assert made["vmid"] == 101 and "pvesm free" in made["warnings"][0]


@in_this_process
def test_forks_take_no_id_from_each_other_and_free_one_storage_in_turn(pve, tmp_path):
    pve.cluster.set_timing(qmclone=0.3, qmdestroy=0.05, fork=0.01)
    fleet = [{**OLD, "name": f"db{number}"} for number in range(8)]
    forks(pve, tmp_path, fleet)
    assert sum(request.endswith("/clone") for request in writes(pve)) == len(guests(pve)) == 8

    at_once, handle, tasks = [], pve.cluster.handle, pve.cluster.state.tasks

    def counting(caller, method, *rest):
        at_once.extend([sum(task.result is None for task in list(tasks.values()))] if method == "DELETE" else [])
        return handle(caller, method, *rest)

    pve.cluster.handle = counting
    forks(pve, tmp_path, [{**each, "state": "absent"} for each in fleet])
    assert at_once == [0] * 8


def test_the_size_and_the_storage_in_a_raw_value_count(pve):
    vm(pve, **OLD)
    raw = {"scsi0": "local-lvm:40,aio=native", "ide2": "local-lvm:cloudinit,media=cdrom"}
    config = config_of(pve, vm(pve, **OLD, config=raw))
    assert re.fullmatch(r"local-lvm:vm-100-disk-0,aio=native,size=40G", config["scsi0"])
    assert config["ide2"].startswith("local-lvm:vm-100-cloudinit")
    assert not vm(pve, **OLD, config=raw)["changed"]
    assert config_of(pve, vm(pve, **NEW, config=raw, state="started"))["ide2"].startswith("local-lvm:vm-101-cloudinit")
    assert vm_failure(pve, **OLD, config={"scsi0": "local-lvm:20"})["code"] == "disk_would_shrink"
    assert vm_failure(pve, **NEW, config={"ide2": "shared:cloudinit"})["code"] == "restart_needed"
