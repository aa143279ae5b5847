"""Turns the steps of one VM's plan into data: what each changes, needs and disrupts. Pure."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._core.properties import format_size
from .._pve.guest.model import Vm
from .._pve.guest.seed_names import without_hashes
from .._pve.guest.values import NIC, fields_of, value_of
from .._vm.pending import replugged
from .._vm.plan import VmPlan
from .._vm.steps import Changes, Clone, Configure, DestroyDisk, GrowDisk, Migrate, MoveDisk, Power, VmStep
from .checks.needs import Grant, needs_of
from .plan import Change, PlannedStep

# What the description holds beside the notes.
_OF_THE_MARK = ("owner", "cloud-init record", "address record", "tag record")
_NUMBER = re.compile(r"0|[1-9][0-9]{0,14}")
_TEXT_KEYS = ("name", "node", "pool", "clone", "description", "ciuser", "tags", "searchdomain")
_BY_KIND = {"destroy_disk": "data_loss", "destroy": "data_loss", "make_template": "irreversible"}


def planned_steps(before: Vm | None, plan: VmPlan) -> list[PlannedStep]:
    final = plan.vm or before
    return [
        PlannedStep(
            kind=step.kind,
            summary=without_hashes(step.summary),
            changes=_listed(_of_step(step, before), new=False),
            privileges=_privileges(step, final) if final else [],
            disruption=_disruption(step, before, plan) if before else None,
        )
        for step in plan.steps
    ]


def net_changes(before: Vm | None, plan: VmPlan) -> list[Change]:
    """The first value and the last of each key."""
    pairs: dict[str, tuple[str | None, str | None]] = {}
    parts = (part for step in plan.steps for part in (step.carried if isinstance(step, Migrate) else [step]))
    reshaping = [step for step in parts if isinstance(step, (GrowDisk, MoveDisk))]
    for step in (each for each in plan.steps if each not in reshaping):
        for key, (old, new) in _of_step(
            replace(step, carried=()) if isinstance(step, Migrate) else step, before
        ).items():
            pairs[key] = (pairs.get(key, (old, new))[0], new)
    # The edits of a disk were worked out from its old size and storage.
    for step in reshaping:
        stored = (before or plan.vm or Vm(None, "", {})).config.get(step.slot)
        old, new = pairs.get(step.slot, (stored, stored))
        pairs[step.slot] = (old, _reshaped(step, new))
    return _listed(dict(sorted(pairs.items(), key=lambda pair: (pair[0] != "clone", pair[0]))), new=before is None)


def _of_step(step: VmStep, before: Vm | None) -> Changes:
    stored = before.config if before else {}
    if isinstance(step, (GrowDisk, MoveDisk)):
        return {step.slot: (stored.get(step.slot), _reshaped(step, stored.get(step.slot)))}
    if isinstance(step, DestroyDisk):
        return {step.slot: (stored.get(step.slot, step.volume), None)}
    if isinstance(step, Migrate):
        carried = {key: pair for each in step.carried for key, pair in _of_step(each, before).items()}
        return {"node": step.changes["node"], **carried}
    copied_to = {"storage": (None, step.storage)} if isinstance(step, Clone) else {}
    return {key: pair for key, pair in {**step.changes, **copied_to}.items() if key not in _OF_THE_MARK}


def _reshaped(step: GrowDisk | MoveDisk, value: str | None) -> str:
    fields = fields_of(step.slot, value or "")
    if isinstance(step, GrowDisk):
        return value_of(step.slot, {**fields, "size": format_size(step.size)})
    return value_of(step.slot, {**fields, "file": f"{step.storage}:new{f'.{step.convert[1]}' if step.convert else ''}"})


def _listed(pairs: Mapping[str, tuple[str | None, str | None]], *, new: bool) -> list[Change]:
    """A new VM has no values yet, whatever its template has."""
    differing = ((key, None if new else old, after) for key, (old, after) in pairs.items() if old != after)
    return [Change(key=key, before=_shown(key, old), after=_shown(key, after)) for key, old, after in differing]


def _shown(key: str, value: str | None) -> str | int | None:
    if value and key not in _TEXT_KEYS and _NUMBER.fullmatch(value):
        return int(value)
    return value and without_hashes(value)


def _privileges(step: VmStep, final: Vm) -> list[str]:
    return sorted({need.any_of[0] for need in needs_of([step], final) if isinstance(need, Grant)} - {"VM.Audit"})


def _disruption(step: VmStep, before: Vm, plan: VmPlan) -> str | None:
    if isinstance(step, Power) and not step.powers_on:
        return "restart" if plan.vm and plan.vm.running else "stop"
    if isinstance(step, Configure):
        return _of_edits(step, before, plan.vm or before, plan.steps)
    if step.kind == "migrate":
        return "migration" if before.running else None
    return _BY_KIND.get(step.kind)


def _of_edits(step: Configure, before: Vm, after: Vm, steps: Sequence[VmStep]) -> str | None:
    leaving = (key for key, (_old, new) in step.changes.items() if new is None)
    if any(NIC.fullmatch(key) or (key in before.drives and before.drives[key].holds_data) for key in leaving):
        return "detach"
    stays_up = Power("shutdown") not in steps
    return "network" if stays_up and step.changes.keys() & set(replugged(before, after)) else None
