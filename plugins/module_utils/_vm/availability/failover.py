"""Whether a VM could start on another node. HA takes nothing there but its config. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping

from ..._core.errors import Failure
from ..._pve.cluster import Storage
from ..._pve.guest.model import Vm
from ..._pve.guest.seed_names import is_seed
from ..obstacles import Obstacle, local_hardware, worded


def stranding(
    vm: Vm, storages: Mapping[str, Storage], others: Collection[str], *, replicated: bool
) -> Iterator[Obstacle]:
    """`others` are the nodes that it may fail over to. `replicated` says that they have copies of its ZFS volumes."""
    if not others:
        return
    yield from local_hardware(vm, storages)
    for slot, drive in vm.drives.items():
        if (home := storages.get(drive.storage)) is None or is_seed(drive.volume):
            continue
        is_copied = replicated and home.type == "zfspool" and vm.fields(slot).get("replicate") != "0"
        # Proxmox makes a cloud-init drive anew where it finds none.
        if drive.holds_data and not home.shared and not is_copied:
            fix = f"Give {slot} a shared storage" + (", or replicate it to them." if home.type == "zfspool" else ".")
            yield Obstacle(f"{slot} is on {home.name}, which is not shared", fix)
        elif lacking := [node for node in others if not home.serves(node)]:
            yield Obstacle(f"{slot} is on {home.name}, which {', '.join(lacking)} cannot use", _narrow(slot))
    seeds = (drive.volume for drive in vm.drives.values() if is_seed(drive.volume))
    for volid in sorted({*vm.fields("cicustom").values(), vm.config.get("hookscript", ""), *seeds}):
        home = storages.get(volid.partition(":")[0])
        if home and not (home.shared and all(map(home.serves, others))):
            yield _of_file(volid, home)


def cannot_fail_over(vm: Vm, obstacles: Iterable[Obstacle]) -> Failure:
    causes, fixes = worded(obstacles)
    return Failure(
        "ha_cannot_fail_over", f"HA could not start {vm} on another node: {causes}.", fix=fixes, about=("ha",)
    )


def _narrow(slot: str) -> str:
    return f"Give {slot} a storage that every node has, or name the nodes that have it in provision_nodes."


def _of_file(volid: str, home: Storage) -> Obstacle:
    where = f"{home.name}, which {'not every node can use' if home.shared else 'is not shared'}"
    if not is_seed(volid):
        return Obstacle(f"{volid.partition(':')[2]} is on {where}", "Put that snippet on a shared storage.")
    content = "iso" if ":iso/" in volid else "snippets"
    fix = f"Allow {content} on a storage that every node shares, and leave cloud_init.storage out or name that one."
    return Obstacle(f"its cloud-init data is on {where}", fix)
