"""The planners of the vm module as tables: options and a VM in, steps or a refusal out."""

from dataclasses import replace

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.cluster import Storage
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.model import Vm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._runner import validate
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.disks import plan_disks
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.plan import Situation, plan_removal, plan_vm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.seed.steps import RemoveSeedFile
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.steps import DestroyDisk, GrowDisk, MoveDisk

GIB = 1024**3
BOOT, DATA, OLD, LENT = (f"local-lvm:vm-{name}" for name in ("100-disk-0", "100-disk-1", "100-disk-2", "200-disk-0"))
DRIVE = "local-lvm:vm-100-cloudinit"
STOPPED = Vm(
    100,
    "pve1",
    {
        "name": "web01",
        "ostype": "l26",
        "memory": "2048",
        "smbios1": "uuid=6f1c0d2e-8a4b-4c7d-9e3f-5a6b7c8d9e0f",
        "scsi0": f"{BOOT},size=20G",
        "scsi1": f"{DATA},size=1G",
        "scsi2": f"{LENT},size=1G",
        "ide0": "local:iso/tools.iso,media=cdrom",
        "ide2": f"{DRIVE},media=cdrom",
        "unused0": OLD,
    },
)
RUNNING = replace(STOPPED, running=True)
PAUSED = replace(RUNNING, run_state="paused")
IO_ERROR = replace(RUNNING, run_state="io-error")
HIBERNATED = STOPPED.with_config({"lock": "suspended", "vmstate": "local-lvm:vm-100-state-suspend-1"})
TEMPLATE = Vm(9000, "pve1", {"name": "base", "template": "1", "scsi0": "local-lvm:base-9000-disk-0,size=3G"})
GROWN_LATER = replace(RUNNING, pending=("scsi1",), in_force={"scsi1": f"{DATA},size=1G,ssd=1"})


def options(**given):
    return validate(VM, {"name": "web01", **given})


def disk(slot, **fields):
    return {"disks": [{"slot": slot, **fields}]}


def outcome(plan):
    try:
        return plan()
    except Failure as failure:
        return failure.code


DISKS = {
    "nothing declared": ({}, []),
    "as it is": (disk("scsi0", size="20G", storage="local-lvm"), []),
    "the same size in other units": (disk("scsi0", size="20480M"), []),
    "what LVM rounded up": (disk("scsi0", size="20478M"), []),
    "a new disk is an edit": (disk("scsi3", size=5), []),
    "so is a detach": (disk("scsi1", state="detached"), []),
    "grow": (disk("scsi0", size=30), [GrowDisk("scsi0", 20 * GIB, 30 * GIB)]),
    "shrink": (disk("scsi0", size=19), "disk_would_shrink"),
    "move, then grow": (
        disk("scsi1", size=2, storage="shared"),
        [MoveDisk("scsi1", DATA, "shared"), GrowDisk("scsi1", GIB, 2 * GIB)],
    ),
    "an import grows afterwards": (
        disk("scsi3", import_from="local:import/x.qcow2", size=8),
        [GrowDisk("scsi3", None, 8 * GIB)],
    ),
    "destroy": (disk("scsi1", state="destroyed"), [DestroyDisk("scsi1", DATA)]),
    "destroy that volume": (disk("scsi1", state="destroyed", volume=DATA), [DestroyDisk("scsi1", DATA)]),
    "another volume is in the slot": (disk("scsi1", state="destroyed", volume=OLD), []),
    "an empty slot": (disk("scsi5", state="destroyed"), []),
    "a detached volume": (disk("unused0", state="destroyed", volume=OLD), [DestroyDisk("unused0", OLD)]),
    "another detached volume": (disk("unused0", state="destroyed", volume="local-lvm:vm-100-disk-7"), []),
    "an unused slot alone names no disk": (disk("unused0", state="destroyed"), "invalid_option"),
    "another VM's volume": (disk("scsi2", state="destroyed"), "disk_not_owned"),
    "raw, as it is": ({"config": {"scsi0": "local-lvm:20,aio=native"}}, []),
    "raw storage and size": (
        {"config": {"scsi0": "shared:40"}},
        [MoveDisk("scsi0", BOOT, "shared"), GrowDisk("scsi0", 20 * GIB, 40 * GIB)],
    ),
    "raw shrink": ({"config": {"scsi0": "local-lvm:8"}}, "disk_would_shrink"),
    "raw cloud-init drive": ({"config": {"ide2": "shared:cloudinit"}}, [MoveDisk("ide2", DRIVE, "shared")]),
}


