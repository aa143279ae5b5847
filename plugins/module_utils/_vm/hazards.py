"""Warnings about a VM that is as declared, and that something outside this run could harm."""

from __future__ import annotations

from collections.abc import Iterator

from .._core.options import Params
from .._pve.cluster import Cluster
from .._pve.guest.model import Vm
from .availability.found import ha_hazards
from .disks import doomed_when_detached
from .seed.model import own_files


def hazards(cluster: Cluster, params: Params, vm: Vm) -> Iterator[str]:
    for slot, entry, volume in doomed_when_detached(params, vm):
        yield (
            f"The new disk in {slot} of {vm} got the name {volume}, which disks has an entry to destroy as {entry}. "
            "Take that entry out. Later runs are refused until then."
        )
    yield from ha_hazards(cluster, params, vm)
    names = (
        {volid.partition(":")[0] for volid in own_files(vm)}
        if params["ha"] or (vm.ha_state and params["ha"] is None)
        else set()
    )
    for name in sorted(names):
        if name in cluster.storages and not cluster.storages[name].shared:
            yield (
                f"HA manages {vm}, but could not start it on another node: its cloud-init data is on {name}, "
                "which is not shared. Set cloud_init.storage to a shared storage."
            )
