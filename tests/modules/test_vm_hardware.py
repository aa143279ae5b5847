"""Converging settings, disks and NICs."""

import pytest

from support.keys import public_key
from support.modules import both_versions, config_of, guests, vm, vm_failure, writes

WEB = {"name": "web01", "clone": "debian-13"}


@both_versions
def test_the_same_task_with_keys_addresses_and_a_password_writes_nothing_the_second_time(pve):
    task = {
        **WEB,
        "state": "started",
        "agent": False,
        "nics": [{"slot": "net0", "ip": "127.20.0.21/16", "gateway": "127.20.0.1", "ip6": "auto"}],
        "cloud_init": {"user": "ops", "password": "pa$$ wörd'", "ssh_keys": [public_key("a+b/c d"), public_key("e")]},
    }
    first = vm(pve, **task)
    mark = len(pve.requests())
    second = vm(pve, **task)
    assert (first["changed"], second["changed"], writes(pve, mark)) == (True, False, [])
    assert second["addresses"] == ["127.20.0.21"]
    assert "wörd" not in str(first)
    assert vm(pve, name="web01", cloud_init={"password": "another"})["steps"] == ["set cipassword"]


def test_an_unchanged_vm_costs_three_requests(pve):
    vm(pve, **WEB, memory="2G", owner="team")
    pve.cluster.refresh_stats()
    mark = len(pve.requests())
    vm(pve, **WEB, memory=2048, owner="team")
    assert len(pve.requests()[mark:]) == 3


def test_memory_and_cpu_of_a_clone_apply_before_its_first_boot(pve):
    result = vm(pve, **WEB, state="started", memory="4 GiB", cpu={"cores": 4, "type": "host"})
    running = config_of(pve, result, current=1)
    assert (running["memory"], running["cores"], running["cpu"], result["pending"]) == ("4096", 4, "host", [])


@both_versions
def test_a_vm_from_nothing_gets_modern_defaults_and_an_existing_one_none(pve):
    disks = [{"slot": "scsi0", "size": 64}]
    windows = config_of(pve, vm(pve, name="win", ostype="win11", storage="local-lvm", disks=disks))
    assert (windows["bios"], windows["scsihw"], windows["cpu"]) == ("ovmf", "virtio-scsi-single", "x86-64-v2-AES")
    assert "version=v2.0" in windows["tpmstate0"] and "efitype=4m" in windows["efidisk0"]
    assert windows["machine"].startswith("pc-q35-") and "scsi0" in windows["boot"]
    assert not vm(pve, name="win", machine="q35", tpm={}, efi_disk={}, disks=disks)["changed"]
    pve.cluster.call("POST", "/nodes/pve1/qemu", vmid=700, name="old")
    assert not vm(pve, name="old")["changed"]


def test_ostype_is_written_before_a_windows_password(pve):
    made = vm(pve, **WEB)
    assert vm(pve, name="web01", ostype="win11", cloud_init={"password": "S3cret!"})["steps"][0] == "set ostype"
    dump = pve.cluster.call("GET", f"/nodes/{made['node']}/qemu/100/cloudinit/dump", type="user")
    assert "password: S3cret!\n" in dump


def test_a_user_for_cloudbase_init_warns_that_it_is_ignored(pve):
    result = vm(pve, name="app01", clone="windows-2025", cloud_init={"user": "ops"})
    assert "ignores cloud_init.user" in result["warnings"][0]


def test_a_nic_keeps_its_mac_and_the_fields_that_are_left_out(pve):
    before = config_of(pve, vm(pve, **WEB, nics=[{"slot": "net0", "vlan": 5, "mtu": 9000}]))["net0"]
    after = config_of(pve, vm(pve, name="web01", nics=[{"slot": "net0", "bridge": "vmbr1", "vlan": 0}]))["net0"]
    assert after == before.replace("vmbr0", "vmbr1").replace(",tag=5", "")
    assert "mtu" not in config_of(pve, vm(pve, name="web01", unset=["net0.mtu"]))["net0"]


