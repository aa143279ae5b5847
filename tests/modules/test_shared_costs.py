"""What the forks of a task share or send side by side: how much it saves, and that no guard is the worse for it."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve import sharing
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.session import Invocation, open_session
from ansible_collections.drawbridge.proxmox.plugins.module_utils._runner import validate
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.managed import ManagedVm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM
from lab.pve.access import ROOT
from support.crowd import NODES, OWNER, add_vms, converge, place, settings
from support.forks import cluster_of, fork
from support.modules import config_of, guests, vm
from support.takeover import MISHAPS, Takeover
from support.waiting import until

NEW = {"clone": "debian-13", "node": "pve1", "owner": "team", "agent": False, "state": "started"}


@pytest.mark.parametrize("lifetime", [120, 0], ids=["short task", "task that outlasts every shared listing"])
def test_removing_ten_times_the_vms_among_ten_times_as_many_costs_at_most_12_times_as_much(
    start_lab, tmp_path, monkeypatch, lifetime
):
    costs = []
    for count in (2, 20):
        lab = start_lab()
        lab.cluster.set_timing(task=0, fork=0, agent_ping=0)
        add_vms(lab, range(15 * count))
        converge(lab, range(count), tmp_path)
        mark = len(lab.requests())
        with monkeypatch.context() as patch:
            patch.setattr(sharing, "_OLDEST_SECONDS", lifetime)
            converge(lab, range(count), tmp_path, "absent", forks=10)
        costs.append(len(lab.requests()) - mark)
        assert (len(guests(lab)), list(lab.dir.glob("nodes/*/snippets/*"))) == (14 * count, [])
    assert costs[1] <= 12 * costs[0], costs


def test_sixteen_threads_on_one_session_log_in_once_and_each_gets_its_own_vm(lab, tmp_path):
    lab.cluster.set_timing(task=0, fork=0, agent_ping=0)
    add_vms(lab, range(16))
    converge(lab, range(16), tmp_path)
    password = {"api_user": "root@pam", "api_password": lab.env["LAB_ROOT_PASSWORD"]}
    given = {**settings(lab), **resolve_settings(password, {}, lab.env), "owner": OWNER, "state": "started"}
    requests, logins, start = len(lab.requests()), len(lab.logins()), threading.Barrier(16)

    def read(number):
        params = validate(VM, {**given, **place(number)})
        start.wait()
        managed = ManagedVm(session, params)
        return managed.before.name, managed.plan().steps

    with closing(open_session(given, Invocation())) as session, ThreadPoolExecutor(16) as threads:
        assert list(threads.map(read, range(16))) == [(place(number)["name"], []) for number in range(16)]
    assert [each["path"] for each in lab.requests()[requests:] if each["method"] != "GET"] == ["/access/ticket"]
    assert sorted(each["host"] for each in lab.logins()[logins:]) == ["bastion", *NODES]


def test_a_guest_under_a_reused_id_is_read_anew_within_a_task(pve, tmp_path):
    disk = "shared:200/vm-200-disk-0.qcow2"
    pve.cluster.call("POST", "/nodes/pve1/qemu", vmid=200, name="owner", scsi0="shared:1,format=qcow2")
    for config, users in (({"name": "idle"}, {200}), ({"name": "user", "sata0": disk}, {200, 201})):
        pve.cluster.call("POST", "/nodes/pve1/qemu", vmid=201, **config)
        pve.cluster.refresh_stats()
        assert set(cluster_of(pve, tmp_path, "task").users_of([disk], None)) == users
        pve.cluster.call("DELETE", "/nodes/pve1/qemu/201")


def test_a_further_new_vm_of_a_task_costs_14_reads_and_no_search_for_its_template(pve, tmp_path):
    nics = [{"slot": "net0", "bridge": "vmbr1"}]
    fork(pve, tmp_path, "task", **NEW, name="web01", vmid=101, nics=nics)
    mark = len(pve.requests())
    assert fork(pve, tmp_path, "task", **NEW, name="web02", vmid=102, nics=nics)["status"] == "running"
    reads = Counter(each["path"] for each in pve.requests()[mark:] if each["method"] == "GET")
    assert reads.pop("/version") == 2
    assert sum(count for path, count in reads.items() if "UPID" not in path) <= 14, reads
    assert not {"/nodes/pve1/network", "/nodes/pve1/qemu/9000/status/current"} & reads.keys()


@pytest.mark.parametrize("fate", ["edited", "renamed", "removed"])
def test_a_template_is_read_as_it_is_although_another_fork_found_it(pve, tmp_path, fate):
    call = pve.cluster.call
    vm(pve, name="gold", vmid=500, clone="debian-13", node="pve1", state="template")
    task = {**NEW, "clone": "gold", "full_clone": True, "state": "present", "memory": 1024}
    fork(pve, tmp_path, "task", **task, name="web01")
    if fate == "edited":
        call("PUT", "/nodes/pve1/qemu/500/config", memory=4096, cores=7)
    else:
        call("PUT", "/nodes/pve1/qemu/500/config", name="old")
        if fate == "removed":
            call("DELETE", "/nodes/pve1/qemu/500")
        vm(pve, name="gold", vmid=501, clone="debian-13", node="pve1", cpu={"cores": 7}, state="template")
    config = config_of(pve, fork(pve, tmp_path, "task", **task, name="web02"))
    assert (int(config["cores"]), int(config["memory"])) == (7, 1024)


def test_a_bridge_that_is_added_during_a_task_is_found(pve, tmp_path):
    task = {**NEW, "name": "web01", "nics": [{"slot": "net0", "bridge": "vmbr9"}]}
    assert fork(pve, tmp_path, "task", **task)["code"] == "bridge_not_found"
    pve.cluster.state.bridges["pve1"] = ("vmbr0", "vmbr9")
    assert fork(pve, tmp_path, "task", **task)["status"] == "running"


def test_reads_overlap_only_on_spare_connections_and_keep_their_order(pve):
    api = cluster_of(pve).api

    def threads():
        return set(api.together(*[lambda: time.sleep(0.05) or threading.get_ident()] * 6))

    assert threads() == {threading.get_ident()}
    api.open_spare_connections()
    until(lambda: len(threads()) == 3)
    assert api.together(lambda: time.sleep(0.05) or "first", lambda: "second") == ["first", "second"]


@pytest.mark.parametrize("mishap", MISHAPS)
@pytest.mark.parametrize(("method", "path"), [("PUT", "/config"), ("POST", "/start")])
def test_a_stranger_that_takes_the_id_of_a_new_vm_is_unchanged(pve, tmp_path, method, path, mishap):
    takeover = Takeover(pve.cluster, 100).at(method, path, mishap)
    assert fork(pve, tmp_path, "task", **NEW, name="web01", vmid=100)["code"] == "vm_replaced"
    assert takeover.left_the_stranger_alone()


@pytest.mark.parametrize("answer", ["late", "names a destruction"])
def test_a_vm_that_is_replaced_while_its_task_list_is_read_is_left_alone(pve, tmp_path, answer):
    handle, takeover = pve.cluster.handle, Takeover(pve.cluster, 100)

    def slow(caller, method, path, params, *rest):
        if caller == ROOT or not path.endswith("/tasks") or params.get("vmid") != "100" or takeover.portrait:
            return handle(caller, method, path, params, *rest)
        if answer == "late":
            takeover.now()
            time.sleep(1.1)
            return handle(caller, method, path, params, *rest)
        pve.cluster.set_timing(qmdestroy=0.1)
        upid = handle(ROOT, "DELETE", "/nodes/pve1/qemu/100", {})
        tasks = handle(caller, method, path, params, *rest)
        until(lambda: pve.cluster.state.tasks[upid].result)
        takeover.now()
        return tasks

    pve.cluster.handle = slow
    assert fork(pve, tmp_path, "task", **NEW, name="web01", vmid=100)["code"] == "vm_replaced"
    assert takeover.left_the_stranger_alone()
