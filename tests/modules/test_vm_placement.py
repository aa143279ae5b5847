"""Where a new VM goes, and what it can be made from there."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.module import PREFLIGHT
from support.mirror import QCOW2
from support.modules import call, config_of, vm, vm_failure, writes

NAMES = [f"web{number}" for number in range(12)]


def nodes_of(pve, **options):
    return {vm(pve, check=True, name=name, **options)["node"] for name in NAMES}


def problems(pve, **options):
    return [each["code"] for each in call(PREFLIGHT, pve.env, vms=[options])["problems"]]


@pytest.mark.parametrize(
    ("storage", "options"),
    [
        ("local-lvm", {"storage": "local-lvm"}),
        ("local-lvm", {"clone": "debian-13", "disks": [{"slot": "scsi1", "size": 1, "storage": "local-lvm"}]}),
        ("shared", {"clone": "debian-13"}),
    ],
)
def test_a_new_vm_goes_only_to_a_node_that_has_its_storages(pve, storage, options):
    assert nodes_of(pve, **options) == {"pve1", "pve2", "pve3"}
    pve.cluster.state.storages.redefine(storage, nodes=("pve1", "pve3"))
    assert nodes_of(pve, **options) == {"pve1", "pve3"}


@pytest.mark.parametrize(
    ("left", "options", "nodes"),
    [
        ("vmbr0", {"nics": [{"slot": "net1", "bridge": "vmbr1"}]}, {"pve1", "pve3"}),
        ("vmbr1", {}, {"pve1", "pve3"}),
        ("vmbr1", {"nics": [{"slot": "net0", "bridge": "vmbr1"}]}, {"pve1", "pve2", "pve3"}),
    ],
    ids=["declared", "inherited", "replaced"],
)
def test_a_new_vm_goes_only_to_a_node_that_has_its_bridges(pve, left, options, nodes):
    pve.cluster.state.bridges["pve2"] = (left,)
    assert nodes_of(pve, clone="debian-13", **options) == nodes


def test_another_vms_disk_is_imported_only_on_that_vms_node(pve):
    pve.cluster.call("POST", "/nodes/pve2/qemu", vmid=200, name="old", scsi0="shared:1")
    options = {"storage": "shared", "disks": [{"slot": "scsi0", "import_from": "shared:200/vm-200-disk-0.raw"}]}
    refused = vm_failure(pve, name="new", node="pve1", **options)
    assert (refused["code"], "pve2" in refused["fix"], writes(pve)) == ("import_source_refused", True, [])
    assert problems(pve, name="new", node="pve1", **options) == ["import_source_refused"]
    assert nodes_of(pve, **options) == {"pve2"}
    assert config_of(pve, vm(pve, name="new", **options))["scsi0"].endswith("size=1G")


def test_a_size_under_an_images_virtual_size_is_refused_before_the_vm_is_made(pve, tmp_path):
    def sized(size):
        disk = {"slot": "scsi0", "import_from": "shared:import/noble.qcow2", "size": size}
        return {"name": "new", "storage": "local-lvm", "disks": [disk]}

    (tmp_path / "shared/import").mkdir(exist_ok=True)
    (tmp_path / "shared/import/noble.qcow2").write_bytes(QCOW2)
    refused = vm_failure(pve, **sized("1G"))
    assert (refused["code"], "2G or more" in refused["fix"], writes(pve)) == ("disk_would_shrink", True, [])
    assert (problems(pve, **sized("1G")), problems(pve, **sized("2G"))) == (["disk_would_shrink"], [])
    assert config_of(pve, vm(pve, **sized("2G")))["scsi0"].endswith("size=2G")


@pytest.mark.parametrize("template", ["on a third party's storage", "with a disk that is no base"])
def test_a_template_that_cannot_be_linked_to_is_cloned_in_full(pve, template):
    assert vm(pve, name="first", clone="debian-13")["steps"][0].endswith("(linked)")
    if template == "on a third party's storage":
        pve.cluster.state.storages.redefine("shared", type="drbd")
    else:
        pve.cluster.call("POST", "/nodes/pve1/qemu", vmid=200, scsi0="shared:1")
        pve.cluster.call("PUT", "/nodes/pve1/qemu/9000/config", scsi1="shared:200/vm-200-disk-0.raw")
    assert vm(pve, name="second", clone="debian-13")["steps"][0].endswith("(full)")
