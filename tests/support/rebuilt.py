"""A VM with a boot disk and a data disk, and two templates to rebuild it from."""

import re
from contextlib import contextmanager

from lab.pve import standalone
from support.modules import config_of, guests, vm
from support.roll import AgentsOnly, forecast, take_turn

DB = {
    "name": "db",
    "owner": "lab",
    "state": "started",
    "clone": "old",
    "timeout": 2,
    "disks": [{"slot": "scsi0", "size": "8G", "ssd": True}, {"slot": "scsi1", "size": "1G", "format": "qcow2"}],
}
NEW = {**DB, "clone": "new"}
FIRMWARE = {"firmware": "ovmf", "efi_disk": {}, "tpm": {}}


@contextmanager
def with_templates(folder, version=9):
    with standalone(folder, version, AgentsOnly()) as site:
        site.cluster.set_timing(task=0, fork=0, agent_ping=0, shutdown=0, ha=0)
        for name, vmid in (("old", 9100), ("new", 9101)):
            template(site, name, vmid)
        yield site


def template(pve, name, vmid, **options):
    plain = {"unset": ["ide2", "net0", "ipconfig0"], "full_clone": True, "node": "pve1"}
    return vm(pve, name=name, vmid=vmid, clone="debian-13", state="template", **plain, **options)


def create(pve, **options):
    return vm(pve, **{**DB, "node": "pve2", "vmid": 100, **options})


def contents(pve):
    """What is on each drive of the VM, and on each volume that no template has."""
    state = pve.cluster.state
    own = state.vms[100]
    drives = {slot: state.storages.find(own.node, drive.file).disk_id for slot, drive in own.drives().items()}
    volumes = (volid for store in state.storages._volumes.values() for volid in store)
    return drives, sorted(volid for volid in volumes if not re.search(r"(vm|base)-9\d{3}-[^/]*$", volid))


def rebuild(pve, options=None, **hooks):
    options = options or NEW
    entry = forecast(pve, "rebuild", options)
    assert entry["problems"] == []
    return entry, take_turn(pve, "rebuild", options, entry, **hooks) if entry["roll"] else None


def assert_tidy(pve, drives):
    config = config_of(pve, {"node": pve.cluster.state.vms[100].node, "vmid": 100})
    assert [(each["name"], each["status"]) for each in guests(pve)] == [("db", "running")]
    assert len(contents(pve)[1]) == drives and "roll:" not in config["description"], (contents(pve), config)
    assert not [key for key in config if key.startswith("unused")]
