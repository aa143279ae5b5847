"""HA's configuration and its manager, and what a migration refuses."""

from typing import Any

import pytest

from lab.pve import ApiError, Cluster
from lab.pve.client import Client
from support.waiting import until

HA = "/cluster/ha"
APART = {"rule": "apart", "type": "resource-affinity", "affinity": "negative"}
LIVE = {"online": 1, "with-local-disks": 1}


@pytest.fixture(autouse=True)
def prompt_manager(cluster: Cluster) -> None:
    cluster.set_timing(ha=0.02)


def resource(cluster: Cluster, vmid: int, node: str, **params: Any) -> None:
    cluster.call("POST", "/nodes/pve1/qemu/9000/clone", newid=vmid, target=node)
    cluster.call("POST", f"{HA}/resources", sid=f"vm:{vmid}", **params)
    until(lambda: cluster.state.vms[vmid].ha_state in ("started", "stopped") and not cluster.state.ha_at_work)


def reason(cluster: Cluster, vm: str, **params: Any) -> str:
    with pytest.raises(ApiError) as refused:
        cluster.call("POST", f"{vm}/migrate", target="pve2", **params)
    if refused.value.message != "migration aborted":
        return refused.value.message
    return " ".join(list(cluster.state.tasks.values())[-1].log)


def test_a_resource_is_started_unless_it_is_told_otherwise(cluster: Cluster) -> None:
    resource(cluster, 100, "pve1")
    resource(cluster, 101, "pve1", state="stopped")
    assert [cluster.state.vms[vmid].running for vmid in (100, 101)] == [True, False]
    cluster.call("POST", "/nodes/pve1/qemu/100/status/stop")
    until(lambda: not cluster.state.vms[100].running)
    assert cluster.call("GET", f"{HA}/resources/vm:100")["state"] == "stopped"


def test_writing_takes_the_console_privilege(cluster: Cluster, vm: str) -> None:
    token, _secret = cluster.add_token(["Sys.Audit"])
    assert cluster.handle(token, "GET", f"{HA}/resources", {}) == []
    with pytest.raises(ApiError, match=r"\(/, Sys.Console\)"):
        cluster.handle(token, "POST", f"{HA}/resources", {"sid": "vm:100"})


@pytest.mark.parametrize("version", [8, 9])
def test_a_resource_fails_back_to_its_preferred_node(cluster: Cluster, version: int) -> None:
    if version == 8:
        cluster.call("POST", f"{HA}/groups", group="home", nodes="pve1")
    resource(cluster, 100, "pve1", **({"group": "home"} if version == 8 else {}))
    if version == 9:
        cluster.call("POST", f"{HA}/rules", rule="home", type="node-affinity", resources="vm:100", nodes="pve1")
    cluster.call("POST", "/nodes/pve1/qemu/100/migrate", target="pve2", online=1)
    until(lambda: [task.result for task in list(cluster.state.tasks.values()) if task.type == "qmigrate"] == ["OK"] * 2)
    assert cluster.state.vms[100].node == "pve1"
    with pytest.raises(ApiError, match="not implemented" if version == 8 else "migrated to rules"):
        cluster.call("GET", f"{HA}/{'rules' if version == 8 else 'groups'}")


def test_a_negative_rule_needs_two_resources_blocks_their_nodes_and_outlives_one(cluster: Cluster) -> None:
    resource(cluster, 100, "pve1", state="stopped")
    for resources, complaint in (("vm:100", "less than two"), ("vm:100,vm:101", "unmanaged resource")):
        with pytest.raises(ApiError, match=complaint):
            cluster.call("POST", f"{HA}/rules", **APART, resources=resources)
    resource(cluster, 101, "pve2", state="stopped")
    cluster.call("POST", f"{HA}/rules", **APART, resources="vm:100,vm:101")
    assert cluster.call("GET", "/nodes/pve1/qemu/100/migrate")["allowed_nodes"] == ["pve3"]
    assert "exit code 2" in reason(cluster, "/nodes/pve1/qemu/100")
    cluster.call("DELETE", "/nodes/pve2/qemu/101", purge=1)
    (rule,) = cluster.call("GET", f"{HA}/rules")
    assert (rule["resources"], list(rule["errors"])) == ("vm:100", ["resources"])


