"""Which snapshots are a patch's, and what an interrupted one has left. Pure. See docs/stored-data.md."""

from __future__ import annotations

import secrets
from dataclasses import replace

from ..._core.errors import Failure
from ..._pve.guest.lines import join_fields
from ..._pve.guest.model import Vm
from ..._pve.guest.records import RecordKind
from ..._snapshot.ages import age_of
from ..._snapshot.model import Snapshot, SnapshotHistory
from ..record import DRAIN, PASSED, ROLLBACK, TASKS, Patch, unfinished_patch

_PREFIX = "drawbridge-patch-"
_MARK = RecordKind("patch")
_REACHED = {
    DRAIN: "It has changed nothing in the guest.",
    TASKS: "It has got as far as patch_tasks or roll_after, so the guest may be half patched.",
    PASSED: "The guest is patched, and has passed its checks.",
    ROLLBACK: "It has failed, and may not have been rolled back.",
}


def new_name() -> str:
    """No other run, on any controller, knows or picks it."""
    return _PREFIX + secrets.token_hex(6)


def to_take(name: str, history: SnapshotHistory) -> Snapshot:
    mark = join_fields({"vmid": history.vm.vmid, "uuid": history.vm.uuid, "snapshot": name})
    words = "From before a patch. It goes once a patch of this VM succeeds. To keep it, delete the next line."
    return Snapshot(name, f"{words}\n\ndrawbridge.proxmox patch: v1 {mark}", False, history.current, None)


def of_patches(history: SnapshotHistory) -> dict[str, Snapshot]:
    """Those that `patch` has taken of this very VM, oldest first."""

    def is_marked(snapshot: Snapshot, vm: Vm) -> bool:
        mark = _MARK.of(replace(vm, config={**vm.config, "description": snapshot.description}))
        return snapshot.name.startswith(_PREFIX) and mark.get("snapshot") == snapshot.name

    return {name: each for name, each in history.snapshots.items() if is_marked(each, history.vm)}


def way_back(vm: Vm, snapshot: Snapshot, now: float) -> str:
    return (
        f"The snapshot {snapshot.name}, which is {age_of(snapshot, now)} old, has {vm.name} as it was before an "
        "earlier patch. To go back to it, and lose all that was written since, run: "
        f'ansible HOST -m drawbridge.proxmox.snapshot -a "snapshot={snapshot.name} state=rolled_back start=true"'
    )


def has_traces(vm: Vm, patch: Patch | None) -> bool:
    """Whether its snapshots are worth a request."""
    return bool(patch) or vm.config.get("parent", "").startswith(_PREFIX)


def left_behind(patch: Patch | None, history: SnapshotHistory, now: float) -> Failure | None:
    """Names the state that an earlier run has left."""
    vm, ours = history.vm, of_patches(history)
    if patch is None:
        return next((_forgotten(vm, each, now) for each in ours.values()), None)
    cause = f"{unfinished_patch(vm).cause} {_REACHED.get(patch.stage, '')}".strip()
    fix = "Run drawbridge.proxmox.patch with the host's patch_tasks. It goes first, from a new snapshot."
    if (snapshot := ours.get(patch.snapshot)) and snapshot.complete and patch.stage not in (DRAIN, PASSED):
        fix += f" {way_back(vm, snapshot, now)}"
    return Failure("patch_unfinished", cause, fix=fix)


def _forgotten(vm: Vm, snapshot: Snapshot, now: float) -> Failure:
    return Failure(
        "patch_snapshot_left",
        f"{vm} still has the snapshot {snapshot.name} from a patch, which is {age_of(snapshot, now)} old.",
        fix="Its next successful patch removes it. So does drawbridge.proxmox.snapshot with state: absent.",
    )
