"""A VM's config and its cloud-init data are planned together, since each depends on the other. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._core.options import Params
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

    def with_record_first(self, outlook: Outlook) -> tuple[list[Configure], Configuration]:
        """Snippets are written in place. After that, only the record says that the guest has other data."""
        steps, noted = plan_configure(outlook.edits, self.vm)
        ejected = self.ejected.with_config({"description": noted.config.get("description")})
        return steps, replace(self, ejected=ejected)
