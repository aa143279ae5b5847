"""The VMs that carry an owner's mark, and that the fleet does not declare."""

from __future__ import annotations

from collections.abc import Collection

from .._core.errors import Failure
from .._pve.api import Api
from .._pve.cluster import Cluster
from .._pve.guest.building import is_template_or_becoming_one
from .._pve.guest.lookup import config_at
from .._pve.guest.owners import known_owner
from .._roll.spare import SPARE_OWNER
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
        if owner in owners and owner != SPARE_OWNER
    ]


def _mark(api: Api, base: str) -> tuple[str, str | None, str | None]:
    """Without an owner for a VM that is never an orphan."""
    vm = config_at(api, base)
    owner = known_owner(vm)
    is_being_made = vm.config.get("lock") in ("clone", "create")
    return vm.name, vm.uuid, None if not owner or is_being_made or is_template_or_becoming_one(vm) else owner
