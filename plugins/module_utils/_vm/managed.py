"""One VM under one set of options. Each stage can be called alone: read, plan, check, apply and wait."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import cached_property
from typing import Any

from .._core.options import Params
from .._pve.cluster import Listed
from .._pve.guest.cloud_record import waiting_for_restart
from .._pve.guest.lookup import Lookup
from .._pve.guest.model import Vm
from .._pve.guest.seed_names import NEW
from .._pve.guest.sight import absence
from .._pve.guest.source import host_key_alias
from .._pve.session import Session
from .adoption import naming_notices
from .arrival.notices import arrival_notices
from .arrival.outlook import Outlook, cloud_init_result
from .boot.readiness import Readiness
from .checks import check_steps
from .finding import as_stored, existing, not_to_be_made
from .growing import with_growth
from .hazards import hazards
from .notices import notices
from .plan import Situation, VmPlan, check_owner, plan_removal, plan_vm
from .remote import RemoteVm
from .seed.files import SeedFiles
from .seed.leftovers import Leftovers
from .seed.sparing import serving_clones, serving_snapshots
from .steps import VmStep
from .survey import Survey
from .tags import with_tag_style
from .volume_guards import check_volumes

# Longer than it takes to ask a guest that is up.
_LONG_WAIT_SECONDS = 2


class ManagedVm:
    """Making one reads the VM. `before` is None if there is none."""

    def __init__(self, session: Session, params: Params) -> None:
        self._session = session
        self._cluster = cluster = session.cluster
        self._lookup = Lookup(cluster, params["timeout"])
        if params["state"] != "absent" and cluster.is_likely_new(params["name"], params["vmid"]):
            cluster.api.open_spare_connections()
        self.before = existing(self._lookup, params)
        if self.before is None and params.get("create") is False and params["state"] != "absent":
            raise not_to_be_made(cluster, params)
        self.params = with_growth(as_stored(params, self.before), self.before)
        self._seed_files = SeedFiles(cluster, session.snippets, self.params)
        self._leftovers = Leftovers(cluster, self._lookup, self._seed_files, self.params)
        self.survey = Survey(cluster, self._lookup, self._seed_files, self.params)

    @property
    def is_new(self) -> bool:
        return self.before is None and self.params["state"] != "absent"

    def plan(self, situation: Situation | None = None) -> VmPlan:
        """Reads what else it needs, unless `situation` has that."""
        before = self.before
        if before:
            check_owner(self.params, before)
        if self.params["state"] == "absent":
            plan = self._plan_absence()
        else:
            situation = situation or self.survey.situation(before)
            plan = plan_vm(with_tag_style(self._cluster.api, self.params, before or situation.source), situation)
        steps = serving_snapshots(self._seed_files, before, plan.vm, plan.steps) if before and plan.vm else plan.steps
        return replace(plan, steps=serving_clones(self._cluster, self._seed_files, before, steps))

    def check(self, plan: VmPlan) -> None:
        """Refuses a plan that cannot work, or that would harm another guest's disk."""
        if self.before:
            check_volumes(self._cluster, self.before, plan.steps)
        if located := plan.vm or self.before:
            check_steps(self._cluster, self._seed_files, plan.steps, located.node)

    def apply(self, step: VmStep) -> None:
        self._remote.apply(step)

    def current(self, *, anew: bool = False) -> Vm:
        """The VM after the steps so far."""
        return self._remote.current(anew=anew)

    def finish(self) -> Vm | None:
        """After the last step, for a caller that does not `wait`."""
        return self._remote.finish()

    def wait(self, plan: VmPlan, readiness: Readiness) -> dict[str, Any]:
        """After the last step: waits for the guest, and returns the module's result."""
        remote = self._remote
        after, began = remote.finish(), time.monotonic()
        with remote.blaming_its_removal():
            result = self._reached(plan, after, readiness, remote)
        if result.get("host_keys") or result["addresses"]:
            # The guest was asked by its id.
            remote.refuse_replaced(look=time.monotonic() - began > _LONG_WAIT_SECONDS or bool(plan.steps))
        return result

    def predict(self, plan: VmPlan, readiness: Readiness) -> dict[str, Any]:
        """The result that `wait` would give. A guest that already runs is asked."""
        return self._reached(plan, plan.vm, readiness, None)

    def describe(self, plan: VmPlan, after: Vm | None) -> dict[str, Any]:
        """What of the result does not depend on the guest. It also gives the warnings."""
        return self._of_the_vm(plan, after) | (self._of_cloud_init(plan.outlook, after) if after else {})

    def _reached(self, plan: VmPlan, after: Vm | None, readiness: Readiness, remote: RemoteVm | None) -> dict[str, Any]:
        result = self._of_the_vm(plan, after)
        if after is None:
            return result
        result |= readiness.reach(after, plan.outlook, remote)
        return result | self._of_cloud_init(
            replace(plan.outlook, record=readiness.record or plan.outlook.record), after
        )

    def _of_cloud_init(self, outlook: Outlook, after: Vm) -> dict[str, Any]:
        for notice in arrival_notices(after, outlook.record):
            self._session.warn(notice)
        return {"pending": waiting_for_restart(after, outlook.record), "cloud_init": cloud_init_result(outlook, after)}

    def _of_the_vm(self, plan: VmPlan, after: Vm | None) -> dict[str, Any]:
        before, params = self.before, self.params
        lost = {"destroyed_volumes": [volume for step in plan.steps for volume in step.destroys]}
        if after is None:
            return {**_absent(before), **({} if before else absence(self._cluster, params)), **lost}
        for notice in naming_notices(self._cluster, params, before):
            self._session.warn(notice)
        for notice in (
            *notices(params, before, after, plan.steps, plan.outlook),
            *hazards(self._cluster, params, after),
        ):
            self._session.warn(notice)
        return {**_facts(after), **lost}

    @cached_property
    def _remote(self) -> RemoteVm:
        return RemoteVm(self._cluster, self._lookup, self._seed_files, self._leftovers, self.params, self.before)

    def _plan_absence(self) -> VmPlan:
        vm = self.before
        if vm is None:
            return VmPlan([*self._leftovers.without_vm()], None)
        saved = self._cluster.named_by(Listed(int(vm.vmid or 0), vm.node, vm.name, None), snapshots_only=True)
        memory = sorted(word for word in saved if f"vm-{vm.vmid}-state-" in word)
        return plan_removal(vm, self._leftovers.of(vm, saved), memory)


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
        "ostype": vm.config.get("ostype", "other"),
        "uuid": vm.uuid if vm.uuid != NEW else None,
        "host_key_alias": host_key_alias(vm) if vm.uuid not in (None, NEW) else None,
        "uptime": vm.uptime if vm.running else 0,
        "cloud_init_user": vm.config.get("ciuser", "").strip() or None,
    }
