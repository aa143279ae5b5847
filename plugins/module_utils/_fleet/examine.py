"""Reads and plans one VM of a fleet with the vm module's own code, and finds out what stands in the plan's way."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from .._core.errors import Failure
from .._pve.guest.model import Vm
from .._pve.session import Session
from .._vm.creation import is_portable
from .._vm.finding import refuse_unbootable
from .._vm.managed import ManagedVm
from .._vm.plan import Situation, VmPlan
from .checks.needs import Grant, Need, needs_of, needs_of_declaration, needs_of_guest
from .checks.rights import Lack
from .checks.verify import Unmet, Verifier
from .declared import Declared
from .guests import look_at_guest, reading_ahead
from .spreads import unseen_members


@dataclass
class Examined:
    declared: Declared
    before: Vm | None = None
    plan: VmPlan | None = None
    is_new: bool = False
    failures: list[Failure] = field(default_factory=list)
    notices: list[Failure] = field(default_factory=list)  # they stop nothing
    unmet: list[Unmet | Lack] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    result: dict[str, Any] | None = None  # the vm module's, in check mode
    is_settled: bool = False  # whether a task for it would neither write nor wait
    outdated: list[str] = field(default_factory=list)  # of a template: the keys that it was not built from
    vm: ManagedVm | None = None  # None if it could not be read
    picked: str | None = None  # the node that placement has for it
    sources: list[Vm] = field(default_factory=list)  # of a clone whose plan differs with its node, all that it may have
    plan_at_source: VmPlan | None = None  # that clone's plan on the node of the first of them

    @property
    def is_placed(self) -> bool:
        """Whether its node was picked by load."""
        moves = self.before is not None and self.picked not in (None, self.before.node)
        return (self.is_new or moves) and not self.declared.params["node"] and not self.declared.builds

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            # Another run is at work on a locked VM, and its own task waits for that.
            found = self.notices if failure.code == "vm_locked" else self.failures
            found += [] if any(each.code == failure.code for each in found) else [failure]


ByLabel: TypeAlias = Mapping[str | None, Sequence[Examined]]  # only a template has several: its copies


@dataclass(frozen=True)
class Examiner:
    session: Session
    verifier: Verifier
    agent_commands: frozenset[str]
    for_hosts: bool  # whether these are the VMs of an inventory's hosts, which have to boot
    asks_guests: bool

    def read(self, declared: Declared) -> Examined:
        """The VM as it is. `complete` plans it."""
        found = Examined(declared)
        with found.noting():
            # No plan waits for a lock or a guest.
            found.vm = ManagedVm(self._session_of(found), {**declared.params, "timeout": 0, **self._without_waits})
            found.before, found.is_new = found.vm.before, found.vm.is_new
        return found

    def complete(self, found: Examined, copies: Sequence[Examined]) -> Examined:
        """For the node that has been picked since `read`, if any. `copies` are of its source, if that is declared."""
        session, vm = self._session_of(found), found.vm
        if vm:
            with found.noting(), reading_ahead(session, vm) if self.asks_guests else nullcontext():
                found.plan = self._plan_new(vm, found, copies) if found.is_new else _plan_existing(vm, found.picked)
        if vm and found.plan:
            self.verify(found, found.plan, vm)
        elif vm and found.is_new:
            self._check_without_plan(found, vm)
        if vm and found.plan and self.for_hosts and not found.failures:
            with found.noting():
                self._predict(session, vm, found, found.plan)
        return found

    def verify(self, found: Examined, plan: VmPlan, vm: ManagedVm | None, *more: Need) -> None:
        """The needs come first, since they name every problem, and privileges too. The VM's own check has the rest."""
        final = plan.vm or (found.before and replace(found.before, running=False))
        if final:
            runs_commands = final.windows and found.declared.label in self.agent_commands
            of_guest = needs_of_guest(found.declared.params, final, runs_commands=runs_commands)
            # What a VM can do without was said when it was new.
            needs = [*needs_of(plan.steps, final), *of_guest, *more]
            vital = (need for need in needs if found.is_new or not isinstance(need, Grant) or need.fatal)
            found.unmet += self.verifier.unmet(vital, final.vmid, found.before.pool if found.before else final.pool)
        if vm and plan.steps and not any(isinstance(each, Unmet) or each.fatal for each in found.unmet):
            with found.noting():
                vm.check(plan)

    def _predict(self, session: Session, vm: ManagedVm, found: Examined, plan: VmPlan) -> None:
        """The guest of a VM with steps is asked only if it is Windows, whose own steps are planned next."""
        found.result = vm.describe(plan, plan.vm)
        if not self.asks_guests or (plan.steps and not (plan.vm and plan.vm.windows)):
            return
        try:
            reach = look_at_guest(session, vm, plan)
        except Failure as failure:
            found.notices.append(failure)
            return
        found.result |= reach or {}
        # A guest can have something to say that its VM's record lacks.
        found.is_settled = reach is not None and not plan.steps and "steps" not in reach

    def _session_of(self, found: Examined) -> Session:
        return replace(self.session, warn=found.warnings.append)

    @property
    def _without_waits(self) -> dict[str, Any]:
        return {} if self.asks_guests else {"wait_for_address": None}

    def _plan_new(self, vm: ManagedVm, found: Examined, copies: Sequence[Examined]) -> VmPlan | None:
        source = copy_for(copies, vm.params["node"] or found.picked)
        if self.for_hosts:
            refuse_unbootable(self.session.cluster, vm.params)
        if source and source.plan is None:
            found.failures += source.notices if source.declared.builds else []
            return None
        if found.declared.source and source is None:
            return None
        situation = vm.survey.situation(None, planned_source(source), node=found.picked)
        if warning := unseen_members(vm.params):
            found.warnings.append(warning)
        if not vm.params["node"]:
            found.unmet += self.verifier.to_place()
            self._plan_at_source(vm, found, copies, situation)
        return vm.plan(situation)

    def _plan_at_source(self, vm: ManagedVm, found: Examined, copies: Sequence[Examined], situation: Situation) -> None:
        """For the digest. A local source is linked to on its own node, and copied for any other."""
        if situation.source is None:
            return
        sources = sorted(planned_sources(copies) or vm.survey.sources.usable(), key=lambda each: each.node)
        if len(sources) > 1 or not is_portable(sources[0], situation.storages):
            found.sources = sources
            with suppress(Failure):
                if situation.node != sources[0].node:
                    planned = planned_source(copy_for(copies, sources[0].node))
                    found.plan_at_source = vm.plan(vm.survey.situation(None, planned, node=sources[0].node))

    def _check_without_plan(self, found: Examined, vm: ManagedVm) -> None:
        """One problem must not hide the others, as far as the options alone show them."""
        params, cluster = vm.params, self.session.cluster
        if params["node"]:
            with found.noting():
                cluster.require_node(params["node"])
        if params["clone"] and not found.declared.source:
            with found.noting():
                vm.survey.sources.source(found.picked)
        node = params["node"] or cluster.online_nodes[0]
        needs = needs_of_declaration(params, node, cluster.usual_storage("snippets", node))
        found.unmet += self.verifier.unmet(needs, params["vmid"], params["pool"])
        said = {each.failure.code for each in found.unmet if isinstance(each, Unmet)}
        if not self.verifier.rights.anywhere("VM.Audit"):
            said.add("template_not_found")
        found.failures = [failure for failure in found.failures if failure.code not in said]


