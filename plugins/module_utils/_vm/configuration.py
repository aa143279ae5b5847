"""A VM's config and its cloud-init data are planned together, since each depends on the other. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._core.options import Params
from .._pve.guest.cloud_record import CloudRecord, cloud_record
from .._pve.guest.model import Vm
from .arrival.outlook import Outlook
from .configure import plan_configure, written
from .edits import Edit
from .seed.model import FoundSeed
from .seed.plan import Delivery, hook_edits, plan_delivery
from .steps import Configure


@dataclass(frozen=True)
class Configuration:
    params: Params
    vm: Vm  # before any edit
    ejected: Vm  # after those that come before a move
    node: str
    found: FoundSeed | None
    edits: Sequence[Edit]
    destroyed: Sequence[str]  # the slots that lose their disks

    def plan(self, outlook: Outlook) -> tuple[list[Configure], Delivery]:
        edits = [*self.edits, *hook_edits(self.found, outlook.record), *outlook.edits]
        steps, configured = plan_configure(edits, self.ejected)
        final = replace(written(configured, dict.fromkeys(self.destroyed)), node=self.node)
        return steps, plan_delivery(self.params, self.vm, final, self.found, edits, outlook.record)

    def first_record(self, outlook: Outlook, delivery: Delivery) -> list[Configure]:
        """A snippet is written in place, and without a record nothing else would say what the guest has."""
        if not delivery.before or cloud_record(self.vm).drive or outlook.known == CloudRecord():
            return []
        return plan_configure(Outlook(outlook.known, is_new=True).edits, self.vm)[0]
