"""What the nodes have to offer a VM. Each answer serves all hosts of a task, and lacks what the caller may not see."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from .._core.properties import parse_properties
from .cluster import Cluster


@dataclass(frozen=True)
class DeviceMapping:
    devices: Mapping[str, int]  # how many each node has
    is_divisible: bool  # whether one device serves several guests


def committed_memory(cluster: Cluster, without: Collection[int | None] = ()) -> Counter[str]:
    """Bytes by node, that its guests may take. A node's own figure counts ZFS's cache, and no untouched memory."""
    committed: Counter[str] = Counter()
    for guest in cluster.hints() or cluster.guests():
        committed[guest.node] += 0 if guest.vmid in without else guest.memory
    return committed


def free_space(cluster: Cluster) -> dict[tuple[str, str], int]:
    """Bytes by storage and node. Shared storage is the same from every node, so only its absence on one is told."""
    api = cluster.api
    entries = api.sharing.answer("storage figures", lambda: api.get("cluster/resources", type="storage"))
    active = {entry["storage"] for entry in entries if entry.get("maxdisk")}
    return {
        (entry["storage"], entry["node"]): int(entry.get("maxdisk", 0)) - int(entry.get("disk", 0))
        for entry in entries
        if entry["storage"] in active and not (int(entry.get("shared", 0)) and entry.get("maxdisk"))
    }


def device_mappings(cluster: Cluster, kind: str) -> dict[str, DeviceMapping]:
    """`kind` is pci or usb."""
    api = cluster.api
    return {
        entry["id"]: DeviceMapping(
            devices=Counter(parse_properties(device, "")["node"] for device in entry.get("map", ())),
            is_divisible=bool(int(entry.get("mdev", 0))),
        )
        for entry in api.sharing.answer(f"mappings {kind}", lambda: api.get(f"cluster/mapping/{kind}"))
    }
