"""The whole plan: the VMs' with the steps inside Windows, its digests, and whether a run may go on. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ...module_utils._core.errors import Failure, of_cluster
from ...module_utils._fleet.findings import listed
from ...module_utils._fleet.plan import Orphan, PlannedStep, PlannedVm, digest_of
from .report import placed

VERSION = 1
_PUBLIC = (
    "name",
    "vmid",
    "node",
    "placed",
    "action",
    "adopted_from",
    "planned",
    "restart",
    "pending",
    "waiting",
    "rebuild",
    "unfinished",
    "changes",
    "steps",
    "warnings",
)
_NOTHING: dict[str, Any] = {
    "vmid": None,
    "node": None,
    "placed": False,
    "adopted_from": None,
    "planned": True,
    "restart": False,
    "rebuild": None,
    "unfinished": None,
}


def conclude(
    vms: Mapping[str, PlannedVm | None],
    guests: Mapping[str, Sequence[PlannedStep]],
    templates: Sequence[PlannedVm],
    orphans: Sequence[Orphan],
    findings: Mapping[str, Any],
    members: Mapping[str, Mapping[str, Any]] | None = None,
    clusters: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """The plan's JSON. A host that is only in `guests` has no VM of ours.

    By host, `members` has domain_join's results, and `clusters` the names, if the inventory has several.
    """
    building = [each for each in templates if each["steps"]]
    entries: list[dict[str, Any]] = [
        _entry(host, vms.get(host), guests.get(host, ()), (members or {}).get(host, {}), building, host in vms)
        | ({"cluster": clusters.get(host)} if clusters else {})
        for host in sorted({*vms, *guests})
    ]
    entries += map(_orphan, orphans)
    differs = any(has_work(each) or not _is_idle(each) for each in entries)
    broken = any(vm and vm["broken"] for vm in vms.values())
    drift = differs or broken or any(each["action"] != "none" for each in templates) or bool(findings["problems"])
    return {
        "version": VERSION,
        "drift": drift,
        "digest": _whole_digest(entries, templates),
        "totals": _totals(entries),
        **({"clusters": _by_cluster(entries)} if clusters else {}),
        "problems": findings["problems"],
        "notices": findings["notices"],
        "templates": [{**{key: dict(each)[key] for key in _PUBLIC}, **_cluster_of(each)} for each in templates],
        "vms": entries,
    }


def has_work(entry: Mapping[str, Any]) -> bool:
    return bool(entry["steps"] or entry.get("builds_template") or not entry["planned"])


def refuse_outdated(plan: Mapping[str, Any], approved: Collection[str], concerned: Collection[str] | None) -> None:
    """The whole plan's digest will do, or else that of each VM which has something to do, or is `concerned`."""
    if plan["digest"] in approved:
        return
    vms = [each for each in plan["vms"] if each["action"] != "orphan"]
    busy = (
        each
        for each in vms
        if (has_work(each) or each["unfinished"] if concerned is None else each["host"] in concerned)
    )
    unapproved = [placed(each["name"], each.get("cluster")) for each in busy if each["digest"] not in approved]
    by_vm = any(each["digest"] in approved for each in vms)
    if by_vm and not unapproved:
        return
    what = f"The plan for {listed(unapproved)}" if by_vm else "The plan"
    raise Failure(
        "plan_outdated",
        f"{what} is no longer the one that plan_digest names: the inventory, the cluster or the limit has changed "
        "since. Nothing was done.",
        fix="Run drawbridge.proxmox.plan again with the same inventory and limit, review it, and give its digest.",
    )


def _entry(
    host: str,
    vm: PlannedVm | None,
    inside: Sequence[PlannedStep],
    joined: Mapping[str, Any],
    building: Sequence[PlannedVm],
    is_declared: bool,
) -> dict[str, Any]:
    empty = {**_blank(host, "none"), "planned": not is_declared}
    entry: dict[str, Any] = {key: dict(vm)[key] for key in _PUBLIC} if vm else empty
    source = vm and (vm["template"], vm.get("cluster"))
    template = (
        " ".join(each["fingerprint"] for each in building if (each["name"], each.get("cluster")) == source) or None
    )
    action = "update" if inside and entry["action"] == "none" else entry["action"]
    waits = entry["rebuild"] or entry["unfinished"] == "rebuild"
    rolling = [entry["rebuild"], entry["unfinished"], vm and entry["rebuild"] and vm["sources"]]
    differs = joined.get("differs", [])
    return {
        **entry,
        "host": host,
        "action": "rebuild" if waits and action in ("none", "update") else action,
        "restart": entry["restart"] or (entry["action"] != "create" and any(step["disruption"] for step in inside)),
        "steps": [{"restarts": int(step["disruption"] == "restart"), **step} for step in (*entry["steps"], *inside)],
        "member": joined.get("member"),
        "differs": differs,
        "builds_template": template is not None,
        "digest": digest_of([host, vm and vm["fingerprint"], template, inside, *filter(None, [*rolling, differs])]),
    }


def _orphan(orphan: Orphan) -> dict[str, Any]:
    where = {"vmid": orphan["vmid"], "node": orphan["node"], "owner": orphan["owner"], "host": None}
    return {
        **_blank(orphan["name"], "orphan"),
        **where,
        **_cluster_of(orphan),
        "digest": digest_of(["orphan", orphan["vmid"], orphan["uuid"]]),
    }


def _whole_digest(entries: Sequence[Mapping[str, Any]], templates: Sequence[PlannedVm]) -> str:
    """A VM's own digest lacks the cluster's name, since it has to hold under any limit."""
    parts = [*((each, each["digest"]) for each in entries), *((each, each["fingerprint"]) for each in templates)]
    return digest_of(sorted(of_cluster(each.get("cluster"), digest) for each, digest in parts))


def _cluster_of(planned: PlannedVm | Orphan) -> dict[str, str]:
    return {"cluster": planned["cluster"]} if "cluster" in planned else {}


def _by_cluster(entries: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, int]]:
    names = sorted({each["cluster"] for each in entries if each["cluster"]})
    return {name: _totals([each for each in entries if each["cluster"] == name]) for name in names}


def _blank(name: str, action: str) -> dict[str, Any]:
    lists: dict[str, Any] = {key: [] for key in ("pending", "waiting", "changes", "steps", "warnings", "differs")}
    return {"name": name, "action": action, "member": None, **_NOTHING, **lists}


def _is_idle(entry: Mapping[str, Any]) -> bool:
    return entry["action"] == "none" and not any(entry[key] for key in ("restart", "waiting", "unfinished", "differs"))


def _totals(entries: Sequence[Mapping[str, Any]]) -> dict[str, int]:
    counts = Counter(each["action"] for each in entries)
    return {
        **{action: counts[action] for action in ("create", "update", "adopt", "remove", "rebuild", "orphan")},
        "restart": sum(each["restart"] for each in entries),
        "waiting": sum(bool(each["waiting"] or each["differs"]) for each in entries),
        "unchecked": sum(each["unfinished"] in ("restart", "patch") for each in entries),
        "not_planned": sum(not each["planned"] for each in entries),
        "unchanged": sum(each["planned"] and _is_idle(each) for each in entries),
    }
