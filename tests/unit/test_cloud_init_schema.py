"""What we generate, held against cloud-init's own schemas."""

import pytest
import yaml

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.model import Vm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._vm.seed.model import Seed
from support.cloud_init import schema_errors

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


@pytest.mark.parametrize("config", CONFIGS, ids=lambda config: config["name"])
def test_generated_data_is_valid(config):
    seed = Seed({"user": {"packages": ["nginx"], "users": [{"name": "app"}]}}, None, None)
    files = seed.iso_files(Vm(100, "pve1", {**NICS, **config}, password="secret"))
    assert schema_errors("cloud-config", yaml.safe_load(files["user-data"])) == []
    assert schema_errors("network-config", yaml.safe_load(files["network-config"])) == []


def test_the_schemas_do_refuse():
    assert schema_errors("cloud-config", {"hostname": 123})
    assert schema_errors("network-config", {"version": 1, "config": [{"type": "physical", "subnets": [{"type": "x"}]}]})
