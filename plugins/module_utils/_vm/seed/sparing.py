"""Takes out of a plan the removal of seed files that something still needs."""

from __future__ import annotations

from collections.abc import Sequence

from ..._pve.cluster import Cluster
from ..._pve.guest.model import Vm
from ..steps import Migrate, VmStep
from .files import SeedFiles
from .model import own_files
from .steps import CopySnippet, RemoveSeedFile


def serving_snapshots(files: SeedFiles, vm: Vm, final: Vm, steps: Sequence[VmStep]) -> list[VmStep]:
    """A snapshot names the seed of its time, and a rollback needs that on the node where the VM is then."""
    moves = any(isinstance(step, Migrate) for step in steps)
    if not moves and not any(isinstance(step, RemoveSeedFile) for step in steps):
        return list(steps)
    saved = files.in_snapshots(vm)
    travelling = sorted(files.local_snippets_on(vm.node, saved - own_files(final))) if moves else []
    kept = [step for step in steps if not _would_break(step, saved, final, files)]
    copies = [CopySnippet(volid, vm.node, final.node) for volid in travelling]
    originals = [step for volid in travelling if (step := RemoveSeedFile(volid, vm.node)) not in kept]
    return [*copies, *kept, *originals]


def serving_clones(cluster: Cluster, files: SeedFiles, vm: Vm | None, steps: Sequence[VmStep]) -> list[VmStep]:
    """A clone made by hand names its source's seed, and could not start without it."""
    removals = [step for step in steps if isinstance(step, RemoveSeedFile)]
    spared = set()
    for node in sorted({step.node for step in removals}):
        users = files.users([step.volid for step in removals if step.node == node], node)
        users.pop(int((vm and vm.vmid) or 0), None)
        if needed := sorted({volid for volids in users.values() for volid in volids}):
            clones = ", ".join(map(str, sorted(users)))
            cluster.api.warn(
                f"These stay, because clones of {vm or 'the VM'} need them ({clones}): {', '.join(needed)}."
            )
        spared |= {RemoveSeedFile(volid, node) for volid in needed}
    return [step for step in steps if not (isinstance(step, RemoveSeedFile) and step in spared)]


def _would_break(step: VmStep, saved: set[str], final: Vm, files: SeedFiles) -> bool:
    if not isinstance(step, RemoveSeedFile) or step.volid not in saved:
        return False
    return step.node == final.node or not step.is_snippet or files.is_shared(step.volid)
