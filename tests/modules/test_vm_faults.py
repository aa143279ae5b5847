"""Races, lost answers, failed tasks and runs that are cut off."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from support.modules import both_versions, config_of, guests, in_this_process, vm, vm_failure, writes

WHOLE = {
    "name": "web01",
    "clone": "debian-13",
    "owner": "team",
    "node": "pve2",
    "memory": "2G",
    "disks": [{"slot": "scsi0", "size": "8G"}, {"slot": "scsi1", "size": "1G"}],
    "state": "started",
    "agent": False,
}
AT_WORK = {"task": 0.06, "fork": 0.01}
WRITES = [("POST", "/clone"), ("POST", "/config"), ("PUT", "/resize"), ("POST", "/status/start")]


def assert_one_correct_vm(pve):
    (only,) = guests(pve)
    config = config_of(pve, only, current=1)
    assert (only["name"], only["node"], only["status"], config["memory"]) == ("web01", "pve2", "running", "2048")
    assert config["scsi0"].endswith("size=8G") and config["scsi1"].endswith("size=1G")
    assert "unused0" not in config
    assert not vm(pve, **WHOLE)["changed"]


class Cut(BaseException):
    """The controller dies. Nothing in the product may catch it."""


@in_this_process
@both_versions
def test_a_run_cut_at_any_request_is_finished_by_the_next(pve, monkeypatch):
    """Proxmox gets the request at which the run is cut. A cut just before it is the cut at the previous one."""
    send = requests.adapters.HTTPAdapter.send
    for position in itertools.count():
        counter = itertools.count()

        def cutting(adapter, request, counter=counter, position=position, **kwargs):
            left = position - next(counter)
            if request.method != "GET":
                # A task that starts just before the cut is still at work when the next run begins.
                pve.cluster.set_timing(**(AT_WORK if left in (0, 1) else dict.fromkeys(AT_WORK, 0)))
            answer = send(adapter, request, **kwargs)
            if left == 0:
                raise Cut
            return answer

        with monkeypatch.context() as patch:
            patch.setattr(requests.adapters.HTTPAdapter, "send", cutting)
            try:
                vm(pve, **WHOLE)
                break
            except Cut:
                vm(pve, **WHOLE)
            assert_one_correct_vm(pve)
            vm(pve, name="web01", owner="team", state="absent")
    assert position > 20


@pytest.mark.parametrize(("method", "path"), WRITES)
@pytest.mark.parametrize("drop", ["before", "after"])
@both_versions
def test_a_write_with_a_lost_answer_is_looked_up_and_repeated_only_if_it_did_not_happen(pve, method, path, drop):
    pve.cluster.set_timing(task=0.2, fork=0.01)
    pve.cluster.inject(method, path, drop=drop)
    assert vm(pve, **WHOLE)["changed"]
    assert_one_correct_vm(pve)
    tasks = [task for node in ("pve1", "pve2") for task in pve.cluster.call("GET", f"/nodes/{node}/tasks")]
    assert sorted(task["type"] for task in tasks) == ["qmclone", "qmconfig", "qmstart", "resize"]


def test_reads_are_retried(pve):
    pve.cluster.inject("GET", "/cluster/resources", drop="before", times=2)
    pve.cluster.inject("GET", "/pending", status=596, message="Connection timed out")
    vm(pve, **WHOLE)
    assert_one_correct_vm(pve)


def test_a_failed_task_fails_at_once_with_its_error_and_the_steps_done(pve):
    pve.cluster.fail_task("qmstart", "start failed: QEMU exited with code 1")
    result = vm_failure(pve, **WHOLE)
    assert result["code"] == "task_failed"
    assert "QEMU exited with code 1" in result["cause"] and "UPID:pve2:" in result["cause"]
    assert result["changed"]
    assert [step.split()[0] for step in result["steps"]] == ["clone", "grow", "set"]
    assert "status" not in result["diff"]["after"]


def test_a_task_that_outlasts_the_deadline_is_named(pve):
    pve.cluster.set_timing(qmclone=3)
    result = vm_failure(pve, **WHOLE, timeout=1)
    assert result["code"] == "task_timeout"
    assert ":qmclone:" in result["cause"]


def test_lock_timeouts_are_retried_and_the_retries_are_bounded(pve):
    lock = "clone failed: cfs-lock 'storage-shared' error: got lock request timeout"
    pve.cluster.fail_task("qmclone", lock, times=3)
    vm(pve, **WHOLE)
    assert_one_correct_vm(pve)
    pve.cluster.fail_task("qmclone", lock, times=1000)
    mark = len(pve.requests())
    assert "lock request timeout" in vm_failure(pve, name="web02", clone="debian-13", timeout=2)["cause"]
    assert 2 < len(writes(pve, mark)) < 10


@in_this_process
@both_versions
def test_an_edit_by_someone_else_between_read_and_write_is_kept(pve, monkeypatch):
    made = vm(pve, name="web01", clone="debian-13")
    nic = config_of(pve, made)["net0"]
    send = requests.adapters.HTTPAdapter.send

    def meddling(adapter, request, **kwargs):
        if request.method == "PUT":
            pve.cluster.call("PUT", f"/nodes/{made['node']}/qemu/100/config", net0=f"{nic},mtu=9000")
        return send(adapter, request, **kwargs)

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", meddling)
    vm(pve, name="web01", nics=[{"slot": "net0", "vlan": 7}])
    assert config_of(pve, made)["net0"] == f"{nic},mtu=9000,tag=7"


def test_parallel_clones_without_ids_all_succeed(pve):
    pve.cluster.set_timing(task=0.1, fork=0.01)
    with ThreadPoolExecutor(10) as pool:
        results = list(pool.map(lambda number: vm(pve, name=f"web{number}", clone="debian-13"), range(10)))
    assert sorted(result["vmid"] for result in results) == [int(each["vmid"]) for each in guests(pve)]
    assert len(guests(pve)) == 10


@both_versions
def test_a_missing_privilege_is_named_with_the_command_that_grants_it(pve):
    privileges = ["VM.Audit", "VM.Clone", "VM.Allocate", "Datastore.AllocateSpace"]
    token, secret = pve.cluster.add_token(privileges)
    result = vm_failure(pve, name="web01", clone="debian-13", api_token_id=token, api_token_secret=secret)
    assert result["code"] == "permission_denied"
    assert "SDN.Use" in result["fix"] and "pveum acl modify /sdn/zones/localnetwork/vmbr0" in result["fix"]
    assert guests(pve) == []


@both_versions
def test_the_agent_privilege_is_the_one_of_the_clusters_version(pve):
    vm(pve, name="web01", clone="debian-13", state="started")
    token, secret = pve.cluster.add_token(["VM.Audit"])
    result = vm_failure(pve, name="web01", wait_for_address="ipv4", api_token_id=token, api_token_secret=secret)
    assert ("VM.Monitor" if pve.cluster.version == 8 else "VM.GuestAgent.Audit") in result["fix"]


def test_a_conversion_that_fails_after_the_config_says_template_is_a_failure_and_a_change(pve):
    vm(pve, name="web01", clone="debian-13")
    pve.cluster.fail_task("qmtemplate", "rename failed")
    result = vm_failure(pve, name="web01", state="template")
    assert (result["code"], result["changed"], result["steps"]) == ("task_failed", True, [])


def test_someone_elses_unfinished_clone_is_not_waited_for(pve):
    pve.cluster.set_timing(qmclone=30)
    pve.cluster.handle("root@pam", "POST", "/nodes/pve1/qemu/9000/clone", {"newid": "500"})
    while not guests(pve):
        time.sleep(0.01)
    assert vm(pve, name="web01", timeout=5)["vmid"] == 100


@pytest.mark.parametrize("status", [502, 595])
def test_a_task_is_waited_for_through_an_outage_of_its_node(pve, status):
    pve.cluster.inject("GET", "/tasks/UPID.*/status", status=status, message="Connection refused", times=8)
    vm(pve, **WHOLE)
    assert_one_correct_vm(pve)


def test_a_failed_migration_gives_its_reason(pve):
    vm(pve, name="web01", clone="debian-13", node="pve1")
    pve.cluster.fail_task("qmigrate", "can't migrate VM which uses local devices: hostpci0")
    assert "local devices: hostpci0" in vm_failure(pve, name="web01", node="pve2")["cause"]


def test_the_warnings_of_a_task_are_passed_on(pve):
    (warning,) = vm(pve, name="web01", clone="debian-13", firmware="ovmf", agent=False, state="started")["warnings"]
    assert "qmstart 100" in warning and "no efidisk configured" in warning
