"""The simulator's own schema, which a clone without the published one relies on."""

import re
from typing import Any

import pytest

from lab.pve import ApiError, Cluster
from lab.pve.routes import ROUTES, parameters

RULES = "type optional minimum maximum minLength maxLength enum requires alias keyAlias default_key"
# These answer 501 to the parameters that they lack.
IN_PART = ("PUT /cluster/options",)


def outline(fields: dict[str, Any]) -> dict[str, Any]:
    """Keep what can be compared: patterns are written differently, and bounds are sometimes strings."""
    return {
        name: {
            **{rule: str(field.get(rule)) for rule in RULES.split()},
            "pattern": "pattern" in field,
            "format": outline(field["format"]) if isinstance(field.get("format"), dict) else field.get("format"),
        }
        for name, field in fields.items()
    }


@pytest.mark.parametrize("version", [8, 9])
def test_own_schema_agrees_with_the_published_one(cluster: Cluster, version: int) -> None:
    if cluster.schema_path is None:
        pytest.skip("Proxmox's published schema is not beside this checkout")
    for name in ROUTES:
        own, published = (outline(parameters(name, version, path)) for path in (None, cluster.schema_path))
        if name in IN_PART:
            published = {field: published[field] for field in own}
        assert own == published, name


@pytest.mark.parametrize("schema", ["published", "own"])
def test_all_offenders_are_named_at_once(cluster: Cluster, vm: str, schema: str) -> None:
    if schema == "own":
        cluster.schema_path = None
    complaints = {
        ("bios", "uefi"): "value 'uefi' does not have a value in the enumeration 'seabios, ovmf'",
        ("cpu", "pentium9"): "invalid format - Built-in cputype 'pentium9' is not defined",
        ("cpulimit", "129"): "value must have a maximum value of 128",
        ("hotplug", "disk,ram"): "invalid format - invalid hotplug feature 'ram'\n",
        ("ipconfig0", "ip=10.0.0.1"): "ipconfig0.ip: invalid format - value does not look like a valid ipv4 network",
        ("machine", "i440"): "machine.type: value does not match the regex pattern\n",
        ("net0", "bridge=vmbr0"): "net0.model: property is missing and it is not optional\n",
        ("net1", "virtio,tag=4095"): "net1.tag: value must have a maximum value of 4094\n",
        ("net2", "virtio,tag=1,tag=2"): "invalid format - duplicate key in comma-separated list property: tag\n",
        ("net32", "virtio"): "property is not defined in schema",
        ("startup", "first"): "invalid format - unable to parse startup options\n",
        ("virtio0", "local-lvm:1,ssd=1"): "virtio0.ssd: property is not defined in schema",
    }
    with pytest.raises(ApiError) as refused:
        cluster.call("PUT", f"{vm}/config", **dict(complaints.keys()))
    assert refused.value.errors.keys() == {key for key, _unused in complaints}
    for (key, _unused), complaint in complaints.items():
        assert complaint in refused.value.errors[key]


def test_a_route_that_is_not_simulated_says_so(cluster: Cluster) -> None:
    with pytest.raises(ApiError, match=re.escape("Method 'GET /cluster/ceph' not implemented")) as refused:
        cluster.call("GET", "/cluster/ceph")
    assert refused.value.status == 501
