"""A migration is checked before the first write, and takes each disk to its storage in as few copies as can be."""

import threading

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM
from lab.pve.access import usual_privileges
from support.fleet import applied, planned
from support.ha import HA, at_rest, prefer, tasks
from support.modules import both_versions, call, config_of, in_this_process, vm, vm_failure, writes

pytestmark = in_this_process
WEB = {"name": "web01", "clone": "debian-13", "node": "pve1"}
LOCAL = WEB | {"storage": "local-lvm"}
AWAY = {"name": "web01", "node": "pve2", "timeout": 15}
PATH = "/nodes/pve1/qemu/100"


def storages(pve, result):
    config = config_of(pve, result, current=1)
    return {key: value.partition(":")[0] for key, value in config.items() if key[:-1] in ("scsi", "ide", "unused")}


def left_over(pve, result):
    """The volumes with the VM's id that its config does not name."""
    config, known = str(config_of(pve, result)), pve.cluster.state.storages
    volumes = {volid for node in ("pve1", "pve2") for name in known.all for volid in known.volumes(node, name)}
    return {volid for volid in volumes if f"vm-{result['vmid']}-" in volid and volid not in config}


def differing(pve, kind):
    pve.cluster.state.storages.redefine("local-lvm", nodes=("pve1",))
    pve.cluster.add_storage("fast", kind, ["pve2"])


def without_shared_disks(pve):
    pve.cluster.state.storages.redefine("shared", content=("iso", "snippets"))


def local_iso(pve, node="pve1"):
    pve.cluster.state.storages.file(node, "local:iso/tools.iso").write_bytes(b"iso")
    return {"slot": "ide0", "iso": "local:iso/tools.iso"}


def local_template(pve, storage, **options):
    vm(pve, **WEB | {"name": "base", "vmid": 900, "storage": storage, "state": "template"} | options)
    return {"name": "web01", "clone": "base"}


def refused(pve, **options):
    """The module, its check mode and the fleet's plan all say the same, and nothing is written."""
    mark = len(pve.requests())
    failure = vm_failure(pve, **options)
    assert call(VM, pve.env, check=True, **options)["cause"] == failure["cause"]
    assert [each["cause"] for each in planned(pve, [options])["problems"]] == [failure["cause"]]
    assert (failure["code"], writes(pve, mark)) == ("migration_blocked", [])
    return failure


def snapshot(pve, kind):
    pve.cluster.state.storages.redefine("local-lvm", type=kind)
    pve.cluster.call("POST", f"{PATH}/snapshot", snapname="before")


def setting(**config):
    return lambda pve: pve.cluster.call("PUT", f"{PATH}/config", **config)


def mapped_only_here(pve):
    pve.cluster.state.mapped_on["gpu"] = ("pve1",)
    setting(hostpci0="mapping=gpu")(pve)