@both_versions
def test_raw_config_compares_by_meaning_and_keeps_volumes_and_macs(pve):
    raw = {"scsi1": "local-lvm:8,ssd=on", "net0": "bridge=vmbr1,model=virtio", "agent": "true", "cpulimit": 2.0}
    mac = config_of(pve, vm(pve, **WEB))["net0"].split(",")[0]
    first = config_of(pve, vm(pve, name="web01", config=raw))
    assert first["net0"] == f"{mac},bridge=vmbr1"
    assert not vm(pve, name="web01", config={**raw, "cpulimit": 2})["changed"]
    second = config_of(pve, vm(pve, name="web01", config={"scsi1": "local-lvm:8,cache=none"}))
    assert second["scsi1"] == "local-lvm:vm-100-disk-0,cache=none,size=8G"


def test_a_smaller_size_is_refused_before_any_write_with_both_sizes(pve):
    result = vm_failure(pve, **WEB, disks=[{"slot": "scsi0", "size": "2G"}])
    assert result["code"] == "disk_would_shrink"
    assert "4G" in result["cause"] and "2G" in result["cause"]
    assert writes(pve) == []


@both_versions
def test_a_disk_moves_grows_and_changes_options(pve):
    vm(pve, **WEB)
    disk = {"slot": "scsi0", "storage": "local-lvm", "size": "10.5G", "discard": True}
    config = config_of(pve, vm(pve, name="web01", disks=[disk]))
    assert config["scsi0"] == "local-lvm:vm-100-disk-0,discard=on,size=10752M"
    assert "unused0" not in config


def test_data_is_destroyed_only_on_explicit_request(pve):
    vm(pve, **WEB, disks=[{"slot": "scsi1", "size": 1, "storage": "local-lvm"}])
    assert vm_failure(pve, name="web01", disks=[{"slot": "scsi1", "iso": "none"}])["code"] == "disk_slot_occupied"
    detached = vm(pve, name="web01", disks=[{"slot": "scsi1", "state": "detached"}])
    assert config_of(pve, detached)["unused0"] == "local-lvm:vm-100-disk-0"
    assert vm_failure(pve, name="web01", unset=["unused0"])["code"] == "invalid_option"
    destroy = {"slot": "unused0", "state": "destroyed"}
    assert vm_failure(pve, name="web01", disks=[destroy])["code"] == "invalid_option"
    assert not vm(pve, name="web01", disks=[{**destroy, "volume": "local-lvm:vm-100-disk-7"}])["changed"]
    back = [{"slot": "scsi2", "volume": "local-lvm:vm-100-disk-0"}]
    assert config_of(pve, vm(pve, name="web01", disks=back))["scsi2"] == "local-lvm:vm-100-disk-0,size=1G"
    vm(pve, name="web01", disks=[{"slot": "scsi2", "state": "detached"}])
    vm(pve, name="web01", disks=[{**destroy, "volume": "local-lvm:vm-100-disk-0"}])
    assert pve.cluster.call("GET", f"/nodes/{detached['node']}/storage/local-lvm/content") == []


def test_an_iso_is_attached_and_ejected(pve, tmp_path):
    (tmp_path / "shared/template/iso").mkdir(parents=True, exist_ok=True)
    (tmp_path / "shared/template/iso/tools.iso").write_bytes(bytes(2048))
    inserted = [{"slot": "ide0", "iso": "shared:iso/tools.iso"}]
    assert config_of(pve, vm(pve, **WEB, disks=inserted))["ide0"].startswith("shared:iso/tools.iso,media=cdrom")
    assert not vm(pve, **WEB, disks=inserted)["changed"]
    assert config_of(pve, vm(pve, **WEB, disks=[{"slot": "ide0", "iso": "none"}]))["ide0"] == "none,media=cdrom"


def test_a_token_is_refused_early_when_it_imports_from_a_path(pve):
    result = vm_failure(pve, name="new", storage="local-lvm", disks=[{"slot": "scsi0", "import_from": "/tmp/a.qcow2"}])
    assert result["code"] == "import_source_refused"
    assert "import/" in result["fix"]
    assert writes(pve) == []


