"""The bus of the cloud-init drive, and its format."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.session import Invocation
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.build import Build
from ansible_collections.drawbridge.proxmox.plugins.module_utils._template.declaration import parse_template
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM
from support.cuts import each_cut
from support.mirror import mirror
from support.modules import both_versions, call, config_of, in_this_process, vm, vm_failure

TEMPLATE = "/nodes/pve1/qemu/9000/config"
CLONE = {"name": "a", "clone": "debian-13", "node": "pve1"}
LOGIN = {"cloud_init": {"user": "ops"}}
UEFI = {"firmware": "ovmf", **LOGIN}
FRESH = {"name": "a", "node": "pve1", "storage": "local-lvm", "disks": [{"slot": "scsi0", "size": "1G"}]}
ON_VIRTIO = {"disks": [{"slot": "virtio0", "size": "1G"}]}


def seeds(config):
    return [slot for slot, value in config.items() if "-cloudinit" in str(value) or "iso/drawbridge" in str(value)]


def made(pve, **options):
    config = config_of(pve, vm(pve, **options))
    assert not vm(pve, **options)["changed"]
    return config


@pytest.mark.parametrize(
    ("options", "slot"),
    [
        ({**FRESH, **LOGIN}, "ide2"),
        ({**FRESH, **UEFI}, "scsi30"),
        ({**FRESH, **LOGIN, "config": {"machine": "pc-q35-9.0"}}, "scsi30"),
        ({**FRESH, **LOGIN, "ostype": "win11"}, "ide2"),
        ({**FRESH, **UEFI, "disks": [{"slot": "scsi30", "size": "1G"}]}, "scsi29"),
        ({**FRESH, **UEFI, "config": {"sata1": "local-lvm:cloudinit"}}, "sata1"),
        ({**FRESH, **UEFI, "boot_order": ["scsi0", "ide2"]}, "scsi30"),
        ({**FRESH, **UEFI, "scsi_controller": "lsi"}, "scsi30"),
        ({**FRESH, **UEFI, **ON_VIRTIO, "scsi_controller": "lsi"}, "ide2"),
        ({**CLONE, **LOGIN}, "ide2"),
        ({**CLONE, **UEFI}, "scsi30"),
        ({**CLONE, **UEFI, "node": "pve2", "storage": "local-lvm"}, "scsi30"),
        ({**CLONE, "machine": "q35"}, "scsi30"),
        ({**CLONE, "machine": "pc-q35-4.0"}, "scsi13"),
        ({**CLONE, **UEFI, "boot_order": ["scsi0", "ide2"]}, "scsi30"),
        ({**CLONE, **UEFI, "config": {"ide2": "shared:cloudinit"}}, "ide2"),
        ({**CLONE, **UEFI, "cloud_init": {"delivery": "iso"}}, "scsi30"),
        ({**CLONE, **LOGIN, "unset": ["ide2"]}, "ide0"),
    ],
)
def test_the_slot_of_a_new_vms_drive(pve, options, slot):
    assert seeds(made(pve, **options)) == [slot]


@both_versions
@pytest.mark.parametrize("protection", [0, 1])
def test_a_clone_boots_as_its_template_does(pve, protection):
    pve.cluster.call("PUT", TEMPLATE, bios="ovmf", protection=protection, boot="order=scsi0;ide2;net0")
    config = made(pve, **CLONE, **LOGIN, state="started")
    assert seeds(config) == ["scsi30"]
    assert config["boot"] == ("order=scsi0;ide2;net0" if protection else "order=scsi0;net0")


def test_the_default_controller_gives_way_only_where_nothing_is_on_it(pve):
    for name, disks, controller in [("t1", ON_VIRTIO["disks"], "virtio-scsi-single"), ("t2", FRESH["disks"], None)]:
        vm(pve, **{**FRESH, "name": name, "disks": disks}, **LOGIN, unset=["scsihw"], state="template")
        config = made(pve, name=f"of-{name}", clone=name, **UEFI)
        assert (seeds(config), config.get("scsihw")) == (["scsi30"], controller)


def test_a_template_that_is_built_for_uefi_has_it_on_scsi(pve):
    with mirror() as port:
        template = parse_template("noble", {"url": f"http://127.0.0.1:{port}/noble.img", "vm": {"firmware": "ovmf"}})
        built = Build(template, resolve_settings({}, {}, pve.env), Invocation(False, False, pytest.fail)).run()
    config = config_of(pve, built)
    assert (seeds(config), config["boot"]) == (["scsi30"], "order=scsi0")


def test_an_existing_vm_keeps_its_drive(pve):
    vm(pve, **CLONE, **LOGIN, owner="lab")
    assert seeds(made(pve, **CLONE, **UEFI, owner="lab")) == ["ide2"]


def test_a_later_disk_is_refused_the_drives_slot(pve):
    vm(pve, **CLONE, **UEFI)
    refused = vm_failure(pve, **CLONE, disks=[{"slot": "scsi30", "size": "1G"}])
    assert (refused["code"], refused["cause"]) == ("disk_slot_occupied", "scsi30 of a holds the cloud-init drive.")


@in_this_process
def test_the_next_run_finishes_the_move(pve):
    options = {**CLONE, "firmware": "ovmf", "owner": "lab"}
    for requests in each_cut(lambda: vm(pve, name="a", state="absent"), lambda: call(VM, pve.env, **options)):
        assert seeds(config_of(pve, vm(pve, **options))) == ["scsi30"], requests


def test_custom_data_is_not_put_on_a_config_drive(lab):
    lab.cluster.call("PUT", TEMPLATE, citype="configdrive2")
    assert config_of(lab, vm(lab, **CLONE, **LOGIN))["citype"] == "configdrive2"
    custom = {**CLONE, "name": "b", "cloud_init": {"user": "ops", "user_data": {"runcmd": ["true"]}}}
    assert "citype" in vm_failure(lab, **custom, config={"citype": "configdrive2"})["cause"]
    assert made(lab, **custom, state="started", wait_for_cloud_init=True)["citype"] == "nocloud"
