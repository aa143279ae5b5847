"""The snapshot module: find the VM, plan, check, and say what came of it."""

from __future__ import annotations

import time
from dataclasses import asdict
from functools import reduce
from typing import Any

from .._core.errors import Failure
from .._core.options import Params
from .._pve.guest.identity import refuse_other_uuid
from .._pve.guest.lookup import Lookup, refuse_other_name
from .._pve.guest.mark import owner_of
from .._pve.guest.sight import absence
from .._pve.guest.tracker import Tracker
from .._pve.session import Session
from .._runner import Module, Plan, without_steps
from .model import SnapshotHistory, SnapshotStep, Take
from .options import OPTIONS
from .plan import age_of, check_params, diff, notices, plan_snapshot, predict
from .remote import RemoteSnapshots


def prepare(session: Session, params: Params) -> Plan[SnapshotStep]:
    check_params(params)
    lookup = Lookup(session.cluster, params["timeout"])
    vm = lookup.find(params["name"], params["vmid"], owner=params["owner"])
    refuse_other_uuid(vm, params)
    if vm is None:
        return _without_vm(session, params)
    refuse_other_name(vm, params["name"])
    if params["owner"] and owner_of(vm) != params["owner"]:
        raise Failure("vm_not_owned", f"{vm} lacks the mark of {params['owner']}.", fix="Correct owner, name or vmid.")
    api, name = session.cluster.api, params["snapshot"]
    remote = RemoteSnapshots(api, Tracker(api, lookup, vm, params["timeout"]), params["timeout"])
    before = remote.read_settled(name)
    rolls_back = params["state"] == "rolled_back" and name in before.snapshots
    steps = plan_snapshot(params, before, remote.saved_config(name) if rolls_back else {})
    if any(isinstance(step, Take) for step in steps):
        remote.require_support()
    now = time.time()
    age = age_of(params, before, now)
    for notice in notices(params, before, now):
        session.warn(notice)
    return Plan(
        steps,
        remote.apply,
        diff,
        predict=lambda: {**_facts(reduce(predict, steps, before)), **age},
        report=lambda: {**_facts(remote.reread() if steps else before), **age},
    )


def _without_vm(session: Session, params: Params) -> Plan[SnapshotStep]:
    if params["state"] != "absent":
        wanted = f"with the id {params['vmid']}" if params["vmid"] is not None else f"named {params['name']}"
        raise Failure(
            "vm_not_found",
            f"There is no VM {wanted} that {session.cluster.api.login.identity} can see.",
            fix="Correct name or vmid, or grant VM.Audit on the VM.",
        )
    facts: dict[str, Any] = {"vmid": None, "name": None, "node": None, **absence(session.cluster, params)}
    facts.update(snapshots=[], current=None)
    return without_steps(facts)


def _facts(history: SnapshotHistory) -> dict[str, Any]:
    vm = history.vm
    return {
        "vmid": vm.vmid,
        "name": vm.name,
        "node": vm.node,
        "status": vm.status,
        "snapshots": [asdict(snapshot) for snapshot in history.snapshots.values()],
        "current": history.current,
    }


SNAPSHOT = Module("snapshot", OPTIONS, prepare)