@pytest.mark.parametrize(("given", "expected"), DISKS.values(), ids=DISKS)
def test_plan_disks(given, expected):
    assert outcome(lambda: list(plan_disks(options(**given), STOPPED))) == expected


DOOMED = {"slot": "unused1", "volume": DATA, "state": "destroyed"}
RESTARTING = {"restart_if_pending": True}
VMS = {
    "nothing declared": (RUNNING, {}, []),
    "the same memory in other units": (RUNNING, {"memory": "2G"}, []),
    "edit, then start": (STOPPED, {"memory": "4G", "state": "started"}, ["set memory", "start"]),
    "shut down, then edit": (RUNNING, {"memory": "4G", "state": "stopped"}, ["shut down", "set memory"]),
    "a change waits": (RUNNING, {"memory": "4G"}, ["set memory"]),
    "or is restarted for": (RUNNING, {"memory": "4G", **RESTARTING}, ["shut down", "set memory", "start"]),
    "a live change is not": (RUNNING, {"tags": ["a"], **RESTARTING}, ["set tags"]),
    "nor is a stopped VM started": (STOPPED, {"memory": "4G", **RESTARTING}, ["set memory"]),
    "template": (RUNNING, {"state": "template"}, ["shut down", "convert to a template"]),
    "a template cannot run": (STOPPED.with_config({"template": "1"}), {"state": "started"}, "vm_is_template"),
    "paused": (PAUSED, {"state": "started"}, ["resume"]),
    "paused, and left so": (PAUSED, {}, []),
    "a paused guest hears no power button": (PAUSED, {"state": "stopped"}, ["resume", "shut down"]),
    "halted": (IO_ERROR, {"state": "started"}, "vm_halted"),
    "halted, and the plug may be pulled": (IO_ERROR, {"state": "restarted", "force_stop": True}, ["stop", "start"]),
    "hibernated": (HIBERNATED, {"tags": ["a"]}, "vm_hibernated"),
    "hibernated, and to run": (HIBERNATED, {"tags": ["a"], "state": "started"}, ["resume", "set tags"]),
    "an ISO that goes comes out before a migration": (
        STOPPED,
        {"node": "pve2", **disk("ide0", iso="none")},
        ["set ide0", "migrate from pve1 to pve2"],
    ),
    "reshape, edit, destroy": (
        STOPPED,
        {"memory": "4G", "disks": [{"slot": "scsi1", "state": "destroyed"}, {"slot": "scsi0", "size": 30}]},
        ["grow scsi0 to 30G", "set memory", "destroy scsi1 and its data"],
    ),
    "a disk with a change that waits": (GROWN_LATER, disk("scsi1", size=2), "restart_needed"),
    "the cloud-init drive of a running VM": (RUNNING, {"config": {"ide2": "shared:cloudinit"}}, "restart_needed"),
    "detach": (STOPPED, disk("scsi1", state="detached"), ["unset scsi1"]),
    "an ISO over a disk": (STOPPED, disk("scsi1", iso="local:iso/x.iso"), "disk_slot_occupied"),
    "another volume over a disk": (STOPPED, disk("scsi1", volume=OLD), "disk_slot_occupied"),
    "a raw volume over a disk": (STOPPED, {"config": {"scsi1": OLD}}, "disk_slot_occupied"),
    "a raw allocation keeps the disk": (STOPPED, {"config": {"scsi1": "local-lvm:1"}}, []),
    "a standing entry for an attached disk": (STOPPED, {"disks": [DOOMED]}, "disk_would_be_destroyed"),
    "a standing entry for a disk that is to be attached": (
        STOPPED,
        {"disks": [{**DOOMED, "volume": OLD}, {"slot": "scsi5", "volume": OLD}]},
        "disk_would_be_destroyed",
    ),
    "another kind of TPM": (
        STOPPED.with_config({"tpmstate0": "local-lvm:vm-100-disk-5,size=4M"}),
        {"config": {"tpmstate0": "local-lvm:1,version=v2.0"}},
        "invalid_option",
    ),
    "a standing entry and a detach": (
        STOPPED,
        {"disks": [DOOMED, {"slot": "scsi1", "state": "detached"}]},
        "disk_would_be_destroyed",
    ),
}


