"""Keeps a roll off a spread group of which a member is unchecked, whichever run or slice has left it so."""

from __future__ import annotations

from contextlib import suppress

from .._core.errors import Failure
from .._core.options import Params
from .._pve.api import Api
from .._pve.cluster import Cluster, same_name
from .._pve.guest.lookup import config_at
from .._pve.guest.mark import owner_of
from .._pve.guest.model import Vm
from .record import roll_of


def refuse_unchecked_peers(cluster: Cluster, params: Params, vm: Vm) -> None:
    """Asked after the VM has a record of its own, so that of two runs at least one sees the other."""
    start = f"{vm} was left alone, because"
    others = [guest for guest in cluster.guests() if not guest.container and guest.vmid != vm.vmid]
    read = cluster.read_each(_group, others, certain=False, live=True)
    ours = {name: spread for name, owner, spread in read.values() if owner == owner_of(vm)}
    for name in (name for name, spread in ours.items() if spread == params["spread"]):
        raise Failure(
            "roll_unfinished",
            f"{start} {name} of its spread group {params['spread']} has not passed its checks: another run is "
            "restarting, rebuilding or patching it, or has stopped there.",
            fix=f"Let that run end. If it has, run again without leaving {name} out.",
        )
    unseen = [peer for peer in params["spread_peers"] or () if not any(same_name(peer, name) for name in ours)]
    away = sorted({guest.node for guest in others if not cluster.is_online(guest.node)})
    if away and (unseen or params["may_be_sliced"]):
        member = " or ".join(unseen) or "another member"
        cause = f"{start} {member} of its spread group {params['spread']} may be on {away[0]}, which is offline."
        raise Failure("roll_unfinished", cause, fix="Bring the node back, then run again.")


def _group(api: Api, base: str) -> list[str | None] | None:
    """The VM's name, its owner, and its spread if it has not passed its checks."""
    vm = config_at(api, base)
    # A record of a later release may be anyone's.
    with suppress(Failure):
        return [vm.name, owner_of(vm), roll.spread if (roll := roll_of(vm)) else None]
    return None