def by_label(found: Iterable[Examined]) -> ByLabel:
    """What may be cloned."""
    sources: dict[str | None, list[Examined]] = {}
    for each in (each for each in found if each.declared.params["state"] != "absent"):
        sources.setdefault(each.declared.label, []).append(each)
    return sources


def copy_for(copies: Sequence[Examined], node: str | None) -> Examined | None:
    """The node's own, or else the one with the lowest id."""

    def rank(copy: Examined) -> tuple[bool, bool, int]:
        return copy.declared.params["node"] != node, copy.before is None, (copy.before and copy.before.vmid) or 0

    return min(copies, key=rank, default=None)


def planned_sources(copies: Sequence[Examined]) -> list[Vm]:
    """All as the run will leave them, if it changes any."""
    is_changed = any(map(planned_source, copies))
    return [vm for each in copies if is_changed and (vm := planned_source(each) or each.before)]


def planned_source(source: Examined | None) -> Vm | None:
    """As the run will leave it, if the run changes it."""
    planned = source.plan.vm if source and source.plan and source.plan.steps else None
    if planned and source and source.declared.params["state"] == "template":
        return planned.with_config({"template": "1"})
    return planned


def _plan_existing(vm: ManagedVm, picked: str | None) -> VmPlan:
    return vm.plan(vm.survey.situation(vm.before, node=picked) if picked else None)
