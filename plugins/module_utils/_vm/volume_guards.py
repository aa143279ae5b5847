"""Keeps a step from deleting a volume that something else still needs. Proxmox looks only at the volume's name."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from .._core.errors import Failure
from .._pve.cluster import Cluster, Listed
from .._pve.guest.model import Vm
from .._pve.guest.sight import sees_every_vm
from .._pve.guest.volumes import spellings
from .steps import Destroy, DestroyDisk, Migrate, MoveDisk, VmStep


def check_volumes(cluster: Cluster, vm: Vm, steps: Sequence[VmStep]) -> None:
    _refuse_in_snapshots(cluster, vm, [step for step in steps if isinstance(step, (DestroyDisk, MoveDisk))])
    for step in steps:
        _refuse_in_use(cluster, vm, step, _at_stake(cluster, vm, step))
        if isinstance(step, Destroy) and _detached(vm) and not sees_every_vm(cluster):
            raise _may_be_in_use(vm, cluster.api.login.identity)


def check_detached_volumes(cluster: Cluster, vm: Vm, step: VmStep) -> None:
    """Once more before the step is sent, for the volumes that someone may be about to give to another VM."""
    _refuse_in_use(cluster, vm, step, _at_stake(cluster, vm, step) & _detached(vm), live=True)


def _at_stake(cluster: Cluster, vm: Vm, step: VmStep) -> set[str]:
    if isinstance(step, Migrate):
        return {volume for volume in vm.own_volumes.values() if not _is_shared(cluster, volume)}
    return {step.volume} if isinstance(step, MoveDisk) else set(step.destroys)


def _refuse_in_use(cluster: Cluster, vm: Vm, step: VmStep, volumes: Collection[str], *, live: bool = False) -> None:
    names = {spelling: volume for volume in volumes if "cloudinit" not in volume for spelling in spellings(volume)}
    for shared in (False, True):
        asked = [name for name in names if _is_shared(cluster, name) == shared]
        # An offline node must not hold up every removal. A detached disk is the likely one to have gone there.
        certain = any(names[name] in _detached(vm) for name in asked)
        try:
            users = cluster.users_of(asked, None if shared else vm.node, certain=certain, live=live) if asked else {}
        except Failure as failure:
            if failure.code != "node_offline":
                raise
            raise Failure("node_offline", failure.cause, fix="Bring the node back, then run again.") from failure
        for vmid, (name, *_more) in sorted(users.items()):
            if vmid != vm.vmid:
                raise _in_use(vm, step, names[name], vmid)


def _in_use(vm: Vm, step: VmStep, volume: str, user: int) -> Failure:
    return Failure(
        "disk_in_use",
        f"Guest {user} uses {volume} of {vm}, which the step '{step.summary}' would delete.",
        fix=f"If guest {user} is to keep it, detach it there and hand it over with: qm disk move {vm.vmid} <slot> "
        f"--target-vmid {user} --target-disk <slot>. If not, detach it there or remove that guest first.",
    )


def _may_be_in_use(vm: Vm, identity: str) -> Failure:
    slot, volume = next((slot, volume) for slot, volume in vm.own_volumes.items() if volume in _detached(vm))
    return Failure(
        "disk_in_use",
        f"Removing {vm} would delete its detached disk {volume}. {identity} cannot see every VM, so one that it "
        "cannot see may use that disk.",
        fix="Grant VM.Audit on /vms. Or, if no VM uses it, destroy it first with this entry in disks: "
        f"{{slot: {slot}, volume: '{volume}', state: destroyed}}",
    )


def _refuse_in_snapshots(cluster: Cluster, vm: Vm, steps: Sequence[DestroyDisk | MoveDisk]) -> None:
    if not steps:
        return
    saved = cluster.named_by(Listed(int(vm.vmid or 0), vm.node, vm.name, None), snapshots_only=True)
    for step in steps:
        if step.volume in saved and "cloudinit" not in step.volume:
            raise Failure(
                "disk_in_snapshot",
                f"A snapshot of {vm} uses {step.volume}, so Proxmox VE cannot {step.summary}.",
                fix="Remove the snapshots that were taken while the disk was attached.",
            )


def _detached(vm: Vm) -> set[str]:
    return {volume for slot, volume in vm.own_volumes.items() if slot.startswith("unused")}


def _is_shared(cluster: Cluster, volume: str) -> bool:
    """A storage that the token cannot see may be."""
    storage = cluster.storages.get(volume.partition(":")[0])
    return storage is None or storage.shared
