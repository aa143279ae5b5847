"""The VMs that carry an owner's mark, and that the fleet does not declare."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from .._core.errors import Failure
from .._pve.api import Api
from .._pve.cluster import Cluster
from .._pve.guest.lookup import config_at
from .._pve.guest.mark import owner_of
from .findings import Findings
from .plan import Orphan


def find_orphans(
    cluster: Cluster, owners: Collection[str], declared: Collection[int | None], findings: Findings
) -> list[Orphan]:
    """No listing has the marks, so this costs a request for each VM whose id is not among the `declared`."""
    others = {guest.vmid: guest for guest in cluster.guests() if not guest.container and guest.vmid not in declared}
    for node in sorted({guest.node for guest in others.values() if not cluster.is_online(guest.node)}):
        cause = f"The node {node} is offline, so its VMs were not searched for orphans."
        findings.add("nodes", Failure("node_offline", cause, fix="Plan again when it is back."), fatal=False)
    marks = cluster.read_each(_mark, list(others.values()), certain=False, live=True)
    return [
        Orphan(name=name, vmid=vmid, uuid=uuid, node=others[vmid].node, owner=owner)
        for vmid, (name, uuid, owner) in sorted(marks.items())
        if owner in owners
    ]


def _mark(api: Api, base: str) -> tuple[str, str | None, str | None]:
    vm = config_at(api, base)
    # A mark of a later release may be anyone's.
    with suppress(Failure):
        return vm.name, vm.uuid, owner_of(vm)
    return vm.name, vm.uuid, None
