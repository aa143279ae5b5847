"""Finds all that would make a migration fail, or be undone by HA. Proxmox's own check knows only a part of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..._core.errors import Failure
from ..._core.waiting import attempts
from ..._pve.api import path
from ..._pve.cluster import Cluster, Listed
from ..._pve.guest.lookup import vm_path
from ..._pve.guest.model import Drive, Vm
from ..._pve.ha import HaRule, read_resource, read_rules, sid_of
from ..._pve.refusals import Refused
from ..availability.names import purpose_of
from ..availability.steps import LeaveHaRule
from ..obstacles import SHUT_DOWN, Obstacle, is_local, local_hardware, mapped_slots, worded
from ..steps import Clone, Migrate, MoveDisk, VmStep

_NOT_LIVE = ("amd-sev", "intel-tdx")


def check_migration(cluster: Cluster, step: Migrate, steps: Sequence[VmStep]) -> None:
    vm, node = step.vm, step.node
    source = next((each.source for each in steps if isinstance(each, Clone)), None)
    answer = preconditions(cluster, source or vm, step.patience, needed=source is None)
    found = [*step.obstacles, *local_hardware(vm, cluster.storages), *_of_devices(vm, node, answer)]
    found += missing_bridges(cluster, step.bridges, step.before, node)
    if source is None and node in cluster.in_maintenance:
        fix = f"Use another node, or end it with: ha-manager crm-command node-maintenance disable {node}"
        found.append(Obstacle(f"{node} is in maintenance", f"{fix}."))
    if source is None:
        found += [*_of_volumes(cluster, step, steps), *_of_bases(cluster, vm)]
        found += _of_ha(cluster, step, steps, answer) if step.by_ha else ()
    if found:
        causes, fixes = worded(found)
        cause = f"{vm} cannot migrate from {step.before} to {node}: {causes}."
        raise Failure("migration_blocked", cause, fix=fixes, about=("node",))


def preconditions(cluster: Cluster, vm: Vm, patience: float, *, needed: bool) -> Mapping[str, Any]:
    """Proxmox's own findings. Unless they are `needed`, a refusal means that none are known."""
    if vm.vmid is None or not (needed or mapped_slots(vm)):
        return {}
    for _attempt in attempts(patience, first_pause=0.5, tell=cluster.api.waiting_for(f"a lock on {vm}")):
        try:
            return dict(cluster.api.get(vm_path(vm, "migrate")))
        except Refused as refused:
            if refused.hibernated or not needed:
                return {}
            if not refused.busy:
                raise
            busy = refused
    raise busy


def missing_mappings(vm: Vm, node: str, answer: Mapping[str, Any]) -> Iterator[Obstacle]:
    for slot in sorted(set(_against(node, answer).get("unavailable-resources", ())) & set(mapped_slots(vm))):
        fix = f"Add {node} to it under Datacenter, Resource Mappings."
        yield Obstacle(f"the mapping of {slot} has nothing on {node}", fix)


def missing_bridges(cluster: Cluster, bridges: Sequence[str], home: str, node: str) -> Iterator[Obstacle]:
    """Nothing is known of one that the token does not see on the VM's own node either."""
    lacking = set(bridges) - set(cluster.bridges(node, bridges)) if bridges else set()
    for bridge in sorted(lacking & set(cluster.bridges(home)) if lacking else ()):
        yield Obstacle(f"{node} has no bridge {bridge}", f"Create {bridge} on {node}, or use another bridge or node.")


def replication_targets(cluster: Cluster, vm: Vm) -> list[str]:
    jobs = cluster.api.get(path("nodes", vm.node, "replication"), guest=vm.vmid)
    return sorted(job["target"] for job in jobs if not job.get("remove_job"))


def _against(node: str, answer: Mapping[str, Any]) -> Mapping[str, Any]:
    return dict(answer.get("not_allowed_nodes", {}).get(node, {}))


def _of_devices(vm: Vm, node: str, answer: Mapping[str, Any]) -> Iterator[Obstacle]:
    yield from missing_mappings(vm, node, answer)
    known = answer.get("mapped-resource-info", {})
    held = [slot for slot in mapped_slots(vm) if not known.get(slot, {}).get("live-migration")]
    held += [key for key in _NOT_LIVE if key in vm.config]
    held += [each for each in answer.get("local_resources", ()) if each.startswith("clipboard")]
    if vm.running and held:
        yield Obstacle(f"{', '.join(held)} cannot move while the VM runs", SHUT_DOWN)


