"""The steps that write HA's configuration."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._pve.guest.model import Vm
from ..steps import Changes, VmStep
from .names import OwnRule, purpose_of


@dataclass(frozen=True)
class HaStep(VmStep):
    pass


@dataclass(frozen=True)
class AddToHa(HaStep):
    kind = "add_to_ha"
    vm: Vm = field(repr=False)  # as the steps before leave it
    others: tuple[str, ...]  # the nodes that it may fail over to

    @property
    def summary(self) -> str:
        return "add to HA"

    @property
    def changes(self) -> Changes:
        return {"ha": (None, "started" if self.vm.running else "stopped")}


@dataclass(frozen=True)
class SetHaState(HaStep):
    kind = "set_ha_state"
    before: str
    state: str

    @property
    def summary(self) -> str:
        return f"have HA keep it {self.state}"

    @property
    def changes(self) -> Changes:
        return {"ha": (self.before, self.state)}


@dataclass(frozen=True)
class RemoveFromHa(HaStep):
    kind = "remove_from_ha"
    before: str

    @property
    def summary(self) -> str:
        return "remove from HA"

    @property
    def changes(self) -> Changes:
        return {"ha": (self.before, None)}


@dataclass(frozen=True)
class JoinHaRule(HaStep):
    kind = "join_ha_rule"
    rule: OwnRule
    vmid: int | None  # None for a new VM

    @property
    def summary(self) -> str:
        rule = self.rule
        return (
            f"have HA keep it on {rule.label}" if rule.nodes else f"have HA keep it apart from the rest of {rule.label}"
        )

    @property
    def changes(self) -> Changes:
        return {f"ha {purpose_of(self.rule.name)} rule": (None, self.rule.name)}


@dataclass(frozen=True)
class LeaveHaRule(HaStep):
    kind = "leave_ha_rule"
    name: str

    @property
    def summary(self) -> str:
        return f"leave the HA rule {self.name}"

    @property
    def changes(self) -> Changes:
        return {f"ha {purpose_of(self.name)} rule": (self.name, None)}
