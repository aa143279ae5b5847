"""How provision_vm and its layers add up."""

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._controller.layers import layer_names, merge_layers


def user_data(value):
    return {"cloud_init": {"user_data": value}}


@pytest.mark.parametrize(
    ("first", "second", "merged"),
    [
        ({"memory": "2G", "clone": "a"}, {"memory": "8G"}, {"memory": "8G", "clone": "a"}),
        ({"cpu": {"cores": 2, "type": "host"}}, {"cpu": {"cores": 4}}, {"cpu": {"cores": 4, "type": "host"}}),
        ({"tags": ["a", "b"]}, {"tags": ["b", "c"]}, {"tags": ["a", "b", "c"]}),
        ({"tags": "a,b"}, {"tags": 2024}, {"tags": ["a", "b", "2024"]}),
        ({"tags": ["a"]}, {"tags": []}, {"tags": ["a"]}),
        ({"tags": ["a"], "cpu": {"cores": 2}}, {"tags": None, "cpu": {"cores": None}}, {"cpu": {}}),
        ({"boot_order": ["scsi0"], "unset": ["a"]}, {"boot_order": ["net0"], "unset": []}, None),
        (
            {"cloud_init": {"ssh_keys": ["a"]}},
            {"cloud_init": {"ssh_keys": ["b"]}},
            {"cloud_init": {"ssh_keys": ["a", "b"]}},
        ),
        ({"cloud_init": {"dns_servers": ["a"]}}, {"cloud_init": {"dns_servers": ["b"]}}, None),
        (
            {"disks": [{"slot": "scsi0", "size": 20, "ssd": True, "cache": "none"}]},
            {"disks": [{"slot": "scsi1", "size": 5}, {"slot": "scsi0", "size": 40, "cache": None}]},
            {"disks": [{"slot": "scsi0", "size": 40, "ssd": True}, {"slot": "scsi1", "size": 5}]},
        ),
        ({"nics": [{"slot": "net0"}]}, {"nics": [{"slot": "net0"}, {"slot": "net0"}, "net1"]}, None),
        (user_data({"runcmd": ["a"]}), user_data({"runcmd": ["a"]}), user_data({"runcmd": ["a", "a"]})),
        (user_data({"ntp": {"pools": [1]}}), user_data({"ntp": {"pools": [2]}}), user_data({"ntp": {"pools": [1, 2]}})),
        (user_data({"apt": None}), user_data({"packages": []}), user_data({"apt": None, "packages": []})),
        (user_data({"runcmd": ["a"]}), user_data("#!/bin/sh"), None),
    ],
)
def test_two_layers(first, second, merged):
    """Without `merged`, the second replaces the first."""
    assert merge_layers({"provision_vm": first, "provision_vm__b": second}).options == (merged or second)


def test_the_order_is_by_name_with_numbers_by_value():
    names = ["provision_vm", *(f"provision_vm__{each}" for each in ("2_b", "9", "10_a", "100", "db2", "db10", "web"))]
    assert layer_names([*reversed(names), "provision_vm_defaults", "provision_vms"]) == names


def test_a_layer_alone_declares_a_host_and_one_that_is_null_is_passed_over():
    assert merge_layers({"provision_vm__a": {"clone": "x"}, "provision_vm__b": None}).options == {"clone": "x"}
    assert merge_layers({"provision_vm": {}}).options == {}


def test_the_last_layer_to_give_a_value_is_its_origin():
    first, second = ({"disks": [{"slot": "scsi0", **fields}]} for fields in ({"size": 1, "ssd": True}, {"size": 2}))
    origins = merge_layers({"provision_vm": first, "provision_vm__db": second}).origins
    assert (origins["disks.scsi0.size"], origins["disks.scsi0.ssd"]) == ("provision_vm__db", "provision_vm")


@pytest.mark.parametrize("layer", ["debian-13", ["a"], {"cloud_init": "ops"}, {"owner": "me"}, {"adopt": True}])
def test_a_wrong_layer_is_named(layer):
    with pytest.raises(Failure, match=r"^provision_vm__db (is empty|cannot hold)"):
        merge_layers({"provision_vm": {}, "provision_vm__db": layer})
