"""Values that Proxmox stores in another form than they are sent in: tags, passwords, generated ids, disk formats."""

import re

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.password import hashed
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm_info.module import VM_INFO
from support.modules import both_versions, call, config_of, guests, vm, vm_failure, writes

WEB = {"name": "web01", "clone": "debian-13", "node": "pve1"}
WINDOWS = {"name": "app01", "clone": "windows-2025", "node": "pve1"}
BCRYPT = "$10$N9qo8uLOickgx2ZMRZoMyeIjZAgcfl7p92ldGxad68LJZdL17lhWy"
WITHHELD = {"password": "Adm1n-pass", "store_password": "unless_agent"}


def settled(pve, **options):
    result = vm(pve, **options)
    mark = len(pve.requests())
    assert (vm(pve, **options)["steps"], writes(pve, mark)) == ([], [])
    return result


def put(pve, result, **config):
    pve.cluster.call("PUT", f"/nodes/{result['node']}/qemu/{result['vmid']}/config", **config)


def password_of(pve, result):
    dump = pve.cluster.call("GET", f"/nodes/{result['node']}/qemu/{result['vmid']}/cloudinit/dump", type="user")
    return next(iter(re.findall(r"^password: (.*)$", dump, re.MULTILINE)), None)


def tagged(pve, tag):
    return [each["tags"] for each in call(VM_INFO, pve.env, tags=[tag])["vms"]]


@both_versions
def test_tags_keep_their_case_only_where_the_cluster_does(pve):
    made = settled(pve, **WEB, tags=["Prod", "db"])
    assert (config_of(pve, made)["tags"], tagged(pve, "PROD")) == ("db;prod", [["db", "prod"]])

    pve.cluster.call("PUT", "/cluster/options", **{"tag-style": "case-sensitive=1"})
    assert settled(pve, **WEB, tags=["Prod", "db"])["steps"] == ["set tags"]
    assert (config_of(pve, made)["tags"], tagged(pve, "Prod"), tagged(pve, "prod")) == ("Prod;db", [["Prod", "db"]], [])
    settled(pve, **WEB, config={"tags": "prod,db"})
    assert config_of(pve, made)["tags"] == "db;prod"


def test_a_generation_id_is_generated_once(pve):
    task = {"config": {"vmgenid": 1}, "api_user": "root@pam", "api_password": pve.root_password}
    for options in (WEB, {"name": "blank"}):
        made = settled(pve, **options, **task)
        assert len(config_of(pve, made)["vmgenid"]) == 36
    put(pve, made, vmgenid="0")
    assert settled(pve, name="blank", **task)["steps"] == ["set vmgenid"]


@pytest.mark.parametrize(
    ("config", "advice"), [({"smp": 2}, "cpu.sockets"), ({"scsi1": "shared:1,bps_rd=1000000"}, "mbps_rd")]
)
def test_a_raw_value_that_proxmox_would_store_as_another_is_refused(pve, config, advice):
    assert advice in vm_failure(pve, **WEB, config=config)["fix"]
    assert writes(pve) == []


def test_a_hash_is_never_hashed_again(pve):
    for given, stored in (("$2b", "$2y"), ("$2a", "$2a")):
        assert password_of(pve, settled(pve, **WEB, cloud_init={"password": given + BCRYPT})) == stored + BCRYPT
    for unknown in ("$y$j9T$salt$hash", "$gy$j9T$salt$hash", "$7$CU..../....salt$hash", "$argon2id$v=19$m=8$salt$hash"):
        assert "kind of hash" in vm_failure(pve, **WEB, cloud_init={"password": unknown})["cause"]


def test_each_vm_has_its_own_salt_and_a_stored_hash_that_is_right_stays(pve):
    task, hashes = {"cloud_init": {"password": "pa55word"}}, set()
    for _build in range(2):
        vm(pve, **WEB, state="absent")
        hashes.add(password_of(pve, made := settled(pve, **WEB, **task)))
    hashes.add(password_of(pve, settled(pve, name="copy", clone="web01", **task)))
    assert len({each.split("$")[2] for each in hashes}) == 3

    put(pve, made, cipassword=hashed("pa55word", seed="web01"))
    assert not vm(pve, **WEB, **task)["changed"]


