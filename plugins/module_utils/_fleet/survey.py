"""Examines every VM of a fleet, side by side, and holds their plans against each other."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from .checks.addresses import check_addresses
from .checks.clashes import computer_name_problem
from .checks.needs import room_for
from .checks.space import check_space
from .declared import Declared
from .examine import Examined, Examiner, by_label
from .findings import Findings, check_of
from .rounds import FleetPlacement
from .templates import examine_template, with_copies

# More than there are connections to the API, since most wait for a node's SSH or for their turn at an agent.
_VMS_AT_ONCE = 64


def survey(examiner: Examiner, fleet: Sequence[Declared], owner: str | None, findings: Findings) -> list[Examined]:
    """In the fleet's order. `owner` is that of its templates."""
    placement = FleetPlacement(examiner)

    def begin(vm: Declared) -> Examined:
        """To the end, unless its node is yet to be picked."""
        if vm.builds:
            return examine_template(examiner, vm, vm.builds, owner)
        found = examiner.read(vm)
        return found if placement.enter(found) else examiner.complete(found, ())

    with ThreadPoolExecutor(_VMS_AT_ONCE) as threads:
        copies = (copy for each in fleet for copy in with_copies(examiner.session.cluster, each, owner))
        found = list(threads.map(begin, copies))
        waiting = [each for each in found if placement.awaits(each)]
        while waiting:
            labels, cloned = {each.declared.label for each in waiting}, {each.declared.source for each in waiting}
            # What is cloned goes before its clones. VMs that clone each other go together.
            first = [each for each in waiting if each.declared.label in cloned and each.declared.source not in labels]
            wave, ready = first or waiting, by_label(each for each in found if not placement.awaits(each))
            placement.place(found, wave, ready)
            list(threads.map(examiner.complete, wave, [ready.get(each.declared.source, ()) for each in wave]))
            waiting = [each for each in waiting if placement.awaits(each)]
    _hold_together(examiner, found, findings)
    return found


def _hold_together(examiner: Examiner, found: Sequence[Examined], findings: Findings) -> None:
    check_addresses(examiner.session, found)
    for each in found:
        _record(each, findings)
        examiner.verifier.record(each.declared, each.unmet)
    examiner.verifier.finish()
    plans = ((each.declared.label, each.plan) for each in found if each.is_new)
    rooms = [(label, room) for label, plan in plans if plan and plan.vm for room in room_for(plan.steps, plan.vm)]
    check_space(examiner.session.cluster, rooms, findings)


def _record(found: Examined, findings: Findings) -> None:
    vm, final = found.declared, found.plan and found.plan.vm
    findings.ran.update(("vms", "nodes", *(["templates"] if found.is_new and vm.params["clone"] else [])))
    if found.plan is None:
        findings.skipped.update(("vms", "privileges"))
    for failure in found.failures:
        findings.add(check_of(failure), vm.explained(failure), vm.label)
    for failure in found.notices:
        findings.add(check_of(failure), vm.explained(failure), vm.label, fatal=False)
    if found.is_new and final and final.windows and vm.params["state"] != "template":
        findings.ran.add("windows")
        if too_long := computer_name_problem(final.name):
            findings.add("windows", too_long, vm.label)
