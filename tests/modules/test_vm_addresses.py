"""A static address against the cluster's other guests. What needs a guest that answers is in e2e/test_twins.py."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.module import PREFLIGHT
from support.forks import fork, guest_reads
from support.modules import call, guests, vm, vm_failure, writes

TAKEN, FREE = "127.20.0.50/16", "127.20.0.51/16"


def declared(name, ip=TAKEN, *, nic=None, **options):
    nics = [{"slot": "net0", "ip": ip, **(nic or {})}]
    return {"name": name, "clone": "debian-13", "state": "started", "agent": False, "nics": nics, **options}


def problems(pve, *vms):
    return [(each["code"], each["vms"]) for each in call(PREFLIGHT, pve.env, vms=list(vms))["problems"]]


@pytest.fixture
def db01(pve):
    made = vm(pve, **declared("db01", node="pve1", nic={"ip6": "fd00::50/64"}))
    pve.cluster.refresh_stats()
    return f"/nodes/pve1/qemu/{made['vmid']}"


@pytest.mark.parametrize(
    "options",
    [
        declared("new01", node="pve2"),
        declared("new01", "127.20.0.50/24", state="present"),
        declared("new01", FREE, nic={"ip6": "FD00:0::50/64"}),
        {"name": "new01", "clone": "debian-13", "config": {"ipconfig0": f"ip={TAKEN}"}},
        {"name": "new01", "clone": "db01", "state": "started"},
    ],
    ids=["other node", "other prefix", "ipv6", "raw", "inherited"],
)
def test_a_new_vm_is_refused_a_running_guests_address(pve, db01, options):
    mark = len(pve.requests())
    refused = vm_failure(pve, **options)
    assert (refused["code"], writes(pve, mark)) == ("duplicate_address", [])
    assert "db01 (VM 100) on pve1" in refused["cause"]
    assert problems(pve, options) == [("duplicate_address", ["new01"])]


@pytest.mark.parametrize(
    "options",
    [
        declared("new01", FREE),
        declared("new01", nic={"vlan": 20}),
        declared("new01", nic={"bridge": "vmbr1"}),
        declared("new01", state="stopped"),
        declared("new01", check_address=False),
    ],
    ids=["free", "vlan", "bridge", "kept off", "unchecked"],
)
def test_what_cannot_clash_is_let_through(pve, db01, options):
    assert problems(pve, options) == []
    assert vm(pve, **options)["warnings"] == []


@pytest.mark.parametrize(
    ("first", "change"), [(declared("db02", FREE), {}), (declared("db02", nic={"vlan": 20}), {"vlan": 0})]
)
def test_a_changed_address_or_network_is_refused_too(pve, db01, first, change):
    vm(pve, **first)
    mark, second = len(pve.requests()), declared("db02", nic=change)
    assert (vm_failure(pve, **second)["code"], writes(pve, mark)) == ("duplicate_address", [])
    assert problems(pve, second) == [("duplicate_address", ["db02"])]


def test_an_address_is_taken_until_its_guest_restarts_without_it(pve, db01):
    pve.cluster.call("PUT", f"{db01}/config", net0="virtio,bridge=vmbr1", hotplug="0")
    pve.cluster.state.vms[100].pending["net0"] = pve.cluster.state.vms[100].config["net0"]
    pve.cluster.state.vms[100].config["net0"] = "virtio=BC:24:11:00:00:01,bridge=vmbr0"
    for bridge in ("vmbr0", "vmbr1"):
        assert vm_failure(pve, **declared("new01", nic={"bridge": bridge}))["code"] == "duplicate_address"


def test_a_stopped_guest_hands_its_address_over_and_cannot_then_be_started(pve, db01):
    pve.cluster.call("POST", f"{db01}/status/stop")
    [warning] = vm(pve, **declared("new01"))["warnings"]
    assert "db01" in warning
    assert vm_failure(pve, name="db01", state="started")["code"] == "duplicate_address"


def test_a_vm_that_keeps_its_address_reads_no_other_guest(pve, db01):
    vm(pve, **declared("twin", check_address=False))
    mark = len(pve.requests())
    assert vm(pve, **declared("db01", memory="2G"))["changed"]
    assert {path.split("/")[4] for path in guest_reads(pve, mark)} == {"100"}


def test_two_hosts_of_one_task_cannot_both_take_an_address(pve, tmp_path):
    results = [fork(pve, tmp_path, "task", check=True, **declared(name)) for name in ("a", "a", "b")]
    assert [each.get("code") for each in results] == [None, None, "duplicate_address"]


@pytest.mark.parametrize(
    ("old", "allowed"),
    [
        ({"state": "stopped"}, True),
        ({"state": "absent"}, True),
        ({"ip": FREE, "state": "restarted"}, True),
        ({"ip": FREE}, False),
    ],
)
def test_one_run_hands_an_address_over_in_either_order(pve, db01, tmp_path, old, allowed):
    checked = fork(pve, tmp_path, "preflight", PREFLIGHT, vms=[declared("new01"), declared("db01", **old)])
    made = fork(pve, tmp_path, "provision", **declared("new01"))
    assert [each.get("code") for each in (checked, made)] == [None if allowed else "duplicate_address"] * 2
    assert len(guests(pve)) == 1 + allowed


def test_an_offline_node_does_not_hold_up_a_new_address(pve, db01):
    vm(pve, **declared("far", "127.20.0.52/16", node="pve3"))
    pve.cluster.set_node_online("pve3", False)
    assert vm(pve, **declared("new01", FREE, vmid=300, node="pve1"))["changed"]
