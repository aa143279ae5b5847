"""Clusters and fleets for the tests of placement."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.privileges import role_for
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.spreads import as_member, grouped, peers_of
from support.fleet import planned

NODES = ("pve1", "pve2", "pve3")


def host(name: str, **options: Any) -> dict[str, Any]:
    return {"name": name, "clone": "debian-13", "owner": "lab", "state": "stopped", **options}


WEB = [host(f"web{number}") for number in range(6)]


def spread(count: int, **options: Any) -> list[dict[str, Any]]:
    return [host(f"db{number}", spread="db", **options) for number in range(1, count + 1)]


def with_members(own: Mapping[str, Any], others: Iterable[Mapping[str, Any]], *, in_run: bool) -> dict[str, Any]:
    """As a host is declared whose spread also has these."""
    members = [as_member(each["name"], each, {}, in_run=in_run) for each in (own, *others)]
    return {**own, **peers_of(members[0], grouped(members))}


def entries(site: Any, vms: Sequence[Mapping[str, Any]], **options: Any) -> list[dict[str, Any]]:
    result = planned(site, vms, **options)
    assert result["problems"] == [], result["problems"]
    return result["plan"]["vms"]


def nodes(site: Any, vms: Sequence[Mapping[str, Any]], **options: Any) -> list[str]:
    return [each["node"] for each in entries(site, vms, **options)]


def load(site: Any, node: str, gib: int, **config: Any) -> int:
    """Someone else's VM, which is off."""
    vmid = int(site.cluster.call("GET", "/cluster/nextid"))
    site.cluster.call("POST", f"/nodes/{node}/qemu", vmid=vmid, memory=gib << 10, **{"name": f"other{vmid}", **config})
    site.cluster.refresh_stats()
    return vmid


def local_template(site: Any, node: str, **config: Any) -> int:
    vmid = load(site, node, 1, name="local", scsi0="local-lvm:1", **config)
    site.cluster.call("POST", f"/nodes/{node}/qemu/{vmid}/template")
    site.cluster.refresh_stats()
    return vmid


def add_mapping(site: Any, kind: str, name: str, *mapped: str, **flags: int) -> None:
    where = {"pci": "0000:01:00.0", "usb": "1-2"}[kind]
    devices = [f"node={node},id=10de:2236,path={where}" for node in mapped]
    site.cluster.call("POST", f"/cluster/mapping/{kind}", id=name, map=devices, **flags)
    site.cluster.grant(site.env["PROXMOX_USER"], ["Mapping.Use"], f"/mapping/{kind}/{name}")


def do_without(site: Any, *privileges: str) -> None:
    site.cluster.grant(site.env["PROXMOX_USER"], role_for(["vms"], site.cluster.version) - set(privileges), "/")
