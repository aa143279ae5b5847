"""Works out all that goes with each orphan, and then removes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ....module_utils._core.errors import Failure
from ....module_utils._core.options import Params
from ....module_utils._fleet.plan import Orphan
from ....module_utils._fleet.pruning import REMOVE_ORPHAN, SWEEP, removal_of
from ....module_utils._pve.session import Invocation
from ....module_utils._runner import Module, execute
from ..orphans import Searched

# Takes an orphan, its cluster's settings and whether to delete its computer account. Returns the steps.
AccountRemover = Callable[[Orphan, Params, bool], list[str]]


@dataclass
class Removal:
    """Of an orphan, or else of the files that an owner's earlier removals have left."""

    owner: str
    orphan: Orphan | None
    settings: Params = field(repr=False)
    cluster: str | None = None  # its name, if the inventory has several
    steps: list[str] = field(default_factory=list)
    destroyed_volumes: list[str] = field(default_factory=list)
    has_account: bool = False
    protected: bool = False
    changed: bool = False
    failure: Failure | None = None


@dataclass(frozen=True)
class Pruner:
    invocation: Invocation
    remove_account: AccountRemover

    def preview(self, sites: Sequence[Searched]) -> list[Removal]:
        """The files come last, since a VM may still be on its way out."""
        vms = [Removal(each["owner"], each, at["settings"], at["cluster"]) for at in sites for each in at["orphans"]]
        files = [Removal(owner, None, at["settings"], at["cluster"]) for at in sites for owner in at["owners"]]
        return [self._preview(removal) for removal in (*vms, *files)]

    def remove(self, previews: Sequence[Removal]) -> list[Removal]:
        """One that fails does not hold up the others."""
        return [each if each.protected else self._remove(each) for each in previews]

    def _preview(self, removal: Removal) -> Removal:
        try:
            result = self._run(removal, really=False)
            if removal.orphan and str(result["ostype"]).startswith("w"):
                account = self.remove_account(removal.orphan, removal.settings, False)
                removal.steps[:0], removal.has_account = account, bool(account)
        except Failure as failure:
            removal.protected = failure.code == "vm_protected"
            removal.failure = None if removal.protected else failure.in_cluster(removal.cluster)
        return removal

    def _remove(self, preview: Removal) -> Removal:
        removal = Removal(preview.owner, preview.orphan, preview.settings, preview.cluster)
        try:
            # Before the VM, whose record is all that leads to the account.
            if preview.orphan and preview.has_account:
                removal.steps = self.remove_account(preview.orphan, preview.settings, True)
                removal.changed = bool(removal.steps)
            self._run(removal, really=True)
        except Failure as failure:
            removal.failure = failure.in_cluster(removal.cluster)
        return removal

    def _run(self, removal: Removal, *, really: bool) -> dict[str, Any]:
        module: Module = REMOVE_ORPHAN if removal.orphan else SWEEP
        options = removal_of(removal.orphan) if removal.orphan else {"owner": removal.owner}
        result = execute(module, {**options, **removal.settings}, replace(self.invocation, check_mode=not really))
        removal.steps += result["steps"]
        removal.destroyed_volumes = result.get("destroyed_volumes", [])
        removal.changed |= really and result["changed"]
        if result.get("failed"):
            raise Failure.from_result(result)
        return result


def refuse_previews(previews: Sequence[Removal], limit: int) -> None:
    for failure in filter(None, (each.failure for each in previews)):
        raise failure
    if (count := sum(bool(each.orphan) and not each.protected for each in previews)) > limit:
        raise Failure(
            "prune_limit_exceeded",
            f"{count} of the owner's VMs would go, and prune_limit is {limit}. Nothing was removed.",
            fix=f"Check that no host is missing by mistake. Then add -e prune_limit={count}.",
        )
