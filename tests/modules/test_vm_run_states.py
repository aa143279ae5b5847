"""VMs that are neither plainly running nor stopped, and those that HA manages."""

import threading

import pytest

from support.modules import config_of, guests, vm, vm_failure, writes
from support.waiting import until

WEB = {"name": "web01", "clone": "debian-13", "node": "pve1", "agent": False}
PATH = "/nodes/pve1/qemu/100"


def qemu_state(pve):
    return pve.cluster.call("GET", f"{PATH}/status/current")["qmpstatus"]


@pytest.mark.parametrize("halted", ["paused", "suspended"])
def test_a_vm_that_stands_still_is_resumed_to_run_and_to_shut_down(pve, halted):
    vm(pve, **WEB, state="started")
    pve.cluster.halt(100, halted)
    left = vm(pve, **WEB, wait_for_address="any")
    assert (left["changed"], left["status"]) == (False, halted)
    for check in (True, False):
        result = vm(pve, **WEB, state="started", check=check)
        assert (result["steps"], result["status"], result["diff"]["before"]) == (
            ["resume"],
            "running",
            {"status": halted},
        )
    assert qemu_state(pve) == "running"
    pve.cluster.halt(100, halted)
    assert vm(pve, **WEB, state="stopped")["steps"] == ["resume", "shut down"]


def test_a_vm_that_its_storage_halted_does_not_pass_as_started(pve):
    vm(pve, **WEB, state="started")
    pve.cluster.halt(100, "io-error")
    for state in ("started", "stopped"):
        refused = vm_failure(pve, **WEB, state=state)
        assert refused["code"] == "vm_halted" and "storage is full" in refused["fix"]
    assert vm(pve, **WEB, state="restarted", force_stop=True)["steps"] == ["stop", "start"]
    assert qemu_state(pve) == "running"


def test_a_stopped_vm_under_backup_is_stopped(pve):
    vm(pve, **WEB)
    pve.cluster.set_backup(100, True)
    assert not vm(pve, **WEB, state="stopped")["changed"]
    assert vm(pve, **WEB, state="started")["steps"] == ["start"]
    assert qemu_state(pve) == "running"


def test_a_removal_waits_for_the_backup_of_a_stopped_vm(pve):
    vm(pve, **WEB)
    pve.cluster.set_backup(100, True)
    assert vm_failure(pve, **WEB, state="absent", timeout=0)["code"] == "vm_locked"
    threading.Timer(0.6, pve.cluster.set_backup, (100, False)).start()
    vm(pve, **WEB, state="absent")
    assert guests(pve) == []


def test_a_hibernated_vm_is_resumed_before_it_is_edited(pve):
    vm(pve, **WEB, state="started")
    pve.cluster.call("POST", f"{PATH}/status/suspend", todisk=1)
    mark = len(pve.requests())
    assert vm_failure(pve, **WEB, tags=["a"])["code"] == "vm_hibernated"
    assert (vm(pve, **WEB, state="stopped")["changed"], writes(pve, mark)) == (False, [])
    result = vm(pve, **WEB, tags=["a"], state="started")
    assert (result["steps"], config_of(pve, result)["tags"]) == (["resume", "set tags"], "a")
    pve.cluster.call("POST", f"{PATH}/status/suspend", todisk=1)
    assert any("state-suspend" in volume for volume in vm(pve, **WEB, state="absent")["destroyed_volumes"])


@pytest.fixture
def managed(pve):
    pve.cluster.manage_with_ha(vm(pve, **WEB, state="started")["vmid"])
    pve.cluster.set_timing(ha=0.4)
    return pve


def test_no_request_is_filed_while_ha_would_throw_it_away(managed):
    moved = vm(managed, name="web01", node="pve2", state="restarted", timeout=20)
    assert (moved["steps"], moved["node"]) == (["shut down", "migrate from pve1 to pve2", "start"], "pve2")
    managed.cluster.call("POST", "/nodes/pve2/qemu/100/migrate", target="pve3", online=1)
    until(lambda: guests(managed)[0]["node"] == "pve3")
    assert vm(managed, name="web01", state="stopped", timeout=20)["status"] == "stopped"


def test_what_ha_gives_up_on_fails_at_once(managed):
    managed.cluster.set_timing(ha=1)
    managed.cluster.fail_task("qmigrate", "no route")
    assert vm_failure(managed, name="web01", node="pve2", timeout=20)["code"] == "ha_failed"
    managed.cluster.set_timing(ha=0.1)
    managed.cluster.fail_task("qmshutdown", "stuck")
    failed = vm_failure(managed, name="web01", state="stopped", timeout=20)
    assert failed["code"] == "ha_failed" and "--state disabled" in failed["fix"]
