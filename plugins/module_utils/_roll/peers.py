"""Keeps a roll off a spread group of which a member is unchecked, whichever run or slice has left it so."""

from __future__ import annotations

from contextlib import suppress

from .._core.errors import Failure
from .._pve.api import Api
from .._pve.cluster import Cluster
from .._pve.guest.lookup import config_at
from .._pve.guest.mark import owner_of
from .._pve.guest.model import Vm
from .record import roll_of


def unchecked_peer(cluster: Cluster, vm: Vm, spread: str) -> Failure | None:
    """Asked after the VM has its own record, so that of two runs at least one sees the other."""
    others = [guest for guest in cluster.guests() if not guest.container and guest.vmid != vm.vmid]
    for name, *group in cluster.read_each(_group, others, certain=False, live=True).values():
        if group == [owner_of(vm), spread]:
            return Failure(
                "roll_unfinished",
                f"{vm} was left alone, because {name} of its spread group {spread} has not passed its checks: another "
                "run is restarting or rebuilding it, or has stopped there.",
                fix=f"Let that run end. If it has, run again without leaving {name} out.",
            )
    return None


def _group(api: Api, base: str) -> list[str | None] | None:
    vm = config_at(api, base)
    # A record of a later release may be anyone's.
    with suppress(Failure):
        if roll := roll_of(vm):
            return [str(vm), owner_of(vm), roll.spread]
    return None
