"""Preflight asks for a privilege exactly where Proxmox would refuse the step without it."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.module import PREFLIGHT
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.module import VM
from lab.pve.access import usual_privileges
from support.modules import call, vm

WEB = {"name": "web01", "clone": "debian-13", "vmid": 100, "node": "pve1"}


def verdicts(pve, lacking, options, granted_on=()):
    """The causes that preflight finds, and whether the vm module then fails."""
    pve.cluster.refresh_stats()
    token, secret = pve.cluster.add_token(usual_privileges(9) - {lacking})
    for path in granted_on:
        pve.cluster.grant(token, None, path)
    env = {**pve.env, "PROXMOX_TOKEN_ID": token, "PROXMOX_TOKEN_SECRET": secret}
    found = [each["cause"] for each in call(PREFLIGHT, env, vms=[options])["problems"]]
    return found, bool(call(VM, env, **options).get("failed"))


@pytest.mark.parametrize(("state", "needed"), [("started", True), ("stopped", True), ("present", False)])
def test_a_paused_vm_needs_the_privilege_to_resume(pve, state, needed):
    vm(pve, **WEB, state="started")
    pve.cluster.halt(100, "paused")
    found, failed = verdicts(pve, "VM.PowerMgmt", WEB | {"state": state})
    assert (["VM.PowerMgmt" in cause for cause in found], failed) == ([True] * needed, needed)


@pytest.mark.parametrize("granted_on", ["/storage/shared", "/storage/local-lvm"])
@pytest.mark.parametrize("slot", ["scsi1", "unused0"])
def test_destroying_a_disk_needs_the_privilege_on_its_own_storage(pve, slot, granted_on):
    vm(pve, **WEB, disks=[{"slot": "scsi1", "size": 1, "storage": "local-lvm"}])
    entry = {"slot": slot, "state": "destroyed"}
    if slot == "unused0":
        vm(pve, **WEB, disks=[{"slot": "scsi1", "state": "detached"}])
        entry["volume"] = "local-lvm:vm-100-disk-0"
    found, failed = verdicts(pve, "Datastore.AllocateSpace", WEB | {"disks": [entry]}, [granted_on])
    needed = granted_on == "/storage/shared"
    assert (["AllocateSpace on /storage/local-lvm" in cause for cause in found], failed) == ([True] * needed, needed)
