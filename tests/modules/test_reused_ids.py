"""Every kind of write, while the VM is destroyed and a stranger takes its id."""

import time

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._snapshot.module import SNAPSHOT
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM
from lab.pve.access import ROOT
from support.ansible import playbook
from support.modules import both_versions, call, guests, in_this_process, vm, vm_failure
from support.takeover import MISHAPS, Takeover

WEB = {"name": "web01", "clone": "debian-13", "owner": "team", "node": "pve1", "agent": False}
DISK = {"slot": "scsi1", "size": 1, "storage": "local-lvm"}
BY_ID = {"vmid": 100, "owner": "team"}
SNAP = {"vmid": 100, "snapshot": "before"}
# The state that the VM starts in, the module, the task, and the request at which the id changes hands.
WRITES = {
    "edit": ("stopped", VM, {**BY_ID, "memory": "3G", "state": "started"}, "PUT", "/config"),
    "add a disk": ("stopped", VM, {**BY_ID, "disks": [{"slot": "scsi2", "size": 1}]}, "POST", "/config"),
    "grow": ("stopped", VM, {**BY_ID, "disks": [{"slot": "scsi1", "size": 2}]}, "PUT", "/resize"),
    "move": ("stopped", VM, {**BY_ID, "disks": [{"slot": "scsi1", "storage": "shared"}]}, "POST", "/move_disk"),
    "destroy a disk": ("stopped", VM, {**BY_ID, "disks": [{"slot": "scsi1", "state": "destroyed"}]}, "POST", "/config"),
    "migrate": ("started", VM, {**BY_ID, "node": "pve2", "memory": "3G"}, "POST", "/migrate"),
    "join a pool": ("stopped", VM, {**BY_ID, "pool": "blue", "state": "started"}, "PUT", "/pools"),
    "start": ("stopped", VM, {**BY_ID, "state": "started"}, "POST", "/start"),
    "restart": ("started", VM, {**BY_ID, "state": "restarted"}, "POST", "/shutdown"),
    "template": ("stopped", VM, {**BY_ID, "state": "template"}, "POST", "/template"),
    "stop to remove": ("started", VM, {**BY_ID, "state": "absent"}, "POST", "/stop"),
    "destroy": ("stopped", VM, {**BY_ID, "state": "absent"}, "DELETE", "/100$"),
    "take a snapshot": ("stopped", SNAPSHOT, {**SNAP, "snapshot": "after"}, "POST", "/snapshot$"),
    "describe a snapshot": ("stopped", SNAPSHOT, {**SNAP, "description": "x"}, "PUT", "/before/config"),
    "remove a snapshot": ("stopped", SNAPSHOT, {**SNAP, "state": "absent"}, "DELETE", "/before"),
    "roll back": ("stopped", SNAPSHOT, {**SNAP, "state": "rolled_back", "start": True}, "POST", "/rollback"),
}
WITH_DIGEST = ["edit", "add a disk", "grow", "move", "destroy a disk"]

pytestmark = in_this_process


def prepared(pve, write):
    state, module, task, method, path = WRITES[write]
    pve.cluster.call("POST", "/pools", poolid="blue")
    pve.cluster.grant(pve.env["PROXMOX_USER"], ["Pool.Allocate", "Pool.Audit"], "/pool/blue")
    vm(pve, **WEB, disks=[DISK], state=state)
    if module is SNAPSHOT:
        pve.cluster.call("POST", "/nodes/pve1/qemu/100/snapshot", snapname="before")
    return lambda: call(module, pve.env, **task), method, path


@pytest.mark.parametrize("mishap", MISHAPS)
@pytest.mark.parametrize("write", WRITES)
def test_the_stranger_is_unchanged(pve, write, mishap):
    run, method, path = prepared(pve, write)
    takeover = Takeover(pve.cluster, 100).at(method, path, mishap)
    result = run()
    assert takeover.left_the_stranger_alone()
    if write == "destroy" and mishap.endswith("answer"):
        assert (result.get("failed"), result["status"], result["changed"]) == (None, "absent", True)
    else:
        assert result["code"] == "vm_replaced"


@pytest.mark.parametrize("write", WITH_DIGEST)
@both_versions
def test_a_digest_closes_the_window_between_the_last_look_and_the_write(pve, write):
    run, method, path = prepared(pve, write)
    takeover = Takeover(pve.cluster, 100).at(method, path, "none")
    assert run()["code"] == "vm_replaced"
    assert takeover.left_the_stranger_alone()


@pytest.mark.parametrize("mishap", ["lost answer", "late answer"])
def test_a_stranger_is_not_taken_for_the_new_clone(pve, mishap):
    takeover = Takeover(pve.cluster, 100, {"description": "theirs"}).at("POST", "/clone", mishap)
    assert vm_failure(pve, **WEB, vmid=100, memory="3G", state="started")["code"] in ("vm_replaced", "vm_not_owned")
    assert takeover.left_the_stranger_alone()


def test_a_stranger_that_took_the_id_of_the_source_is_not_cloned(pve):
    vm(pve, **WEB)
    Takeover(pve.cluster, 100).at("POST", "/clone", "lock")
    assert vm_failure(pve, name="copy", clone="web01")["code"] == "vm_replaced"
    assert len(guests(pve)) == 1


