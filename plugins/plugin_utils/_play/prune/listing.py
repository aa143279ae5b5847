"""What prune removes, as text for people and as data. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ....module_utils._core.errors import of_cluster
from ..._controller.failures import as_fields
from .removals import Removal


def as_data(removals: Sequence[Removal], *, done: bool) -> dict[str, Any]:
    vms = [
        {
            **{key: dict(each.orphan)[key] for key in ("name", "vmid", "node", "owner")},
            **({"cluster": each.cluster} if each.cluster else {}),
            "status": _status(each, done=done),
            "steps": each.steps,
            "destroyed_volumes": each.destroyed_volumes,
            **as_fields(each.failure),
        }
        for each in removals
        if each.orphan
    ]
    files = dict.fromkeys(of_cluster(each.cluster, step) for each in removals if not each.orphan for step in each.steps)
    return {"vms": vms, "leftovers": list(files)}


def as_lines(data: dict[str, Any], failures: Sequence[str], clusters: Collection[str]) -> Iterator[str]:
    """`clusters` are those that were searched, if the inventory has several."""
    for vm in data["vms"]:
        cluster = f"cluster {vm['cluster']}, " if "cluster" in vm else ""
        yield f"{vm['name']} ({cluster}VM {vm['vmid']} on {vm['node']}, owner {vm['owner']}): {vm['status']}".strip()
        yield from (f"    {step}" for step in vm["steps"])
        yield from (f"    loses {volume}" for volume in vm["destroyed_volumes"])
    if data["leftovers"]:
        yield "Left by a removal that was cut off:"
        yield from (f"    {step}" for step in data["leftovers"])
    if not (data["vms"] or data["leftovers"]):
        yield from [of_cluster(name, "There is no orphan.") for name in sorted(clusters)] or ["There is no orphan."]
    yield from failures


def _status(removal: Removal, *, done: bool) -> str:
    if removal.protected:
        return "kept: protected"
    if removal.failure:
        return "FAILED" if done else "cannot be removed"
    return "removed" if done else "would be removed"
