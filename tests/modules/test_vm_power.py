"""Power, pending changes, and where a VM runs."""

from collections import Counter

from support.modules import both_versions, config_of, guests, in_this_process, vm, vm_failure, writes

WEB = {"name": "web01", "clone": "debian-13", "agent": False}


def test_a_change_that_needs_a_restart_is_pending_and_warned_of(pve):
    vm(pve, **WEB, state="started")
    mark = len(pve.requests())
    result = vm(pve, name="web01", memory="2G", tags="a, B")
    assert result["pending"] == ["memory"]
    assert "needs a restart" in result["warnings"][0]
    assert len(writes(pve, mark)) == 1
    again = vm(pve, name="web01", memory="2G", tags=["b", "a"])
    assert (again["changed"], again["pending"]) == (False, ["memory"])

    restarted = vm(pve, name="web01", memory="2G", restart_if_pending=True)
    assert (restarted["steps"], restarted["pending"]) == (["shut down", "start"], [])
    assert config_of(pve, restarted, current=1)["memory"] == "2048"
    assert not vm(pve, name="web01", memory="2G", restart_if_pending=True)["changed"]


def test_shutdown_is_graceful_and_forced_only_when_asked(pve):
    vm(pve, name="web01", agent=False)
    vm(pve, name="web01", state="started")  # With no system on a disk, nothing answers the button.
    pve.cluster.set_timing(shutdown=0.05)
    assert vm_failure(pve, name="web01", state="stopped")["code"] == "shutdown_timeout"
    assert guests(pve)[0]["status"] == "running"
    assert vm(pve, name="web01", state="stopped", force_stop=True)["status"] == "stopped"


def test_a_template_is_made_once_and_cannot_start(pve):
    vm(pve, **WEB, state="started", full_clone=True)
    assert vm(pve, name="web01", state="template")["steps"] == ["shut down", "convert to a template"]
    assert not vm(pve, name="web01", state="template")["changed"]
    assert vm_failure(pve, name="web01", state="started")["code"] == "vm_is_template"


def test_a_template_on_another_nodes_local_storage_is_cloned_there_and_migrated(pve):
    vm(pve, name="base", node="pve3", storage="local-lvm", disks=[{"slot": "scsi0", "size": 1}], state="template")
    result = vm(pve, name="web01", clone="base", node="pve2", state="started")
    assert result["steps"][:2] == ["clone base (VM 100) to web01 on pve3 (full)", "migrate from pve3 to pve2"]
    assert (guests(pve)[1]["node"], guests(pve)[1]["status"]) == ("pve2", "running")
    assert vm(pve, name="web02", clone="base", full_clone=False)["node"] == "pve3"


def test_a_changed_node_migrates_live(pve):
    vm(pve, **WEB, node="pve1", storage="local-lvm", state="started")
    result = vm(pve, name="web01", node="pve3")
    assert (result["steps"], result["node"], result["status"]) == (["migrate from pve1 to pve3"], "pve3", "running")


@in_this_process
def test_new_vms_spread_over_the_nodes_that_are_online(pve):
    pve.cluster.set_node_online("pve3", False)
    spread = Counter(vm(pve, name=f"web{number}", clone="debian-13", check=True)["node"] for number in range(30))
    assert set(spread) == {"pve1", "pve2"}
    assert min(spread.values()) >= 8


def test_a_vm_joins_and_changes_pools(pve):
    for pool in ("blue", "green"):
        pve.cluster.call("POST", "/pools", poolid=pool)
        pve.cluster.grant(pve.env["PROXMOX_USER"], ["Pool.Allocate", "Pool.Audit"], f"/pool/{pool}")
    assert vm_failure(pve, **WEB, pool="red")["code"] == "pool_not_found"
    vm(pve, **WEB, pool="blue")
    assert not vm(pve, **WEB, pool="blue")["changed"]
    assert vm(pve, **WEB, pool="green")["steps"] == ["join the pool green"]
    assert not vm(pve, **WEB, pool="green")["changed"]


def test_a_disk_with_a_pending_change_is_not_moved_under_it(pve):
    vm(pve, **WEB, state="started")
    assert vm(pve, name="web01", disks=[{"slot": "scsi0", "cache": "writeback"}])["pending"] == ["scsi0"]
    moved = [{"slot": "scsi0", "storage": "local-lvm"}]
    assert vm_failure(pve, name="web01", disks=moved)["code"] == "restart_needed"
    config = config_of(pve, vm(pve, name="web01", disks=moved, restart_if_pending=True), current=1)
    assert config["scsi0"] == "local-lvm:vm-100-disk-0,cache=writeback,size=4G"


def test_a_vm_under_ha_is_waited_for_after_its_request_is_filed(pve):
    pve.cluster.manage_with_ha(vm(pve, **WEB, node="pve1")["vmid"])
    pve.cluster.set_timing(ha=0.3)
    for task, expected in [
        ({"state": "started"}, ("pve1", "running")),
        ({"node": "pve2"}, ("pve2", "running")),
        ({"state": "stopped"}, ("pve2", "stopped")),
        ({"state": "started"}, ("pve2", "running")),
    ]:
        vm(pve, name="web01", **task)
        assert [(each["node"], each["status"]) for each in guests(pve)] == [expected]
    vm(pve, name="web01", state="absent")
    assert guests(pve) == []


def test_a_windows_password_is_not_set_while_ostype_waits_for_a_restart(pve):
    vm(pve, **WEB, state="started")
    assert vm_failure(pve, name="web01", ostype="win11", cloud_init={"password": "S3cret!"})["code"] == "restart_needed"


def test_declaring_a_device_again_undoes_its_pending_removal(pve):
    devices = {"disks": [{"slot": "sata0", "size": 1}], "nics": [{"slot": "net0", "bridge": "vmbr0"}]}
    before = config_of(pve, vm(pve, **WEB, **devices, config={"hotplug": "0"}, state="started"))
    gone = vm(pve, name="web01", disks=[{"slot": "sata0", "state": "detached"}], unset=["net0"])
    assert gone["pending"] == ["net0", "sata0"]
    assert vm(pve, name="web01", **devices, check=True)["pending"] == vm(pve, name="web01", **devices)["pending"] == []
    after = config_of(pve, vm(pve, name="web01", state="restarted"))
    assert (after["sata0"], after["net0"], "unused0" in after) == (before["sata0"], before["net0"], False)


def test_a_vm_that_was_shut_down_for_a_change_that_fails_runs_again(pve):
    vm(pve, **WEB, state="started")
    result = vm_failure(pve, name="web01", config={"scsihw": "virtio-scsi-singel"}, restart_if_pending=True)
    assert (result["code"], guests(pve)[0]["status"]) == ("api_rejected_value", "running")


@both_versions
def test_the_agent_is_asked_as_the_vm_runs_now_not_as_it_is_planned(pve):
    vm(pve, **WEB, node="pve1", state="started")
    assert vm(pve, name="web01", agent=True, wait_for_address="auto")["pending"] == ["agent"]
    vm(pve, name="web01", state="restarted")
    assert vm(pve, name="web01", node="pve2", check=True)["node"] == "pve2"


def test_a_local_iso_is_ejected_before_the_vm_migrates(pve, tmp_path):
    (tmp_path / "nodes/pve1/template/iso/tools.iso").write_bytes(bytes(2048))
    vm(pve, **WEB, node="pve1", disks=[{"slot": "ide0", "iso": "local:iso/tools.iso"}])
    moved = vm(pve, name="web01", node="pve2", disks=[{"slot": "ide0", "iso": "none"}])
    assert moved["steps"] == ["set ide0", "migrate from pve1 to pve2"]
