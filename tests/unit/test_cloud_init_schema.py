"""What we generate, held against cloud-init's own schemas."""

import json
import os
from pathlib import Path

import jsonschema
import pytest
import yaml

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.model import Vm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.seed.model import Seed

SCHEMAS = Path(__file__).parents[2] / ".tools/cloud-init-schemas"
NICS = {"net0": "virtio=12:34:56:12:34:56,bridge=vmbr0", "net1": "e1000=BC:24:11:00:00:02,bridge=vmbr1"}
CONFIGS = [
    {"name": "123", "ipconfig0": "ip=dhcp"},
    {"name": "no", "ciuser": "root", "ciupgrade": "0", "ipconfig0": "ip=dhcp,ip6=auto", "ipconfig1": "ip6=dhcp"},
    {
        "name": "web01",
        "ciuser": "ops",
        "cipassword": "**********",
        "sshkeys": "ssh-ed25519%20AAAA%20a%3A%20b%0A",
        "nameserver": "192.0.2.1 2001:db8::1",
        "searchdomain": "example.com example.net",
        "ipconfig0": "ip=192.0.2.5/24,gw=192.0.2.1,ip6=2001:db8::5/64,gw6=2001:db8::1",
    },
]


def problems(name, document):
    if not SCHEMAS.is_dir() and os.environ.get("CI") != "true":
        pytest.skip("Run tests/tools/fetch-cloud-init-schemas first")
    schema = json.loads((SCHEMAS / f"schema-{name}-v1.json").read_text())
    return [error.message for error in jsonschema.Draft4Validator(schema).iter_errors(document)]


@pytest.mark.parametrize("config", CONFIGS, ids=lambda config: config["name"])
def test_generated_data_is_valid(config):
    seed = Seed({"user": {"packages": ["nginx"], "users": [{"name": "app"}]}}, None, None)
    files = seed.iso_files(Vm(100, "pve1", {**NICS, **config}, password="secret"))
    assert problems("cloud-config", yaml.safe_load(files["user-data"])) == []
    assert problems("network-config", yaml.safe_load(files["network-config"])) == []


def test_the_schemas_do_refuse():
    assert problems("cloud-config", {"hostname": 123})
    assert problems("network-config", {"version": 1, "config": [{"type": "physical", "subnets": [{"type": "x"}]}]})
