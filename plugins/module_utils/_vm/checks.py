"""Asks the cluster whether a plan can work, before its first step. Only what the steps touch is checked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from .._core.errors import Failure, invalid_option
from .._pve.api import path
from .._pve.cluster import Cluster, Listed
from .._pve.guest.model import parse_drive
from .._pve.guest.seed_names import is_seed
from .._pve.guest.values import DRIVE, NIC, fields_of
from .._pve.guest.volumes import named_after
from .availability.checks import check_ha
from .disks import would_shrink
from .moving.checks import check_migration
from .seed.files import SeedFiles
from .steps import ROUNDING, Clone, Configure, Create, GrowDisk, JoinPool, Migrate, MoveDisk, NewVm, VmStep

_RAW_ONLY = ("lvmthin", "zfspool", "zfs", "rbd", "btrfs", "iscsi", "iscsidirect")


def check_steps(cluster: Cluster, seed_files: SeedFiles, steps: Sequence[VmStep], node: str) -> None:
    values = {key: value for step in steps for key, value in _new_values(step)}
    _check_bridges(cluster, values, node)
    for slot in filter(DRIVE.fullmatch, values):
        _check_drive(cluster, slot, values[slot], node, steps)
    for step in steps:
        if isinstance(step, (Clone, MoveDisk)) and step.storage:
            cluster.require_storage(step.storage, "images", step.node or node)
        for carried in step.carried if isinstance(step, Migrate) else ():
            cluster.require_storage(carried.storage, "images", node)
        if isinstance(step, MoveDisk) and step.convert:
            _check_format(cluster, step.slot, step.storage, step.convert[1])
        if isinstance(step, (NewVm, JoinPool)) and step.pool:
            _check_pool(cluster, step.pool)
        seed_files.check(step)
    for migration in (step for step in steps if isinstance(step, Migrate)):
        check_migration(cluster, migration, steps)
    check_ha(cluster, steps)


def _new_values(step: VmStep) -> Iterator[tuple[str, str]]:
    if isinstance(step, (Create, Configure)):
        for key, (old, new) in step.changes.items():
            field = "bridge" if NIC.fullmatch(key) else "file"
            if new is not None and fields_of(key, new).get(field) != fields_of(key, old or "").get(field):
                yield key, new


def _check_bridges(cluster: Cluster, values: Mapping[str, str], node: str) -> None:
    # Proxmox accepts any bridge, and the VM then fails to start.
    wanted = {fields_of(slot, values[slot]).get("bridge") for slot in filter(NIC.fullmatch, values)} - {None}
    bridges = cluster.bridges(node, wanted) if wanted else []
    for bridge in sorted(map(str, wanted - set(bridges))):
        raise missing_bridge(cluster, bridge, f"Node {node}", bridges)


def missing_bridge(cluster: Cluster, bridge: str, where: str, visible: Sequence[str]) -> Failure:
    return Failure(
        "bridge_not_found",
        f"{where} has no bridge {bridge} that {cluster.api.login.identity} may use.",
        fix=f"Use a visible one ({', '.join(visible) or 'none'}), or grant SDN.Use on /sdn/zones/<zone>/{bridge}.",
        about=("bridge", bridge),
    )


def _check_drive(cluster: Cluster, slot: str, value: str, node: str, steps: Sequence[VmStep]) -> None:
    drive = parse_drive(slot, value)
    if drive.storage and not is_seed(drive.volume):
        is_iso = drive.cdrom and not drive.cloud_init
        cluster.require_storage(drive.storage, "iso" if is_iso else "images", node)
        _check_format(cluster, slot, drive.storage, fields_of(slot, value).get("format", "raw"))
        if is_iso:
            listed_size(cluster, drive.volume, node)
    wanted_size = min((step.size for step in steps if isinstance(step, GrowDisk) and step.slot == slot), default=None)
    source = fields_of(slot, value).get("import-from")
    if source is None:
        if wanted_size and named_after(drive.volume):
            _refuse_smaller(slot, listed_size(cluster, drive.volume, node), wanted_size)
        return
    login = cluster.api.login
    if ":iso/" in source or (source.startswith("/") and login.identity != "root@pam"):
        raise Failure(
            "import_source_refused",
            f"Proxmox VE does not let {login.identity} import {slot} from {source}.",
            fix="Put the image on a storage with import content, and give it as <storage>:import/<name>.qcow2.",
        )
    if not source.startswith("/"):
        _check_import(cluster, slot, source, node, wanted_size)


def _check_import(cluster: Cluster, slot: str, source: str, node: str, wanted_size: int | None) -> None:
    owner = owner_of_volume(cluster, source)
    if owner and owner.node != node:
        raise Failure(
            "import_source_refused",
            f"{source} belongs to VM {owner.vmid} on {owner.node}, and Proxmox VE does not import it on {node}.",
            fix=f"Set node to {owner.node} for this run, or migrate VM {owner.vmid} to {node}.",
        )
    size = listed_size(cluster, source, node)
    if wanted_size is None:
        return
    if ":import/" in source:
        # The listing has the size of the file, and not that of the disk in it.
        size = int(cluster.api.get(path("nodes", node, "storage", source.partition(":")[0], "content", source))["size"])
    _refuse_smaller(slot, size, wanted_size)


def _refuse_smaller(slot: str, size: int, wanted_size: int) -> None:
    if size - wanted_size >= ROUNDING:
        raise would_shrink(slot, size, wanted_size)


def owner_of_volume(cluster: Cluster, volume: str) -> Listed | None:
    """The guest that a disk is named after, if it still exists."""
    vmid = named_after(volume)
    return next((guest for guest in cluster.guests() if guest.vmid == vmid), None) if vmid else None


def listed_size(cluster: Cluster, volume: str, node: str) -> int:
    storage = volume.partition(":")[0]
    for entry in cluster.api.get(path("nodes", node, "storage", storage, "content")):
        if entry["volid"] == volume:
            return int(entry.get("size", 0))
    raise Failure(
        "volume_not_found",
        f"Node {node} has no volume {volume} that {cluster.api.login.identity} can see.",
        fix=f"Check its name with pvesm list {storage}. A volume on local storage must be on the VM's own node.",
        about=(volume,),
    )


def _check_format(cluster: Cluster, slot: str, storage: str, wanted: str) -> None:
    kind = cluster.storages[storage].type
    if wanted != "raw" and kind in _RAW_ONLY:
        raise invalid_option(
            f"{slot} cannot be {wanted} on {storage}: a storage of the type {kind} holds only raw disks.",
            fix="Leave format out, or use a directory, NFS or CIFS storage.",
        )


def _check_pool(cluster: Cluster, pool: str) -> None:
    # Without Pool.Audit the VM's pool is hidden too, and every run would try to join it again.
    pools = sorted(entry["poolid"] for entry in cluster.api.get("pools"))
    if pool not in pools:
        raise Failure(
            "pool_not_found",
            f"There is no pool {pool} that {cluster.api.login.identity} can see.",
            fix=f"Use a visible one ({', '.join(pools) or 'none'}), grant Pool.Audit on it, "
            f"or run: pveum pool add {pool}",
            about=("pool", pool),
        )