@pytest.mark.parametrize(("vm", "given", "expected"), VMS.values(), ids=VMS)
def test_plan_vm(vm, given, expected):
    situation = Situation(vm, given.get("node", vm.node))
    assert outcome(lambda: [step.summary for step in plan_vm(options(**given), situation).steps]) == expected


BIRTHS = {
    "linked": ("pve1", {}, ["clone base (VM 9000) to web01 on pve1 (linked)"]),
    "full, to leave a local storage": (
        "pve2",
        {},
        ["clone base (VM 9000) to web01 on pve1 (full)", "migrate from pve1 to pve2"],
    ),
    "grown and started": (
        "pve1",
        {**disk("scsi0", size=8), "state": "started"},
        ["clone base (VM 9000) to web01 on pve1 (linked)", "grow scsi0 to 8G", "start"],
    ),
    "to boot from a disk that it gets": (
        "pve1",
        {**disk("scsi1", size=8, storage="local-lvm"), "boot_order": ["scsi1", "scsi0"]},
        ["clone base (VM 9000) to web01 on pve1 (linked)", "set boot, scsi1"],
    ),
    "to boot from a disk that it lacks": ("pve1", {"boot_order": ["virtio0", "scsi0"]}, "invalid_option"),
    "smaller than its template": ("pve1", disk("scsi0", size=2), "disk_would_shrink"),
}


@pytest.mark.parametrize(("node", "given", "expected"), BIRTHS.values(), ids=BIRTHS)
def test_plan_vm_for_a_clone(node, given, expected):
    storages = {"local-lvm": Storage("local-lvm", "lvmthin", frozenset({"images"}), False, frozenset(), None)}
    situation = Situation(None, node, TEMPLATE, storages)
    params = options(clone="base", **given)
    assert outcome(lambda: [step.summary for step in plan_vm(params, situation).steps]) == expected


def test_a_removal_stops_the_vm_names_its_own_volumes_and_takes_the_files_last():
    snippet = RemoveSeedFile("local:snippets/drawbridge-v1-100.6f1c0d2e-web01-user.yaml", "pve1")
    stop, destroy, last = plan_removal(RUNNING, [snippet]).steps
    assert (stop.summary, sorted(destroy.destroys), last) == ("stop", [DRIVE, BOOT, DATA, OLD], snippet)
    assert outcome(lambda: plan_removal(STOPPED.with_config({"protection": "1"}), [])) == "vm_protected"


NIC = "virtio=BC:24:11:00:00:01,bridge=vmbr0"


@pytest.mark.parametrize(
    ("first", "change", "same"),
    [
        ({}, {"name": "renamed", "net0": None}, True),
        ({}, {"smbios1": "uuid=00000000-8a4b-4c7d-9e3f-5a6b7c8d9e0f"}, False),
        ({}, {"meta": "creation-qemu=9.2.0,ctime=1800000000"}, False),
        ({"smbios1": None}, {"memory": "4096", "net1": "virtio=BC:24:11:00:00:02"}, True),
        ({"smbios1": None}, {"name": "other"}, False),
        ({"smbios1": None}, {"net0": "virtio=BC:24:11:00:00:02,bridge=vmbr0"}, False),
    ],
)
def test_a_later_reading_is_of_the_same_vm_by_uuid_or_else_by_name_and_mac(first, change, same):
    before = STOPPED.with_config({"net0": NIC, **first})
    assert before.with_config(change).same_as(before) == same


def test_a_diff_does_not_show_qemus_arguments():
    before = STOPPED.with_config({"args": "-spice password=Old-secret"})
    [step] = plan_vm(options(config={"args": "-spice password=New-secret"}), Situation(before, "pve1")).steps
    assert step.changes == {"args": ("********", "******** (new)")}
