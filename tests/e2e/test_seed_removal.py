"""Cloud-init files go after their VM, from every node, whatever happens in between."""

import pytest
import requests

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.snippets.store import SnippetStore
from support.modules import guests, in_this_process, vm, vm_failure
from support.waiting import until

WEB = {"name": "web01", "clone": "debian-13", "node": "pve1", "agent": False}
DATA = {"user_data": {"packages": ["nginx"]}}
WAYS = {
    "local snippets": DATA,
    "shared snippets": {**DATA, "storage": "shared"},
    "iso": {**DATA, "delivery": "iso"},
}
each_way = pytest.mark.parametrize("cloud_init", WAYS.values(), ids=WAYS)


@pytest.fixture
def lab(shared_lab):
    shared_lab.cluster.set_timing(task=0, fork=0)
    yield shared_lab
    for each in guests(shared_lab):
        vm(shared_lab, vmid=each["vmid"], state="absent")
    assert files(shared_lab) == []


def files(lab):
    return sorted([*lab.dir.glob("nodes/*/**/drawbridge-*"), *lab.dir.glob("shared/**/drawbridge-*")])


def nodes(lab):
    return {path.parent.parent.name for path in files(lab)}


class Cut(BaseException):
    """The controller dies."""


def around_request(patch, method, ending, act):
    """Calls `act` with a function that sends our first such request."""
    send, waiting = requests.adapters.HTTPAdapter.send, [act]

    def sending(adapter, request, **kwargs):
        if waiting and request.method == method and request.url.partition("?")[0].endswith(ending):
            return waiting.pop()(lambda: send(adapter, request, **kwargs))
        return send(adapter, request, **kwargs)

    patch.setattr(requests.adapters.HTTPAdapter, "send", sending)


@each_way
def test_a_vm_that_proxmox_refuses_to_destroy_still_starts(lab, cloud_init):
    vm(lab, **WEB, cloud_init=cloud_init, state="started")
    before = files(lab)
    lab.cluster.fail_task("qmdestroy", "base volume is still in use by linked cloned")
    assert vm_failure(lab, **WEB, state="absent")["code"] == "task_failed"
    assert files(lab) == before
    assert vm(lab, **WEB, state="started")["status"] == "running"


@in_this_process
@each_way
def test_a_removal_that_is_cut_off_after_the_vm_is_finished_by_the_next(lab, monkeypatch, cloud_init):
    task = {**WEB, "cloud_init": cloud_init}
    vm(lab, **task)

    def die(send):
        send()
        raise Cut

    around_request(monkeypatch, "DELETE", "/qemu/100", die)
    with pytest.raises(Cut):
        vm(lab, **task, state="absent")
    until(lambda: not guests(lab))
    left = files(lab)
    vm(lab, **{**task, "name": "web02"})
    assert not vm(lab, **{**task, "name": "web03"}, state="absent")["changed"]
    theirs = [path for path in files(lab) if path not in left]
    assert left and vm(lab, **task, state="absent")["changed"]
    assert files(lab) == theirs
    assert not vm(lab, **task, state="absent")["changed"]


@in_this_process
def test_a_note_does_not_doom_the_files_of_a_vm_that_lives_on_under_another_name(lab, monkeypatch):
    vm(lab, **WEB, cloud_init=DATA)

    def die(_send):
        raise Cut

    around_request(monkeypatch, "DELETE", "/qemu/100", die)
    with pytest.raises(Cut):
        vm(lab, **WEB, state="absent")
    lab.cluster.call("PUT", "/nodes/pve1/qemu/100/config", name="kept")
    result = vm(lab, **WEB, cloud_init=DATA, state="absent")
    assert (result["changed"], result["warnings"]) == (False, [])
    lab.cluster.call("PUT", "/nodes/pve1/qemu/100/config", name="web01")
    vm(lab, **WEB, state="absent")


@in_this_process
@each_way
def test_a_run_whose_vm_is_removed_under_it_takes_its_files_back(lab, monkeypatch, cloud_init):
    vm(lab, **WEB)

    def remove_first(send):
        if files(lab):
            lab.cluster.call("DELETE", "/nodes/pve1/qemu/100")
        else:
            around_request(monkeypatch, "PUT", "/config", remove_first)
        return send()

    around_request(monkeypatch, "PUT", "/config", remove_first)
    assert vm_failure(lab, **WEB, cloud_init=cloud_init)["code"] == "vm_vanished"
    assert files(lab) == []