def test_a_windows_password_is_kept_from_proxmox_only_where_an_agent_can_set_it(pve):
    assert "cipassword" not in config_of(pve, settled(pve, **WINDOWS, cloud_init=WITHHELD))
    assert password_of(pve, settled(pve, **WINDOWS, agent=False, cloud_init=WITHHELD)) == "Adm1n-pass"
    copy = settled(pve, name="copy", clone="app01", agent=True, cloud_init=WITHHELD)
    assert "cipassword" not in config_of(pve, copy)
    assert password_of(pve, settled(pve, **WEB, cloud_init=WITHHELD)).startswith("$6$")
    assert vm_failure(pve, **WEB, cloud_init=WITHHELD, unset=["cipassword"])["code"] == "invalid_option"


def test_a_windows_password_that_proxmox_already_holds_stays_until_it_changes_or_is_unset(pve):
    for leaves in ({"cloud_init": {**WITHHELD, "password": "An0ther"}}, {"unset": ["cipassword"]}):
        made = vm(pve, **WINDOWS, cloud_init={"password": WITHHELD["password"]})
        kept = vm(pve, **WINDOWS, cloud_init=WITHHELD)
        assert not kept["changed"] and "list cipassword in unset" in kept["warnings"][0]
        settled(pve, **WINDOWS, **{"cloud_init": WITHHELD, **leaves})
        assert "cipassword" not in config_of(pve, made)


def test_a_new_guest_is_not_named_after_the_first_number_of_an_address(pve):
    task = {**WEB, "name": "127.20.0.30"}
    assert "would name the guest 127" in vm_failure(pve, **task)["cause"]
    assert guests(pve) == []
    put(pve, vm(pve, **WEB), name="127.20.0.30")
    assert not vm(pve, **task)["changed"]


@both_versions
def test_a_disk_gets_its_format_whether_it_is_new_cloned_or_old(pve):
    disks = [{"slot": "scsi1", "storage": "shared", "size": "1G"}, {"slot": "scsi2", "storage": "shared", "size": "1G"}]
    disks[0]["format"], disks[1]["format"] = "qcow2", "raw"
    made = settled(pve, **WEB, disks=[{"slot": "scsi0", "format": "qcow2"}, *disks])
    assert not [step for step in made["steps"] if step.startswith("move")]

    converted = settled(pve, **WEB, disks=[{"slot": "scsi2", "format": "qcow2"}])
    assert [converted["diff"][side] for side in ("before", "after")] == [
        {"scsi2 format": "raw"},
        {"scsi2 format": "qcow2"},
    ]
    raw = settled(pve, **{**WEB, "name": "web02"}, disks=[{"slot": "scsi0", "format": "raw"}])
    assert ".raw," in config_of(pve, raw)["scsi0"]
    assert all(".qcow2," in config_of(pve, made)[slot] for slot in ("scsi0", "scsi1", "scsi2"))


@pytest.mark.parametrize("disk", [{"slot": "scsi0"}, {"slot": "scsi1", "size": "1G"}], ids=["moved", "new"])
def test_a_format_that_the_storage_lacks_is_refused_before_any_change(pve, disk):
    refused = vm_failure(pve, **WEB, disks=[{**disk, "storage": "local-lvm", "format": "qcow2"}])
    assert ("only raw disks" in refused["cause"], writes(pve)) == (True, [])


def test_a_change_to_hotplug_restarts_the_vm_in_the_first_run(pve):
    vm(pve, **WEB, state="started")
    task = {**WEB, "config": {"hotplug": "disk,network,cpu"}}
    assert vm(pve, **task, check=True)["pending"] == ["hotplug"]
    assert settled(pve, **task, restart_if_pending=True)["steps"] == ["shut down", "set hotplug", "start"]


def test_hot_plugging_goes_by_the_setting_that_is_in_force(pve):
    vm(pve, **WEB, config={"hotplug": "disk"}, state="started")
    task = {**WEB, "config": {"hotplug": "disk,network"}, "nics": [{"slot": "net1", "bridge": "vmbr0"}]}
    assert [vm(pve, **task, check=check)["pending"] for check in (True, False)] == [["net1"], ["net1"]]


def test_a_change_that_pulls_a_nic_out_says_so_or_restarts_instead(pve):
    def edit(restart=False, **nic):
        return vm(pve, **WEB, nics=[{"slot": "net0", **nic}], restart_if_pending=restart)

    vm(pve, **WEB, state="started")
    live = edit(vlan=20, restart=True)
    assert (live["steps"], live["warnings"]) == (["set net0"], [])
    assert "pulls net0 out" in edit(mtu=1400)["warnings"][0]
    restarted = edit(mtu=1300, restart=True)
    assert (restarted["steps"], restarted["warnings"]) == (["shut down", "set net0", "start"], [])
