"""Picks the nodes of a fleet's VMs, between reading and planning them. A VM that is cloned gets its node first."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from .._pve.guest.model import Vm
from .._vm.host_options import SpreadMember
from .checks.needs import THE_VM, on
from .declared import Declared
from .entrants import Entrant, entrant_of
from .examine import ByLabel, Examined, Examiner, planned_sources
from .placing import Placer


class FleetPlacement:
    def __init__(self, examiner: Examiner) -> None:
        rights = examiner.verifier.rights
        self._cluster = examiner.session.cluster
        self._placer = Placer(
            examiner.session, lambda vmid, pool: not rights.lack(on(THE_VM, "VM.Migrate"), vmid, pool)
        )
        self._entrants: dict[Declared, Entrant] = {}
        self._waiting: set[Declared] = set()
        self._sources: dict[str, Sequence[Vm]] = {}

    def enter(self, found: Examined) -> bool:
        """Whether its plan has to wait for the others."""
        if found.vm and found.declared.params["state"] != "absent":
            with found.noting():
                self._entrants[found.declared] = entrant_of(self._cluster, found.vm)
        entrant = self._entrants.get(found.declared)
        if found.is_new or (entrant and (entrant.spread or entrant.needs_a_node)):
            self._waiting.add(found.declared)
        return self.awaits(found)

    def awaits(self, found: Examined) -> bool:
        return found.declared in self._waiting

    def place(self, fleet: Sequence[Examined], wave: Sequence[Examined], ready: ByLabel) -> None:
        """Those that wait for a later wave are placed too, so that this one leaves them a node."""
        entered = [each for each in fleet if each.declared in self._entrants]
        unread = [each.declared for each in fleet if not each.vm and each.declared.params["state"] != "absent"]
        picks = self._placer.place([self._entrant(each, ready, unread) for each in entered])
        now = {each.declared for each in wave}
        for found, pick in zip(entered, picks, strict=True):
            if found.declared in now:
                found.picked = pick.node
                found.failures += filter(None, [pick.failure])
        self._waiting -= now

    def _entrant(self, found: Examined, ready: ByLabel, unread: Sequence[Declared]) -> Entrant:
        entrant = self._entrants[found.declared]
        params = dict(entrant.params)
        if not self.awaits(found) and found.picked:
            params["node"] = found.picked
        if entrant.spread:
            locked = (each for each in unread if Entrant(each.params, None).spread == entrant.spread)
            params["spread_members"] = [*(params.get("spread_members") or ()), *map(_as_member, locked)]
        return replace(entrant, params=params, sources=partial(self._sources_of, found, ready))

    def _sources_of(self, found: Examined, ready: ByLabel) -> Sequence[Vm]:
        declared = found.declared
        if planned := planned_sources(ready.get(declared.source, ())):
            return planned
        if declared.source and declared.source not in ready:
            return []
        if (wanted := declared.params["clone"]) not in self._sources:
            self._sources[wanted] = self._entrants[declared].sources()
        return self._sources[wanted]


def _as_member(declared: Declared) -> SpreadMember:
    options = {key: declared.params[key] for key in ("name", "vmid", "owner")}
    return SpreadMember(host=declared.label, group="", in_run=False, options=options, node=None)