def test_a_look_whose_answer_comes_late_is_taken_again(pve):
    run, _method, _path = prepared(pve, "destroy")
    handle, takeover = pve.cluster.handle, Takeover(pve.cluster, 100)

    def slow(caller, method, path, *rest):
        answer = handle(caller, method, path, *rest)
        if caller != ROOT and "/100/config" in path and "tasks" in pve.requests()[-1]["path"] and not takeover.portrait:
            takeover.now()
            time.sleep(1.1)
        return answer

    pve.cluster.handle = slow
    assert run()["code"] == "vm_replaced"
    assert takeover.left_the_stranger_alone()


def test_no_write_queues_behind_the_task_that_destroys_the_vm(pve):
    run, _method, _path = prepared(pve, "start")
    pve.cluster.set_timing(qmdestroy=1)
    pve.cluster.handle(ROOT, "DELETE", "/nodes/pve1/qemu/100", {})
    assert run()["code"] == "vm_vanished"
    assert not any(each["path"].endswith("/start") for each in pve.requests())


@pytest.mark.parametrize("mishap", ["lock", "late answer"])
def test_a_vm_without_a_uuid_is_told_from_a_stranger(pve, mishap):
    vm(pve, **WEB, unset=["smbios1"], state="started")
    takeover = Takeover(pve.cluster, 100).at("POST", "/stop", mishap)
    assert vm_failure(pve, **BY_ID, state="absent")["code"] == "vm_replaced"
    assert takeover.left_the_stranger_alone()


def test_a_task_may_change_what_identifies_its_own_vm(pve):
    vm(pve, **WEB)
    uuid = "11111111-2222-4333-8444-555555555555"
    assert vm(pve, **BY_ID, config={"smbios1": f"uuid={uuid}"}, state="started")["uuid"] == uuid
    assert vm(pve, **BY_ID, unset=["smbios1"], state="stopped")["uuid"] is None
    nic = {"slot": "net0", "mac": "BC:24:11:00:00:77"}
    assert vm(pve, **BY_ID, name="web02", rename=True, nics=[nic], state="started")["name"] == "web02"


def test_a_vm_that_another_owner_adopts_during_a_wait_is_left_to_that_owner(pve):
    vm(pve, **WEB, state="started")
    handle = pve.cluster.handle

    def adopting(caller, method, path, *rest):
        if path.endswith("/stop"):
            handle(
                ROOT, "PUT", "/nodes/pve1/qemu/100/config", {"description": "drawbridge.proxmox: v1 owner=b vmid=100"}
            )
        return handle(caller, method, path, *rest)

    pve.cluster.handle = adopting
    assert vm_failure(pve, **BY_ID, state="absent")["code"] == "vm_not_owned"
    assert len(guests(pve)) == 1


@pytest.mark.parametrize("mishap", ["lost request", "lost answer", "lock"])
@pytest.mark.parametrize("write", ["stop to remove", "destroy", "destroy a disk", "migrate", "roll back"])
def test_without_a_stranger_the_write_survives(pve, write, mishap):
    run, method, path = prepared(pve, write)
    fault = (
        {"message": "VM is locked (backup)"}
        if mishap == "lock"
        else {"drop": "after" if "answer" in mishap else "before"}
    )
    pve.cluster.inject(method, path, **fault)
    result = run()
    assert (result.get("failed"), result["changed"]) == (None, True)
    assert write == "roll back" or not run()["changed"]


def test_a_removal_that_another_run_finishes_first_reports_only_its_own_steps(pve):
    run, _method, _path = prepared(pve, "stop to remove")
    handle = pve.cluster.handle

    def overtaking(caller, method, path, *rest):
        if caller != ROOT and method == "DELETE":
            pve.cluster.call("DELETE", path)
        return handle(caller, method, path, *rest)

    pve.cluster.handle = overtaking
    result = run()
    assert (result["status"], result["steps"]) == ("absent", ["stop"])


def test_down_leaves_every_stranger_alone(pve):
    cases = [(request, mishap) for request in (("POST", "/status/stop"), ("DELETE", "$")) for mishap in MISHAPS]
    takeovers = []
    for vmid, ((method, path), mishap) in enumerate(cases, start=100):
        vm(pve, **{**WEB, "name": f"web{vmid}"}, state="started")
        takeovers.append(Takeover(pve.cluster, vmid).at(method, f"/{vmid}{path}", mishap))
    declared = {"provision_owner": "team", "provision_vm": {"clone": "debian-13"}}
    fleet = {"all": {"vars": declared, "hosts": {"web[100:107]": None}}}
    done = playbook(pve.env, "drawbridge.proxmox.down", "-e", "confirm=true", inventory=fleet)
    assert all(takeover.left_the_stranger_alone() for takeover in takeovers)
    failed = {each.host: each.result["code"] for each in done.results if each.status == "failed"}
    assert failed == {f"web{vmid}": "vm_replaced" for vmid in (100, 101, 102, 103, 104, 106)}
