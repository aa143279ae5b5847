"""A slip in the name of one of the collection's variables is noticed. An inventory's own variables are let be."""

import re
from pathlib import Path

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.foreign_names import PROXMOX_KEYS
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.variable_names import VARIABLES, meant_variable

VM = {"clone": "debian-13"}


class Written(dict):
    as_written = dict.get


def meant(name, value, **others):
    return meant_variable(name, Written({name: value, **others}), is_declared="provision_vm" in others)


@pytest.mark.parametrize("others", [{}, {"provision_vm": VM, "provision_owner": "a", "proxmox_bastion": "a"}])
@pytest.mark.parametrize(
    ("name", "value", "ours"),
    [
        ("provison_vm", VM, "provision_vm"),
        ("provison_vm", None, "provision_vm"),
        ("provision_mv", {}, "provision_vm"),
        ("provisioning_vm", VM, "provision_vm"),
        ("provision_VM", VM, "provision_vm"),
        ("provision_vms", VM, "provision_vm"),
        ("provison_vm__db", {"cores": 2}, "provision_vm__db"),
        ("provision_vm_db", {"memory": "8G"}, "provision_vm__db"),
        ("provision_vm_20_db", {"memory": "8G"}, "provision_vm__20_db"),
        ("provison_owner", "b", "provision_owner"),
        ("cloud_template", {"debian": {}}, "cloud_templates"),
        ("proxmox_bastian", "b", "proxmox_bastion"),
        ("proxmox_api_hots", "b", "proxmox_api_host"),
        ("proxmox_api_hosts", ["b"], "proxmox_api_host"),
        ("proxmox_validate_cert", False, "proxmox_validate_certs"),
        ("domain_join_domian", "b", "domain_join_domain"),
        ("domian_join_ou", "b", "domain_join_ou"),
    ],
)
def test_a_slip_is_noticed_whatever_else_the_host_has(name, value, ours, others):
    assert meant(name, value, **others) == ours


def test_a_list_of_vms_is_taken_for_a_declaration_only_where_there_is_none():
    assert [meant("provision_vms", [VM], **others) for others in ({}, {"provision_vm": VM})] == ["provision_vm", None]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("provision_vm__db", VM),
        ("_provision_vm", VM),
        ("provision_vms", True),
        ("provision_vm_memory", "4G"),
        ("provision_vm_groups", ["web"]),
        ("provision_vmid", 100),
        ("provision_machine", {"name": "a"}),
        ("provision_mode", "fast"),
        ("provisioned_vm", {"name": "a"}),
        ("provisioner_vm", {"name": "a"}),
        ("deprovision_vms", [{"name": "a"}]),
        ("provision_vm_result", {"changed": False, "vmid": 100}),
        ("cloud_template", "debian-13"),
        ("cloud_template_results", {}),
        ("proxmox_api_host2", "b"),
        ("proxmox_api_url", "b"),
        ("proxmox_ssh_host", "b"),
        ("proxmox_ssh_users", ["b"]),
        ("proxmox_clusters", ["b"]),
        ("vault_proxmox_api_password", "b"),
    ],
)
def test_an_inventorys_own_variable_is_let_be(name, value):
    assert meant(name, value) is None


def test_a_plural_beside_our_variable_is_the_inventorys_own():
    assert meant("proxmox_api_hosts", ["a"], proxmox_api_host="a") is None


def test_nothing_that_an_inventory_plugin_sets_is_taken_for_a_slip():
    facts = ("vm", "vmid", "vmtype", "node", "status", "qmpstatus", "snapshots", "tags_parsed", "agent_interfaces")
    assert [name for name in (*PROXMOX_KEYS, *facts) if meant(f"proxmox_{name.replace('#', '0')}", {})] == []


def test_every_variable_of_a_connection_is_known():
    sources = (path.read_text() for path in (Path(__file__).parents[2] / "plugins").rglob("*.py"))
    documented = {name for text in sources for name in re.findall(r"name: (proxmox_\w+)", text)}
    assert documented - VARIABLES.keys() == {"proxmox_vmid"}
