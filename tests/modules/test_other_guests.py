"""Reading the cluster's other guests while they come, go and move."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.lookup import Lookup
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm_info.module import VM_INFO
from support.forks import cluster_of, confine_to_pool, guest_reads
from support.modules import call, guests, vm

DISK = "shared:200/vm-200-disk-0.qcow2"


def make(pve, vmid, **config):
    pve.cluster.call("POST", "/nodes/pve1/qemu", vmid=vmid, name=f"vm{vmid}", **config)
    return f"/nodes/pve1/qemu/{vmid}"


@pytest.fixture
def user(pve):
    """VM 201, which has a disk of VM 200 in sata0."""
    make(pve, 200, scsi0="shared:1,format=qcow2")
    return make(pve, 201, sata0=DISK)


def after_listing(cluster, monkeypatch, act):
    """Have something happen between the cluster's next listing and what is read because of it."""
    listing = cluster.guests

    def list_then_act():
        found = listing()
        monkeypatch.setattr(cluster, "guests", listing)
        act()
        return found

    monkeypatch.setattr(cluster, "guests", list_then_act)


def test_a_disk_whose_removal_is_pending_is_in_use(pve, user):
    pve.cluster.call("POST", f"{user}/status/start")
    pve.cluster.call("PUT", f"{user}/config", delete="sata0")
    assert "sata0" not in pve.cluster.call("GET", f"{user}/config")
    assert cluster_of(pve).users_of([DISK], None) == {200: [DISK], 201: [DISK]}


def test_a_disk_in_a_snapshot_off_the_current_branch_is_in_use(pve, user):
    pve.cluster.call("PUT", f"{user}/config", delete="sata0")
    pve.cluster.call("POST", f"{user}/snapshot", snapname="bare")
    pve.cluster.call("PUT", f"{user}/config", sata0=DISK)
    pve.cluster.call("POST", f"{user}/snapshot", snapname="attached")
    pve.cluster.call("POST", f"{user}/snapshot/bare/rollback")
    pve.cluster.call("DELETE", f"{user}/snapshot/bare")
    assert not {"parent", "sata0"} & pve.cluster.call("GET", f"{user}/config").keys()
    assert 201 in cluster_of(pve).users_of([DISK], None)


def test_a_user_that_migrates_during_the_scan_is_followed(pve, user, monkeypatch):
    cluster = cluster_of(pve)
    after_listing(cluster, monkeypatch, lambda: pve.cluster.call("POST", f"{user}/migrate", target="pve2"))
    assert 201 in cluster.users_of([DISK], None)


@pytest.mark.parametrize("read", ["scan", "lookup"])
def test_a_vm_that_was_just_destroyed_is_gone_although_it_is_forbidden(pve, monkeypatch, read):
    confine_to_pool(pve, "web")
    where = make(pve, 200, pool="web", scsi0="shared:1,format=qcow2")
    cluster = cluster_of(pve)
    after_listing(cluster, monkeypatch, lambda: pve.cluster.call("DELETE", where))
    assert not (cluster.users_of([DISK], None) if read == "scan" else Lookup(cluster, 5).by_id(200))
    assert 403 in [each["status"] for each in pve.requests()]


@pytest.mark.parametrize("read", ["scan", "lookup"])
def test_a_listed_vm_that_stays_forbidden_is_an_error(pve, user, read):
    pve.cluster.inject("GET", "/201/pending", status=403, message="Permission check failed", times=99)
    cluster = cluster_of(pve)
    with pytest.raises(Failure) as raised:
        cluster.users_of([DISK], None) if read == "scan" else Lookup(cluster, 5).by_id(201)
    assert raised.value.code == "permission_denied"


def test_the_forks_of_a_task_read_each_guest_once_and_the_next_task_again(pve, user, tmp_path):
    for task in ("first", "second"):
        mark = len(pve.requests())
        with ThreadPoolExecutor(6) as forks:
            clusters = [cluster_of(pve, tmp_path, task) for _fork in range(6)]
            assert list(forks.map(lambda each: each.users_of(["shared:iso/a.iso"], None), clusters)) == [{}] * 6
        assert len(guest_reads(pve, mark)) == len(pve.cluster.state.vms)


def test_a_shared_scan_names_no_former_user_and_misses_no_new_guest(pve, user, tmp_path):
    def users(**how):
        return set(cluster_of(pve, tmp_path, "task").users_of([DISK], None, **how)) - {200}

    idle = make(pve, 202)
    assert users() == {201}
    pve.cluster.call("PUT", f"{user}/config", delete="sata0")
    make(pve, 203, sata0=DISK)
    assert users() == {203}
    pve.cluster.call("PUT", f"{idle}/config", sata0=DISK)
    assert users(live=True) == {202, 203}
    cluster_of(pve, tmp_path, "task").forget_guest(202)
    assert users() == {202, 203}


def test_an_offline_node_is_an_error_only_when_the_answer_must_be_certain(pve, user):
    pve.cluster.inject("GET", "/201/pending", status=595, message="No route to host", times=99)
    assert cluster_of(pve).users_of([DISK], None, certain=False) == {200: [DISK]}
    with pytest.raises(Failure) as raised:
        cluster_of(pve).users_of([DISK], None)
    assert raised.value.code == "node_offline"


def test_a_listing_that_a_leaving_vm_breaks_is_asked_for_again(pve):
    gone = "Configuration file 'nodes/pve1/qemu-server/777.conf' does not exist"
    pve.cluster.inject("GET", "/nodes/pve1/qemu$", status=500, message=gone, times=2)
    assert len(call(VM_INFO, pve.env)["vms"]) == 2
    pve.cluster.inject("GET", "/nodes/pve1/qemu$", status=500, message=gone, skip=1, times=2)
    assert vm(pve, name="web01", clone="debian-13", node="pve1")["changed"]


def test_an_unfinished_clone_is_found_among_more_than_50_tasks(pve):
    pve.cluster.set_timing(qmclone=1, qmconfig=1, fork=0)
    wheres = [make(pve, vmid) for vmid in range(200, 251)]
    caller = f"{pve.env['PROXMOX_USER']}!{pve.env['PROXMOX_TOKEN_ID']}"
    pve.cluster.handle(caller, "POST", "/nodes/pve1/qemu/9000/clone", {"newid": "300", "name": "web01"})
    for where in wheres:
        pve.cluster.handle(caller, "POST", f"{where}/config", {"scsi0": "shared:1"})
    assert vm(pve, name="web01", state="absent")["vmid"] == 300
    assert "web01" not in [each["name"] for each in guests(pve)]