def test_growing_a_freshly_imported_disk_is_retried_with_an_absolute_size(pve, tmp_path):
    (tmp_path / "shared/import").mkdir(exist_ok=True)
    (tmp_path / "shared/import/disk.raw").write_bytes(bytes(8 * 1024**2))
    pve.cluster.fail_task("resize", "command '/usr/bin/qemu-img resize' failed: got timeout")
    disk = {"slot": "scsi0", "import_from": "shared:import/disk.raw", "size": "20G"}
    assert config_of(pve, vm(pve, name="new", storage="local-lvm", disks=[disk]))["scsi0"].endswith("size=20G")
    assert sum(request.endswith("/resize") for request in writes(pve)) == 2


def test_a_protected_vm_is_refused_before_it_is_stopped(pve):
    vm(pve, **WEB, protection=True, state="started")
    assert vm_failure(pve, name="web01", state="absent")["code"] == "vm_protected"
    assert guests(pve)[0]["status"] == "running"


@pytest.mark.parametrize(
    ("options", "code", "hint"),
    [
        ({"memroy": "2G"}, "invalid_option", "memory?"),
        ({"cloud_init": {"usr": "x"}}, "invalid_option", "cloud_init.user?"),
        ({"name": "web_01"}, "invalid_option", "web-01"),
        ({"memory": 4}, "invalid_option", "4G"),
        ({"memory": "lots"}, "invalid_option", "4G"),
        ({"memory": "2G", "config": {"memory": 1024}}, "invalid_option", "Keep one"),
        ({"tags": ["a/b"]}, "invalid_option", "letters"),
        ({"node": "pve9"}, "node_not_found", "pve3"),
        ({"storage": "nas"}, "storage_not_found", "local-lvm"),
        ({"nics": [{"slot": "net0", "bridge": "vmbr7"}]}, "bridge_not_found", "vmbr1"),
        ({"nics": [{"slot": "net0", "bridge": "vmbr0,tag=7"}]}, "invalid_option", "commas"),
        ({"nics": [{"slot": "net0", "ip": "127.20.0.5"}]}, "invalid_option", "/24"),
        ({"nics": [{"slot": "net0", "gateway": "127.20.0.1"}]}, "invalid_option", "address"),
        ({"nics": [{"slot": "eth0"}]}, "invalid_option", "net0 to net31"),
        ({"disks": [{"slot": "scsi1"}]}, "invalid_option", "size"),
        ({"disks": [{"slot": "scsi1", "size": 1, "storage": "local"}]}, "storage_content_disabled", "pvesm set"),
        ({"disks": [{"slot": "ide0", "iso": "shared:iso/no.iso"}]}, "volume_not_found", "name"),
        ({"cloud_init": {"ssh_keys": ["~/.ssh/id_ed25519.pub"]}}, "invalid_option", "lookup"),
        ({"cloud_init": {"user_data": "#cloud-config\na: [\n"}}, "user_data_invalid", "Correct"),
        ({"config": {"cdrom": "none"}}, "invalid_option", "iso"),
        ({"api_token_secret": "\u201csecret\u201d"}, "invalid_option", "Paste"),
        ({"config": {"delete": "scsi0"}}, "invalid_option", "unset"),
    ],
)
def test_bad_input_is_refused_before_any_write(pve, options, code, hint):
    result = vm_failure(pve, **{**WEB, **options})
    assert result["code"] == code
    assert hint in result["fix"]
    assert writes(pve) == []


@pytest.mark.parametrize("wrong", [{"cpu": 4}, {"cloud_init": True}, {"disks": [20]}, {"nics": [None]}, {"cpu": "4"}])
def test_a_plain_value_in_place_of_a_mapping_is_refused(pve, wrong):
    result = vm_failure(pve, name="web01", **wrong)
    assert (result["code"], pve.requests()) == ("invalid_option", [])
    assert next(iter(wrong)) in result["cause"]
