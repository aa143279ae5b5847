"""A clash is a problem only if the run would bring it about."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.checks.clashes import check_fleet
from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.declared import parse_fleet
from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.findings import Findings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.model import Vm

NIC = {"slot": "net0", "bridge": "vmbr0", "mac": "BC:24:11:00:00:01", "ip": "192.0.2.5/24", "gateway": "192.0.3.1"}
CONFIG = {"name": "web", "net0": "virtio=bc:24:11:00:00:01,bridge=vmbr0", "ipconfig0": "ip=192.0.2.5/24,gw=192.0.3.1"}
ADDRESS, NAME, GATEWAY = "duplicate_address", "duplicate_name", "gateway_outside_subnet"


@pytest.mark.parametrize(
    ("declared", "stored", "running", "problems"),
    [
        ({}, {}, True, set()),
        ({"state": "present"}, {}, False, set()),
        ({}, None, False, {ADDRESS, NAME, GATEWAY}),
        ({}, {}, False, {ADDRESS}),
        ({}, {"net0": "virtio=bc:24:11:00:00:01,bridge=vmbr0,tag=5"}, True, {ADDRESS}),
        ({}, {"net0": "virtio=bc:24:11:00:00:01,bridge=vmbr1"}, True, {ADDRESS}),
        ({}, {"ipconfig0": "ip=192.0.2.6/24,gw=192.0.2.1"}, True, {ADDRESS, GATEWAY}),
        ({"vmid": None}, {}, True, {NAME}),
        ({"rename": True}, {"name": "old"}, True, {NAME}),
        ({"vmid": 100}, {}, True, {"duplicate_vmid"}),
    ],
)
def test_the_second_of_two_vms_that_are_alike(declared, stored, running, problems):
    findings, first = Findings(), {"name": "web", "vmid": 100, "state": "started", "nics": [NIC]}
    fleet = parse_fleet({"vms": [first, first | {"vmid": 101} | declared]}, findings)
    second = {} if stored is None else {fleet[1]: Vm(101, "pve1", CONFIG | stored, running=running)}
    check_fleet(fleet, findings, {fleet[0]: Vm(100, "pve1", CONFIG, running=True), **second})
    result = findings.result()
    assert {each["code"] for each in result["problems"]} == problems
    assert {each["code"] for each in result["notices"]} | problems >= {ADDRESS, NAME, GATEWAY}
