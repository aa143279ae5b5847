"""The vm module: read, plan, check, and say what came of it."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from .._core.options import Params
from .._pve.cluster import Cluster, Listed
from .._pve.guest.lookup import Lookup
from .._pve.guest.model import Vm
from .._pve.guest.seed_names import NEW
from .._pve.guest.sight import absence
from .._pve.snippets.store import SnippetStore
from .._runner import Context, Module, Plan
from .boot.readiness import Readiness
from .checks import check_steps
from .finding import as_stored, existing
from .hazards import hazards
from .neighbours import check_addresses
from .notices import notices
from .options import OPTIONS
from .plan import VmPlan, check_owner, check_params, plan_removal, plan_vm
from .remote import RemoteVm
from .seed.effects import effects
from .seed.files import SeedFiles
from .seed.leftovers import Leftovers
from .seed.sparing import serving_clones, serving_snapshots
from .settings import with_tag_style
from .steps import VmStep, diff
from .survey import Survey
from .volume_guards import check_volumes

# Longer than it takes to ask a guest that is up.
_LONG_WAIT_SECONDS = 2


def prepare(context: Context, params: Params) -> Plan[VmStep]:
    check_params(params)
    cluster = context.cluster
    lookup = Lookup(cluster, params["timeout"])
    before = existing(lookup, params)
    if before:
        check_owner(params, before)
        params = as_stored(params, before)
    seed_files = SeedFiles(cluster, SnippetStore(cluster, context.gateway, params["node_addresses"]), params)
    leftovers = Leftovers(cluster, lookup, seed_files, params)
    if params["state"] == "absent":
        outcome = _plan_absence(cluster, leftovers, before)
    else:
        situation = Survey(cluster, lookup, seed_files, params).situation(before)
        outcome = plan_vm(with_tag_style(cluster.api, params, before or situation.source), situation)
    if before and outcome.vm:
        outcome = replace(outcome, steps=serving_snapshots(seed_files, before, outcome.vm, outcome.steps))
    outcome = replace(outcome, steps=serving_clones(cluster, seed_files, before, outcome.steps))
    if before:
        check_volumes(cluster, before, outcome.steps)
    if located := outcome.vm or before:
        check_steps(cluster, seed_files, outcome.steps, located.node)
    check_addresses(context, params, before, outcome)
    remote = RemoteVm(cluster, lookup, seed_files, leftovers, params, before)
    readiness = Readiness(context, params, before, outcome.vm, outcome.steps)
    result = partial(_result, context, params, before, outcome, readiness)

    def report() -> dict[str, Any]:
        after, began = remote.finish(), time.monotonic()
        with remote.blaming_its_removal():
            facts = result(after, remote.apply)
        if facts.get("host_keys") or facts["addresses"]:
            # The guest was asked by its id.
            remote.current(anew=time.monotonic() - began > _LONG_WAIT_SECONDS or bool(outcome.steps))
        return facts

    return Plan(outcome.steps, remote.apply, diff, predict=lambda: result(outcome.vm, None), report=report)


def _plan_absence(cluster: Cluster, leftovers: Leftovers, vm: Vm | None) -> VmPlan:
    if vm is None:
        return VmPlan([*leftovers.without_vm()], None)
    saved = cluster.named_by(Listed(int(vm.vmid or 0), vm.node, vm.name, None), snapshots_only=True)
    memory = sorted(word for word in saved if f"vm-{vm.vmid}-state-" in word)
    return plan_removal(vm, leftovers.of(vm, saved), memory)


def _result(
    context: Context,
    params: Params,
    before: Vm | None,
    outcome: VmPlan,
    readiness: Readiness,
    after: Vm | None,
    apply: Callable[[VmStep], None] | None,
) -> dict[str, Any]:
    """`apply` is None in check mode."""
    lost = {"destroyed_volumes": [volume for step in outcome.steps for volume in step.destroys]}
    if after is None:
        return {**_absent(before), **({} if before else absence(context.cluster, params)), **lost}
    cloud_init = effects(before, after, outcome.steps, new_id=outcome.new_instance_id)
    remarks = notices(params, before, after, outcome.steps, cloud_init)
    for notice in (*remarks, *hazards(context.cluster, params, after)):
        context.warn(notice)
    reach = readiness.reach(after, cloud_init, apply)
    return {**_facts(after), **reach, **lost, "cloud_init": asdict(cloud_init)}


def _absent(before: Vm | None) -> dict[str, Any]:
    gone = {"vmid": before and before.vmid, "name": before and before.name, "node": before and before.node}
    gone["ostype"] = before and before.config.get("ostype", "other")
    return {**gone, "status": "absent", "addresses": [], "pending": []}


def _facts(vm: Vm) -> dict[str, Any]:
    return {
        "vmid": vm.vmid,
        "name": vm.name,
        "node": vm.node,
        "status": vm.status,
        "pending": list(vm.pending),
        "ostype": vm.config.get("ostype", "other"),
        "uuid": vm.uuid if vm.uuid != NEW else None,
        "uptime": vm.uptime if vm.running else 0,
        "cloud_init_user": vm.config.get("ciuser", "").strip() or None,
    }


VM = Module("vm", OPTIONS, prepare)
