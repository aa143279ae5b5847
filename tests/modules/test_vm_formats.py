"""A new disk can be snapshotted wherever its storage allows that."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._snapshot.module import SNAPSHOT
from support.modules import both_versions, call, config_of, vm

DISK = {"slot": "scsi1", "size": 1}


def formats(pve, made):
    config = config_of(pve, made)
    files = {key: str(config[key]).partition(",")[0] for key in config if key.startswith(("scsi", "efi", "tpm"))}
    return {slot: file.rpartition(".")[2] if "." in file else "block" for slot, file in files.items() if ":" in file}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"storage": "shared", "disks": [DISK], "firmware": "ovmf"}, {"scsi1": "qcow2", "efidisk0": "qcow2"}),
        ({"storage": "local-lvm", "disks": [DISK]}, {"scsi1": "block"}),
        ({"clone": "debian-13", "disks": [DISK]}, {"scsi0": "qcow2", "scsi1": "qcow2"}),
        ({"clone": "on-lvm", "storage": "shared"}, {"scsi0": "qcow2"}),
        ({"clone": "on-lvm", "disks": [{"slot": "scsi0", "storage": "shared"}]}, {"scsi0": "qcow2"}),
    ],
)
def test_a_new_vm(pve, options, expected):
    vm(pve, name="on-lvm", clone="debian-13", storage="local-lvm", node="pve1", state="template")
    made = vm(pve, name="a", node="pve1", **options)
    assert formats(pve, made) == expected and not vm(pve, name="a", **options)["changed"]
    assert call(SNAPSHOT, pve.env, name="a", snapshot="first")["changed"]


def test_a_declared_format_and_an_existing_disk_stay(pve):
    made = vm(pve, name="a", storage="shared", disks=[{**DISK, "format": "raw"}])
    vm(pve, name="a", disks=[DISK, {**DISK, "slot": "scsi2"}])
    assert formats(pve, made) == {"scsi1": "raw", "scsi2": "qcow2"}
    assert formats(pve, vm(pve, name="b", clone="a", disks=[{**DISK, "format": "raw"}])) == formats(pve, made)


def test_a_clones_firmware_disks_that_move_on(pve):
    vm(pve, name="uefi", ostype="win11", storage="local-lvm", node="pve1", state="template", disks=[DISK])
    moved = {"storage": "shared"}
    made = vm(pve, name="a", clone="uefi", node="pve1", disks=[{**DISK, **moved}], efi_disk=moved, tpm=moved)
    assert set(formats(pve, made).values()) == {"qcow2"}


@both_versions
def test_a_tpm_is_qcow2_where_proxmox_can_do_that(pve):
    made = vm(pve, name="a", ostype="win11", storage="shared")
    assert formats(pve, made)["tpmstate0"] == {8: "raw", 9: "qcow2"}[pve.cluster.version]