def _of_volumes(cluster: Cluster, step: Migrate, steps: Sequence[VmStep]) -> Iterator[Obstacle]:
    vm, node, storages = step.vm, step.node, cluster.storages
    targets = replication_targets(cluster, vm) if vm.running else []
    if targets and node not in targets:
        fix = f"Add a replication job for {node}, or move it to {' or '.join(targets)}."
        yield Obstacle(f"it is replicated, but not to {node}", fix)
    saved = cluster.named_by(Listed(int(vm.vmid or 0), vm.node, vm.name, None), snapshots_only=True)
    moved = {each.volume for each in steps if isinstance(each, MoveDisk) and each.node}
    remove = f"Remove the snapshots that hold it; qm listsnapshot {vm.vmid} lists them."
    for volume in sorted(each for each in saved - moved if is_local(each, storages) and ":snippets/" not in each):
        drive = Drive(volume, None, cdrom=":iso/" in volume)
        home = storages[drive.storage]
        landing = storages[step.storage_map.get(home.name, home.name)]
        if drive.cloud_init or f"vm-{vm.vmid}-state-" in volume:
            continue
        if drive.cdrom:
            yield Obstacle(f"a snapshot has the local ISO {volume}", remove)
        elif not (home.type in ("zfspool", "btrfs") or drive.format == "qcow2") or landing.type != home.type:
            yield Obstacle(f"{volume} has snapshots, which cannot go from {home.name} to {landing.name}", remove)
        elif vm.running and not (node in targets and home.type == "zfspool"):
            yield Obstacle(f"{volume} has snapshots, which cannot move while the VM runs", f"{SHUT_DOWN} {remove}")


def _of_bases(cluster: Cluster, vm: Vm) -> Iterator[Obstacle]:
    """A linked clone's volume has its base in its name, except on thin LVM, where it does not need it."""
    bases = (drive for drive in vm.drives.values() if vm.template and drive.holds_data)
    for drive in (drive for drive in bases if is_local(drive.volume, cluster.storages)):
        listing = cluster.api.get(path("nodes", vm.node, "storage", drive.storage, "content"))
        if ids := sorted({str(each["vmid"]) for each in listing if each["volid"].startswith(f"{drive.volume}/")}):
            fix = "Keep it here, and make a template of the same name on the other node."
            yield Obstacle(f"the linked clones {', '.join(ids)} rest on {drive.volume}", fix)


def _of_ha(cluster: Cluster, step: Migrate, steps: Sequence[VmStep], answer: Mapping[str, Any]) -> Iterator[Obstacle]:
    vm, node, sid = step.vm, step.node, sid_of(step.vm.vmid)
    if vm.ha_state == "error":
        fix = f"Remove the cause, then clear the state: ha-manager set {sid} --state disabled."
        yield Obstacle("it is in the HA state error, in which HA takes no request", fix)
    there = {str(guest.vmid) for guest in cluster.guests() if guest.node == node}
    partners = [each for each in answer.get("dependent-ha-resources", ()) if each.partition(":")[2] not in there]
    if partners:
        fix = f"Move them all with: ha-manager migrate {sid} {node}. Or leave node out."
        yield Obstacle(f"HA would take {', '.join(partners)} along, for a rule of positive affinity", fix)
    left = {each.name for each in steps if isinstance(each, LeaveHaRule)}
    try:
        rules = [rule for rule in read_rules(cluster.api) if sid in rule.members]
        resource = read_resource(cluster.api, vm.vmid)
    except Refused as refused:
        if refused.code != "permission_denied":
            raise
        rules, resource = [], None
    in_force = [rule for rule in rules if not (rule.disabled or rule.dropped or rule.name in left)]
    released = _others(rules, "negative") - _others(in_force, "negative")
    rivals = {
        each: [rival["sid"] for rival in _against(each, answer).get("blocking-ha-resources", ())]
        for each in cluster.nodes
    }
    taken = {each for each, sids in rivals.items() if set(sids) - released}
    if node in taken:
        fix = f"Move {', '.join(rivals[node])} away first, or use another node."
        if any(purpose_of(rule.name) == "spread" and rule.members.intersection(rivals[node]) for rule in in_force):
            fix = "HA lets no two members of a spread share a node. For a drain, set provision_spread: null meanwhile."
        yield Obstacle(f"an HA rule keeps it apart from {', '.join(rivals[node])} on {node}", fix)
    for rule in (rule for rule in in_force if rule.kind == "nodes"):
        usable = set(cluster.online_nodes) - cluster.in_maintenance
        if _sends_back(rule, node, usable, taken, failback=rule.failback and (not resource or resource.failback)):
            fix = f"Leave node out, or give {node} the highest priority in {rule.name}."
            yield Obstacle(f"HA would move it away again, because its rule or group {rule.name} prefers others", fix)


def _others(rules: Sequence[HaRule], kind: str) -> set[str]:
    return {sid for rule in rules if rule.kind == kind for sid in rule.members}


def _sends_back(rule: HaRule, node: str, usable: set[str], taken: set[str], *, failback: bool) -> bool:
    ranks = {each: rule.nodes.get(each, -1) for each in usable if each in rule.nodes or not rule.strict}
    if node not in ranks:
        return node in usable
    best = {each for each, rank in ranks.items() if rank == max(ranks.values())}
    return failback and node not in best and bool(best - taken)
