"""The snapshot module: find the VM, plan, check, and say what came of it."""

from __future__ import annotations

import time
from functools import reduce
from typing import Any

from .._core.options import Params
from .._pve.guest.lookup import Lookup
from .._pve.guest.sight import absence
from .._pve.session import Session
from .._runner import Module, Plan, without_steps
from .ages import age_of, as_listed
from .finding import named_vm, not_found
from .model import SnapshotStep, Take
from .options import OPTIONS, check_params
from .plan import diff, notices, plan_expiry, plan_snapshot, predict
from .remote import RemoteSnapshots, require_support


def prepare(session: Session, params: Params) -> Plan[SnapshotStep]:
    check_params(params)
    vm = named_vm(Lookup(session.cluster, params["timeout"]), params)
    if vm is None:
        return _without_vm(session, params)
    remote, name = RemoteSnapshots(session, vm, params["timeout"], params["owner"]), params["snapshot"]
    before, now = remote.read_settled(name), time.time()
    rolls_back = params["state"] == "rolled_back" and name in before.snapshots
    steps = plan_snapshot(params, before, remote.saved_config(name) if rolls_back else {})
    if any(isinstance(step, Take) for step in steps):
        require_support(session.cluster.api, vm)
    steps += plan_expiry(params, reduce(predict, steps, before), now)
    kept = before.snapshots.get(name) if params["state"] != "absent" else None
    age = {"age": age_of(kept, now)} if kept else {}
    for notice in notices(params, before, now):
        session.warn(notice)
    return Plan(
        steps,
        remote.apply,
        diff,
        predict=lambda: {**as_listed(reduce(predict, steps, before), now), **age},
        report=lambda: {**as_listed(remote.reread() if steps else before, now), **age},
    )


def _without_vm(session: Session, params: Params) -> Plan[SnapshotStep]:
    if params["state"] != "absent":
        raise not_found(session.cluster, params)
    facts: dict[str, Any] = {"vmid": None, "name": None, "node": None, **absence(session.cluster, params)}
    facts.update(snapshots=[], current=None)
    return without_steps(facts)


SNAPSHOT = Module("snapshot", OPTIONS, prepare)
