"""The fleet's static addresses, against the guests that the cluster has.

For a VM that exists, only its config tells whether the address is new. So that an unchanged fleet costs no request for
each VM, those are read only when they are few, or when a new VM has every guest read anyway.
"""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from ..._core.errors import Failure
from ..._pve.cluster import Listed
from ..._pve.guest.holdings import Holding, holdings_in
from ..._pve.guest.model import Vm
from ..._pve.guest.sight import sees_every_vm
from ..._vm.configure import gather_edits
from ..._vm.edits import outstanding
from ..._vm.intents import Intent, announce
from ..._vm.knocking import refuse_twin
from ..._vm.neighbours import Neighbours, boots, taken_by
from ..._vm.plan import VmPlan
from ..declared import Declared
from ..findings import Findings
from ..view import View
from .clashes import declared_addresses, stays_on_its_network

_KNOCKS_AT_ONCE = 16
_FEW = 3


class Addresses:
    def __init__(self, view: View, findings: Findings) -> None:
        self._view = view
        self._findings = findings
        self._intents: dict[str, Intent] = {}
        self._neighbours = Neighbours(view.cluster, self._intents)
        self._new: list[tuple[Declared, Vm, list[Holding]]] = []
        self._existing: list[tuple[Declared, Listed]] = []

    def of_new(self, vm: Declared, outcome: VmPlan) -> None:
        self._note(vm, None)
        if outcome.vm and (taken := taken_by(vm.params, None, outcome)):
            self._new.append((vm, outcome.vm, taken))

    def of_existing(self, vm: Declared, listed: Listed) -> None:
        self._note(vm, listed.vmid)
        stays_on = vm.params["state"] in ("present", "started", "restarted")
        if stays_on and vm.params["check_address"] is not False and _static(vm):
            self._existing.append((vm, listed))

    def finish(self) -> None:
        announce(self._view.sharing, self._intents)
        try:
            if self._new or len(self._existing) <= _FEW:
                self._check()
        except Failure as failure:
            self._findings.add("vms", failure)

    def _note(self, vm: Declared, vmid: int | None) -> None:
        self._intents[vm.label.lower()] = Intent(vmid, vm.params["state"], declared_addresses(vm.params))

    def _check(self) -> None:
        takers = [*((vm, final, taken, True) for vm, final, taken in self._new), *self._changing()]
        for vm, final, taken, booting in takers:
            try:
                self._neighbours.check(final, taken if vm.params["state"] != "stopped" else (), boots=booting)
            except Failure as failure:
                self._findings.add("vms", failure, vm.label)
        if self._new and not sees_every_vm(self._view.cluster):
            self._knock()

    def _changing(self) -> Iterator[tuple[Declared, Vm, list[Holding], bool]]:
        for vm, listed in self._existing:
            params, outlines = vm.params, self._view.cluster.outlines([listed], certain=False).values()
            if all(_has_its_addresses(vm, holdings_in(each)) for each in outlines):
                continue
            try:
                before = self._view.lookup.read(listed)
                edited = before and before.with_config(outstanding(gather_edits(params, before), before))
            except Failure:
                self._findings.skipped.add("vms")  # The vm module waits for it, or says what is wrong.
                continue
            if edited:
                final = replace(edited, running=edited.running or params["state"] != "present")
                yield vm, final, taken_by(params, before, VmPlan([], final)), boots(params, before)

    def _knock(self) -> None:
        view = self._view
        with ThreadPoolExecutor(_KNOCKS_AT_ONCE) as threads:
            knocks = {
                vm.label: threads.submit(
                    refuse_twin, view.gateway, view.api.login.identity, final, self._neighbours.unexplained(taken)
                )
                for vm, final, taken in self._new
            }
        for label, knock in knocks.items():
            try:
                knock.result()
            except Failure as failure:
                self._findings.add("vms", failure, label)


def _has_its_addresses(vm: Declared, holdings: set[Holding]) -> bool:
    return _static(vm) <= {each.address for each in holdings if stays_on_its_network(vm.params, each)}


def _static(vm: Declared) -> set[str]:
    return set(filter(None, declared_addresses(vm.params).values()))
