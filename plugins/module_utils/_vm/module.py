"""The vm module: read, plan, check, and say what came of it."""

from __future__ import annotations

import time
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from .._cluster import Cluster, Listed
from .._guest.addresses import static_addresses
from .._guest.lookup import Lookup
from .._guest.model import Vm
from .._guest.seed_names import NEW
from .._options import Params
from .._runner import Context, Module, Plan
from .._snippet_store.store import SnippetStore
from .checks import check_steps
from .finding import absence, as_stored
from .hazards import hazards
from .notices import notices
from .options import OPTIONS
from .plan import Outcome, check_owner, check_params, plan_removal, plan_vm
from .readiness import Guest
from .remote import RemoteVm
from .seed.effects import effects
from .seed.files import SeedFiles
from .seed.leftovers import Leftovers
from .seed.sparing import serving_clones, serving_snapshots
from .steps import Power, Step, diff
from .survey import Survey
from .volume_guards import check_volumes

# Longer than it takes to ask a guest that is up.
_LONG_WAIT_SECONDS = 2


def prepare(context: Context, params: Params) -> Plan[Step]:
    check_params(params)
    cluster = context.cluster
    lookup = Lookup(cluster, params["timeout"])
    seed_files = SeedFiles(cluster, SnippetStore(cluster, context.gateway, params["node_addresses"]), params)
    leftovers = Leftovers(cluster, lookup, seed_files, params)
    survey = Survey(cluster, lookup, seed_files, params)
    before = survey.existing()
    if before:
        check_owner(params, before)
        params = as_stored(params, before)
    if params["state"] == "absent":
        outcome = _plan_absence(cluster, leftovers, before)
    else:
        outcome = plan_vm(params, survey.situation(before))
    if before and outcome.vm:
        outcome = replace(outcome, steps=serving_snapshots(seed_files, before, outcome.vm, outcome.steps))
    outcome = replace(outcome, steps=serving_clones(cluster, seed_files, before, outcome.steps))
    if before:
        check_volumes(cluster, before, outcome.steps)
    if located := outcome.vm or before:
        check_steps(cluster, seed_files, outcome.steps, located.node)
    remote = RemoteVm(cluster, lookup, seed_files, leftovers, params, before)
    result = partial(_result, context, params, before, outcome)

    def report() -> dict[str, Any]:
        after, began = remote.finish(), time.monotonic()
        facts = result(after, for_real=True)
        if facts.get("host_keys") or facts["addresses"]:
            # The guest was asked by its id.
            remote.current(anew=time.monotonic() - began > _LONG_WAIT_SECONDS or bool(outcome.steps))
        return facts

    return Plan(outcome.steps, remote.apply, diff, predict=lambda: result(outcome.vm, for_real=False), report=report)


def _plan_absence(cluster: Cluster, leftovers: Leftovers, vm: Vm | None) -> Outcome:
    if vm is None:
        return Outcome([*leftovers.without_vm()], None)
    saved = cluster.named_by(Listed(int(vm.vmid or 0), vm.node, vm.name, None), snapshots_only=True)
    memory = sorted(word for word in saved if f"vm-{vm.vmid}-state-" in word)
    return plan_removal(vm, leftovers.of(vm, saved), memory)


def _result(
    context: Context, params: Params, before: Vm | None, outcome: Outcome, after: Vm | None, *, for_real: bool
) -> dict[str, Any]:
    lost = {"destroyed_volumes": [volume for step in outcome.steps for volume in step.destroys]}
    if after is None:
        return {**_absent(before), **({} if before else absence(context, params)), **lost}
    cloud_init = effects(before, after, outcome.steps, new_id=outcome.new_instance_id)
    for notice in (*notices(params, after, outcome.steps, cloud_init), *hazards(context.cluster, params, after)):
        context.warn(notice)
    started = Power("start") in outcome.steps
    woken = any(isinstance(step, Power) and step.powers_on for step in outcome.steps)
    if after.status != "running" or (woken and not for_real):
        reach = {"addresses": static_addresses(after) if after.running else [], "host_keys": []}
    else:
        provisions = before is None or (started and (cloud_init.delivery == "proxmox" or cloud_init.reprovisions))
        running = (after if for_real or before is None else before).as_running()
        wanted = params["wait_for_address"]
        if wanted == "linux":
            wanted = None if running.windows else "auto"
        reach = _reach(Guest(context, running, params["timeout"], provisions), params, wanted, started)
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


def _reach(guest: Guest, params: Params, wanted_address: str | None, started: bool) -> dict[str, Any]:
    # A silent agent holds one of Proxmox's three workers for 3 s, and a guest that just started is silent.
    addresses = guest.await_addresses(wanted_address) if wanted_address else guest.addresses(ask_agent=not started)
    return {
        "addresses": addresses,
        "host_keys": guest.await_cloud_init(addresses) if params["wait_for_cloud_init"] else [],
    }


VM = Module("vm", OPTIONS, prepare)
