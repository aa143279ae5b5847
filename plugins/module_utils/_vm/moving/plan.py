"""The steps that take a VM to another node. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._core.options import Params
from ..._pve.guest.model import Vm
from ..edits import Edit, Put, outstanding
from ..obstacles import DEVICE, is_local
from ..steps import Configure, DestroyDisk, Migrate, VmStep
from .route import Trip, goal_of, plan_route, with_moves


def with_default_storage(params: Params, trip: Trip) -> Params:
    """A new disk goes beside the VM's first, which may be about to leave its storage."""
    first = next((slot for slot, drive in trip.vm.drives.items() if drive.holds_data), None)
    if params["storage"] or first is None or goal_of(trip, first) == trip.vm.drives[first].storage:
        return params
    return {**params, "storage": goal_of(trip, first)}


def unloading(params: Params, edits: Sequence[Edit], trip: Trip) -> Iterator[Edit]:
    """What keeps a VM on its node comes out first, if it is going anyway or is declared and so is put back."""
    vm = trip.vm
    changing = outstanding(edits, vm)
    declared = {disk["slot"] for disk in params["disks"] or () if disk["iso"]}
    for slot, drive in vm.drives.items():
        is_medium = ":iso/" in drive.volume or drive.volume == "cdrom"
        if is_medium and (slot in changing or (slot in declared and is_local(drive.volume, trip.storages))):
            yield Put(slot, "none,media=cdrom")
    yield from (Put(key, None) for key, value in changing.items() if value is None and DEVICE.fullmatch(key))


def doomed(steps: Sequence[VmStep], trip: Trip) -> list[DestroyDisk]:
    """A local disk that is to be destroyed is not copied first."""
    found = (step for step in steps if isinstance(step, DestroyDisk) and is_local(step.volume, trip.storages))
    return [] if trip.vm.flag("protection") else list(found)


def plan_move(trip: Trip, final: Vm, patience: float) -> tuple[list[VmStep], Vm]:
    """The steps, and `final` with its disks on the storages that they get."""
    route, vm = plan_route(trip), trip.vm
    leaving = vm.as_running() if vm.running else vm
    nics = [*final.nics.values(), *(leaving.nics.values() if vm.running else ())]
    migrate = Migrate(
        vm.node,
        trip.node,
        carried=tuple(route.carried),
        vm=replace(leaving, config={**leaving.config, **_new_hardware(vm)}),
        bridges=tuple(sorted({nic["bridge"] for nic in nics if "bridge" in nic})),
        obstacles=tuple(route.obstacles),
        undo=tuple(route.undo),
        by_ha=trip.by_ha,
        patience=patience,
    )
    made = (step.changes for step in (*route.before, *route.after) if isinstance(step, Configure))
    anew = {slot: new for changes in made for slot, (_old, new) in changes.items() if slot in final.drives}
    landed = with_moves(final, [*route.before, *route.carried, *route.after]).with_config(anew)
    return [*route.before, migrate, *route.after], landed


def _new_hardware(vm: Vm) -> dict[str, str]:
    """Proxmox looks at the drives that are pending too."""
    return {slot: vm.config[slot] for slot in vm.drives if slot in vm.pending}