OBSTACLES = {
    "a thin snapshot": ("stopped", lambda pve: snapshot(pve, "lvmthin"), "has snapshots, which cannot go"),
    "a ZFS snapshot, live": ("started", lambda pve: snapshot(pve, "zfspool"), "cannot move while the VM runs"),
    "an ISO": ("stopped", lambda pve: vm(pve, name="web01", disks=[local_iso(pve)]), "ide0 holds the local medium"),
    "a device": ("stopped", setting(usb0="host=1234:5678"), "usb0 is a device of its node"),
    "a mapping that is not there": ("stopped", mapped_only_here, "hostpci0 has nothing on pve2"),
    "a mapping, live": ("started", setting(hostpci0="mapping=gpu"), "hostpci0 cannot move while the VM runs"),
    "replication": ("started", lambda pve: pve.cluster.replicate(100, "pve3"), "replicated, but not to pve2"),
    "a bridge": ("stopped", lambda pve: pve.cluster.state.bridges.update(pve2=("vmbr1",)), "pve2 has no bridge vmbr0"),
    "maintenance": ("stopped", lambda pve: pve.cluster.set_maintenance("pve2"), "pve2 is in maintenance"),
    "a storage": ("stopped", lambda pve: differing(pve, "lvmthin"), "scsi0 is on local-lvm, which pve2 lacks"),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_an_obstacle_is_found_before_the_first_write(pve, obstacle):
    state, prepare, words = OBSTACLES[obstacle]
    vm(pve, **LOCAL)
    prepare(pve)
    vm(pve, name="web01", state=state)
    assert words in refused(pve, **AWAY, tags=["moved"])["cause"]
    assert not vm(pve, **LOCAL)["changed"]


@both_versions
def test_all_obstacles_are_named_at_once_and_a_restart_is_not_begun(pve):
    vm(pve, **LOCAL, disks=[local_iso(pve)], state="started")
    pve.cluster.state.bridges["pve2"] = ("vmbr1",)
    failure = refused(pve, **AWAY, state="restarted")
    assert "local medium" in failure["cause"] and "no bridge vmbr0" in failure["cause"]
    fixed = {"disks": [{"slot": "ide0", "iso": "none"}], "nics": [{"slot": "net0", "bridge": "vmbr1"}]}
    assert "no bridge vmbr0" in refused(pve, **AWAY, **fixed)["cause"]
    assert vm(pve, **AWAY, **fixed, state="restarted")["node"] == "pve2"


@pytest.mark.parametrize("obstacle", ["a ZFS snapshot, live", "a mapping, live", "replication"])
def test_what_cannot_move_live_moves_in_a_restart(pve, obstacle):
    vm(pve, **LOCAL)
    OBSTACLES[obstacle][1](pve)
    vm(pve, name="web01", state="started")
    assert vm(pve, **AWAY, state="restarted")["steps"] == ["shut down", "migrate from pve1 to pve2", "start"]


def test_a_device_that_goes_and_a_declared_iso_come_out_first(pve):
    vm(pve, **LOCAL, disks=[local_iso(pve)])
    setting(usb0="host=1234:5678")(pve)
    options = AWAY | {"unset": ["usb0"], "disks": [local_iso(pve)]}
    assert call(VM, pve.env | root(pve), **options)["code"] == "volume_not_found"
    local_iso(pve, "pve2")
    moved = call(VM, pve.env | root(pve), **options)
    assert moved["steps"] == ["set ide0; unset usb0", "migrate from pve1 to pve2", "set ide0"]


def root(pve):
    no_token = dict.fromkeys(("PROXMOX_TOKEN_ID", "PROXMOX_TOKEN_SECRET"), "")
    return no_token | {"PROXMOX_USER": "root@pam", "PROXMOX_PASSWORD": pve.root_password}


def test_an_iso_that_a_clone_inherits_is_refused_before_the_clone(pve):
    clone = local_template(pve, "local-lvm", disks=[local_iso(pve)]) | AWAY
    assert "{slot: ide0, iso: none}" in refused(pve, **clone)["fix"]
    assert vm(pve, **clone, disks=[{"slot": "ide0", "iso": "none"}])["node"] == "pve2"


@pytest.mark.parametrize("kind", ["zfspool", "dir"])
def test_a_linked_clone_is_made_full_once_its_storage_is_declared(pve, kind):
    pve.cluster.add_storage("tank", kind)
    clone = local_template(pve, "tank")
    assert "full_clone" in refused(pve, **clone | AWAY, full_clone=False)["fix"]
    vm(pve, **clone, node="pve1", state="started")
    assert "linked clones 100 rest on" in refused(pve, name="base", node="pve2")["cause"]
    assert "{slot: scsi0, storage: tank}" in refused(pve, **AWAY)["fix"]
    moved = vm(pve, **AWAY, disks=[{"slot": "scsi0", "storage": "tank"}])
    assert moved["steps"] == ["move scsi0 to shared", "migrate from pve1 to pve2", "move scsi0 to tank"]
    assert (storages(pve, moved), left_over(pve, moved)) == ({"scsi0": "tank", "ide2": "tank"}, set())


@both_versions
@pytest.mark.parametrize(
    ("kind", "state", "copies"),
    [("lvmthin", "stopped", 0), ("dir", "stopped", 0), ("zfspool", "started", 0), ("zfspool", "stopped", 4)],
)
def test_a_vm_moves_to_a_node_with_another_local_storage(pve, kind, state, copies):
    """Only a disk that is at rest needs the way over the shared storage to get from LVM to ZFS."""
    before = config_of(pve, vm(pve, **LOCAL, state=state))
    differing(pve, kind)
    disks = [{"slot": "scsi0", "storage": "fast", "size": 5}]
    options = AWAY | {"state": state, "disks": disks, "clone": "debian-13"}
    (entry,) = planned(pve, [options])["plan"]["vms"]
    assert {each["key"]: each["after"] for each in entry["changes"]}["scsi0"] == "fast:new,size=5G"
    moved = applied(pve, options, entry)
    assert (moved["steps"], tasks(pve, "qmmove")) == ([step["summary"] for step in entry["steps"]], copies)
    assert (storages(pve, moved), left_over(pve, moved)) == ({"scsi0": "fast", "ide2": "fast"}, set())
    assert (config_of(pve, moved)["boot"], moved["pending"], moved["status"] == "running") == (
        before["boot"],
        [],
        state == "started",
    )
    assert not vm(pve, **options)["changed"]


def test_a_running_vm_has_its_cloud_init_drive_while_it_moves(pve):
    vm(pve, **LOCAL, state="started")
    differing(pve, "zfspool")
    pve.cluster.fail_task("qmigrate", "no route")
    vm_failure(pve, **AWAY, storage="fast")
    assert storages(pve, {"node": "pve1", "vmid": 100}) == {"scsi0": "local-lvm", "ide2": "shared"}
    assert vm(pve, **AWAY, storage="fast")["steps"] == ["migrate from pve1 to pve2, local-lvm to fast"]


def test_without_a_shared_storage_lvm_goes_to_zfs_only_live_and_a_failure_gives_the_drive_back(pve):
    made = vm(pve, **LOCAL)
    differing(pve, "zfspool")
    without_shared_disks(pve)
    assert "move it live" in refused(pve, **AWAY, storage="fast")["fix"]
    vm(pve, name="web01", state="started")
    pve.cluster.fail_task("qmigrate", "no route")
    assert vm_failure(pve, **AWAY, storage="fast")["code"] == "task_failed"
    assert storages(pve, made) == {"scsi0": "local-lvm", "ide2": "local-lvm"}
    assert storages(pve, vm(pve, **AWAY, storage="fast")) == {"scsi0": "fast", "ide2": "fast"}


def test_a_disk_is_not_copied_only_to_be_moved_or_destroyed_and_an_unlisted_one_stays(pve):
    pve.cluster.add_storage("fast", "lvmthin")
    vm(pve, **LOCAL, disks=[{"slot": f"scsi{number}", "size": 1} for number in (1, 2, 3)])
    disks = [{"slot": "scsi0", "storage": "shared"}, {"slot": "scsi1", "state": "destroyed"}]
    moved = vm(pve, **AWAY, disks=[*disks, {"slot": "scsi2", "storage": "fast"}])
    assert moved["steps"] == [
        *("destroy scsi1 and its data", "move scsi0 to shared"),
        *("migrate from pve1 to pve2", "move scsi2 to fast"),
    ]
    assert storages(pve, moved)["scsi3"] == "local-lvm"


@pytest.mark.parametrize(
    ("home", "kind", "steps"),
    [
        ("local-lvm", "lvmthin", ["on pve1 (linked)", "migrate from pve1 to pve2, local-lvm to fast"]),
        ("shared", "zfspool", ["on pve2 (linked)", "move ide2 to fast", "move scsi0 to fast"]),
        ("tank", "zfspool", ["on pve1 (full)", "migrate from pve1 to pve2, tank to fast"]),
        ("tank", "lvmthin", ["on pve1 (full)", "migrate from pve1 to pve2", "move ide2 to fast", "move scsi0 to fast"]),
    ],
)
def test_a_new_clone_gets_a_storage_that_its_templates_node_lacks(pve, home, kind, steps):
    pve.cluster.add_storage("tank", "zfspool", ["pve1"])
    options = local_template(pve, home) | AWAY | {"storage": "fast", "state": "started"}
    options["disks"] = [{"slot": "scsi0", "size": 6}, {"slot": "scsi1", "size": 1}]
    differing(pve, kind)
    assert planned(pve, [options])["problems"] == []
    made = vm(pve, **options)
    assert [step.removeprefix("clone base (VM 900) to web01 ") for step in made["steps"][: len(steps)]] == steps
    assert (set(storages(pve, made).values()), left_over(pve, made)) == ({"fast"}, set())
    assert not vm(pve, **options)["changed"]


def test_the_check_waits_for_a_backup(pve):
    vm(pve, **WEB, state="started")
    pve.cluster.set_backup(100, True)
    ending = threading.Timer(0.3, pve.cluster.set_backup, (100, False))
    ending.start()
    assert vm(pve, **AWAY)["node"] == "pve2"
    ending.join()


@pytest.fixture
def managed(pve):
    pve.cluster.set_timing(ha=0.02)
    vm(pve, **WEB, state="started", ha=True)
    at_rest(pve)
    return pve


@both_versions
@pytest.mark.parametrize(
    ("nodes", "failback", "moves"), [("pve1", True, 0), ("pve1", False, 1), ("pve1,pve2", True, 1)]
)
def test_no_vm_is_moved_that_ha_would_move_back(managed, nodes, failback, moves):
    prefer(managed, "vm:100", nodes, failback=failback)
    if moves:
        vm(managed, **AWAY)
    else:
        assert "its rule or group home" in refused(managed, **AWAY)["cause"]
    at_rest(managed)
    assert tasks(managed, "qmigrate") == moves


@pytest.mark.parametrize(("affinity", "node", "words"), [("positive", "pve1", "along"), ("negative", "pve2", "apart")])
def test_no_partner_is_dragged_along_and_no_rival_is_joined(managed, affinity, node, words):
    vm(managed, **WEB | {"name": "web02", "node": node}, ha=True)
    rule = {"rule": "pair", "type": "resource-affinity", "affinity": affinity, "resources": "vm:100,vm:101"}
    managed.cluster.call("POST", f"{HA}/rules", **rule)
    cause = refused(managed, **AWAY)["cause"]
    assert words in cause and "vm:101" in cause


def test_a_resource_in_error_is_not_prepared_for_a_move(managed):
    managed.cluster.state.vms[100].ha_state = "error"
    assert "--state disabled" in refused(managed, **AWAY)["fix"]


def test_a_failback_that_the_token_cannot_foresee_fails_before_the_next_step(managed):
    prefer(managed, "vm:100", "pve1")
    managed.cluster.set_timing(ha=0.3)
    managed.cluster.grant(managed.env["PROXMOX_USER"], usual_privileges(9) - {"Sys.Audit"}, "/")
    failure = vm_failure(managed, **AWAY, tags=["moved"])
    assert (failure["code"], failure["steps"]) == ("ha_failed", [])


def test_ha_is_given_no_target_storage(pve):
    pve.cluster.set_timing(ha=0.02)
    pve.cluster.manage_with_ha(vm(pve, **LOCAL)["vmid"])
    differing(pve, "lvmthin")
    moved = vm(pve, **AWAY, storage="fast")
    assert (storages(pve, moved), left_over(pve, moved)) == ({"scsi0": "fast", "ide2": "fast"}, set())