@in_this_process
def test_so_does_a_run_that_only_rewrites_a_snippet(lab, monkeypatch):
    vm(lab, **WEB, cloud_init=DATA)
    write = SnippetStore.write

    def remove_first(*arguments):
        monkeypatch.undo()
        vm(lab, name="web01", state="absent")
        return write(*arguments)

    monkeypatch.setattr(SnippetStore, "write", remove_first)
    assert vm_failure(lab, **WEB, cloud_init={"user_data": {"timezone": "UTC"}})["code"] == "vm_vanished"
    assert files(lab) == []


def test_the_snippets_of_a_snapshot_move_with_the_vm(lab):
    vm(lab, **WEB, cloud_init={**DATA, "vendor_data": {"timezone": "UTC"}})
    lab.cluster.call("POST", "/nodes/pve1/qemu/100/snapshot", snapname="before")
    vm(lab, **WEB, cloud_init={**DATA, "vendor_data": ""})
    vm(lab, name="web01", node="pve2")
    assert (nodes(lab), len(files(lab))) == ({"pve2"}, 3)
    lab.cluster.call("POST", "/nodes/pve2/qemu/100/snapshot/before/rollback")
    assert vm(lab, name="web01", state="started")["status"] == "running"


def test_after_a_migration_by_hand_the_snippets_follow_without_a_restart(lab):
    task = {"name": "web01", "cloud_init": {**DATA, "reprovision": "2"}, "restart_if_pending": True}
    vm(lab, **{**WEB, **task}, state="started")
    lab.cluster.call("POST", "/nodes/pve1/qemu/100/migrate", target="pve2", online=1)
    result = vm(lab, **task)
    assert [step.split()[0] for step in result["steps"]] == ["write", "remove", "remove"]
    assert (result["cloud_init"]["reprovisions"], nodes(lab)) == (False, {"pve2"})
    assert not vm(lab, **task)["changed"]


def test_a_removal_finds_the_snippets_on_a_node_that_the_vm_has_left(lab):
    vm(lab, **WEB, cloud_init=DATA)
    lab.cluster.call("POST", "/nodes/pve1/qemu/100/migrate", target="pve2")
    vm(lab, name="web01", state="absent")
    assert files(lab) == []


def test_a_node_that_is_offline_causes_no_restart_and_is_cleared_by_the_next_removal(lab):
    task = {"name": "web01", "cloud_init": DATA, "restart_if_pending": True}
    vm(lab, **{**WEB, **task, "node": "pve3"}, state="started")
    lab.cluster.call("POST", "/nodes/pve3/qemu/100/migrate", target="pve2", online=1)
    lab.cluster.set_node_online("pve3", False)
    assert [step.split()[0] for step in vm(lab, **task)["steps"]] == ["write"]
    assert "pve3 is offline" in vm(lab, **task, state="absent")["warnings"][0]
    lab.cluster.set_node_online("pve3", True)
    assert vm(lab, **task, state="absent")["changed"]
    assert files(lab) == []


def test_a_removal_finds_the_snippets_that_were_kept_for_a_snapshot_on_another_storage(lab):
    vm(lab, **WEB, cloud_init=DATA)
    lab.cluster.call("POST", "/nodes/pve1/qemu/100/snapshot", snapname="before")
    vm(lab, **WEB, cloud_init=WAYS["shared snippets"])
    lab.cluster.call("DELETE", "/nodes/pve1/qemu/100/snapshot/before")
    assert len(files(lab)) == 4
    vm(lab, name="web01", state="absent")
    assert files(lab) == []


def test_a_name_in_another_case_finds_the_same_snippets(lab):
    vm(lab, **{**WEB, "name": "Web01"}, cloud_init=DATA)
    assert not vm(lab, **WEB, cloud_init=DATA)["changed"]


def test_an_ha_vm_with_local_snippets_is_warned_of(lab):
    lab.cluster.manage_with_ha(vm(lab, **WEB, cloud_init=DATA)["vmid"])
    assert "could not start it on another node" in vm(lab, **WEB, cloud_init=DATA)["warnings"][0]
    assert not any("HA" in each for each in vm(lab, **WEB, cloud_init=WAYS["shared snippets"])["warnings"])