def test_maintenance_and_a_failure_move_what_is_started(cluster: Cluster) -> None:
    resource(cluster, 100, "pve2")
    cluster.set_maintenance("pve2")
    until(lambda: cluster.state.vms[100].node == "pve1" and not cluster.state.ha_at_work)
    cluster.fail_node("pve1")
    until(lambda: cluster.state.vms[100].running)
    assert cluster.state.vms[100].node == "pve3"


@pytest.mark.parametrize(
    ("config", "running", "complaint"),
    [
        ({"usb0": "host=1234:5678"}, False, "uses local devices: usb0"),
        ({"usb0": "mapping=only-here"}, False, "missing mapped devices usb0"),
        ({"hostpci0": "mapping=gpu"}, True, "following mapped devices: hostpci0:gpu"),
        ({"ide0": "cdrom,media=cdrom"}, False, "local cdrom drive"),
        ({"net0": "virtio,bridge=vmbr1"}, True, "bridge 'vmbr1' does not exist"),
    ],
)
def test_devices_that_keep_a_vm(cluster: Cluster, vm: str, config: Any, running: bool, complaint: str) -> None:
    cluster.state.mapped_on["only-here"], cluster.state.bridges["pve2"] = ("pve1",), ("vmbr0",)
    cluster.call("PUT", f"{vm}/config", **config)
    if running:
        cluster.call("POST", f"{vm}/status/start")
    assert complaint in reason(cluster, vm, **LIVE)


def test_a_local_snapshot_moves_only_on_zfs_and_live_only_with_replication(cluster: Cluster, vm: str) -> None:
    cluster.call("PUT", f"{vm}/config", scsi1="local-lvm:1")
    cluster.call("POST", f"{vm}/snapshot", snapname="before")
    assert "non-migratable snapshot" in reason(cluster, vm)
    cluster.state.storages.redefine("local-lvm", type="zfspool")
    cluster.call("POST", f"{vm}/status/start")
    assert "non-replicated snapshot" in reason(cluster, vm, **LIVE)
    cluster.replicate(100, "pve3")
    assert "not a replication target" in reason(cluster, vm, **LIVE)
    cluster.call("POST", f"{vm}/migrate", target="pve3", **LIVE)
    assert cluster.call("GET", "/nodes/pve3/replication")[0]["target"] == "pve1"


def test_a_linked_clone_on_zfs_stays(cluster: Cluster) -> None:
    cluster.add_storage("local-zfs", "zfspool")
    cluster.call("POST", "/nodes/pve1/qemu", vmid=100, scsi0="local-zfs:1")
    cluster.call("POST", "/nodes/pve1/qemu/100/template")
    cluster.call("POST", "/nodes/pve1/qemu/100/clone", newid=101)
    assert "it's a clone of 'base-100-disk-0'" in reason(cluster, "/nodes/pve1/qemu/101")


def test_only_a_running_disk_goes_from_lvm_to_zfs(cluster: Cluster, client: Client, vm: str) -> None:
    cluster.state.storages.redefine("local-lvm", nodes=("pve1",))
    cluster.add_storage("local-zfs", "zfspool", ["pve2"])
    cluster.call("PUT", f"{vm}/config", scsi1="local-lvm:1")
    assert "'local-lvm' is not available on node 'pve2'" in reason(cluster, vm)
    assert "from storage type 'lvmthin' to 'zfspool'" in reason(cluster, vm, targetstorage="local-zfs")
    cluster.call("POST", f"{vm}/status/start")
    assert client.run("POST", f"{vm}/migrate", target="pve2", targetstorage="local-lvm:local-zfs", **LIVE) == "OK"
    assert cluster.state.vms[100].drives()["scsi1"].storage == "local-zfs"
