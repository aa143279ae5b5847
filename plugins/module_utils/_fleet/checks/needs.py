"""What the steps of a plan need from the cluster. Needs are values, so a fleet's thousands come down to a few."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from ..._core.options import Params
from ..._pve.guest.model import Vm, parse_drive
from ..._pve.guest.seed_names import is_seed
from ..._pve.guest.values import DRIVE, NIC, fields_of, vlan_ranges
from ..._pve.privileges import for_key, is_root_only
from ..._template.windows.step import InstallWindows
from ..._vm import steps as vm_steps
from ..._vm.availability.steps import HaStep
from ..._vm.seed import steps as seed_steps
from ..._vm.seed.model import asks_for_seed, own_snippets
from ..declared import FUTURE_IMAGE

THE_VM = "the VM"  # stands for the path of the VM that is planned
PLAIN_BRIDGES = "/sdn/zones/localnetwork"


@dataclass(frozen=True)
class Grant:
    path: str
    any_of: tuple[str, ...]
    fatal: bool = True  # otherwise the run does without
    vlans: range | None = None  # then the path is a bridge's, and each of these below it needs the privilege


@dataclass(frozen=True)
class Root:
    what: str


@dataclass(frozen=True)
class Bridge:
    name: str
    node: str


@dataclass(frozen=True)
class Pool:
    name: str


@dataclass(frozen=True)
class Store:
    name: str
    content: str
    node: str


@dataclass(frozen=True)
class Medium:
    """An ISO or an image to import, in the value of a drive."""

    slot: str
    value: str
    storage: str
    node: str
    size: int | None = None  # that the imported disk is to have


@dataclass(frozen=True)
class Snippets:
    storage: str
    node: str
    files: int = 0  # that are to be written


@dataclass(frozen=True)
class IsoLibrary:
    pass


@dataclass(frozen=True)
class Room:
    storage: str
    node: str
    size: int


Need: TypeAlias = Grant | Root | Bridge | Pool | Store | Medium | Snippets | IsoLibrary


def on(path: str, *any_of: str) -> Grant:
    return Grant(path, any_of)


def sight_of(need: Need) -> Grant | None:
    """Without this, Proxmox hides the thing, so nothing can be said about it."""
    match need:
        case Store(name=storage) | Medium(storage=storage) | Snippets(storage=storage) if storage:
            return on(f"/storage/{storage}", "Datastore.Audit", "Datastore.AllocateSpace")
        case Bridge():
            return on(f"{PLAIN_BRIDGES}/{need.name}", "SDN.Use", "SDN.Audit")
        case Pool():
            return on(f"/pool/{need.name}", "Pool.Audit")
    return None


def needs_of(steps: Sequence[vm_steps.VmStep], final: Vm) -> Iterator[Need]:
    yield on(THE_VM, "VM.Audit")
    sizes = {step.slot: step.size for step in steps if isinstance(step, vm_steps.GrowDisk)}
    for step in steps:
        for need in _of_step(step, final):
            yield replace(need, size=sizes.get(need.slot)) if isinstance(need, Medium) else need
        if isinstance(step, vm_steps.DestroyDisk):
            yield from _to_free(step.volume)
        yield from _of_seed_step(step)


def needs_of_guest(params: Params, final: Vm, *, runs_commands: bool) -> Iterator[Need]:
    if not (final.running and final.has_agent):
        return
    if params["wait_for_address"] not in (None, "linux" if final.windows else None) and final.nics:
        yield on(THE_VM, "VM.GuestAgent.Audit")
    if params["wait_for_cloud_init"] and not final.windows:
        yield Grant(THE_VM, ("VM.GuestAgent.FileRead",), fatal=False)
    if runs_commands:
        yield on(THE_VM, "VM.GuestAgent.Unrestricted")


def needs_of_declaration(params: Params, node: str, snippet_storage: str) -> Iterator[Need]:
    """What a new VM is sure to need, for one that cannot be planned."""
    yield from (on(THE_VM, "VM.Audit"), on(THE_VM, "VM.Allocate"))
    yield from [Pool(params["pool"])] if params["pool"] else []
    yield from (Root(key) for key in params["config"] or () if is_root_only(key.partition(".")[0]))
    yield from (Bridge(nic["bridge"], node) for nic in params["nics"] or () if nic["bridge"])
    for storage in filter(None, (params["storage"], *(disk["storage"] for disk in params["disks"] or ()))):
        yield from _disk_on(storage, node)
    wanted = params["cloud_init"] or {}
    if asks_for_seed(params) and wanted["delivery"] != "iso":
        yield Snippets(wanted["storage"] or snippet_storage, node)


def room_for(steps: Sequence[vm_steps.VmStep], final: Vm) -> list[Room]:
    """The disks of a new VM, at their full size."""
    drives = {slot: drive for slot, drive in final.drives.items() if drive.holds_data}
    storages = {slot: drive.storage for slot, drive in drives.items()}
    sizes = {slot: drive.size or drive.asked_size for slot, drive in drives.items()}
    for step in steps:
        if isinstance(step, vm_steps.GrowDisk):
            sizes[step.slot] = step.size
        elif isinstance(step, vm_steps.MoveDisk) and step.slot in drives:
            storages[step.slot] = step.storage
    return [Room(name, final.node, sizes[slot]) for slot, name in storages.items() if name]


def _of_step(step: vm_steps.VmStep, final: Vm) -> Iterator[Need]:
    match step:
        case vm_steps.NewVm():
            yield on(THE_VM, "VM.Allocate")
            yield from [Pool(step.pool)] if step.pool else []
            yield from _of_clone(step, final) if isinstance(step, vm_steps.Clone) else _of_create(step, final)
        case vm_steps.Configure():
            for edit in step.edits:
                yield from _of_change(edit.key, *step.changes.get(edit.key, (None, None)), final.node)
        case vm_steps.GrowDisk():
            yield on(THE_VM, "VM.Config.Disk")
            yield from _disk_on(final.drives[step.slot].storage, final.node)
        case vm_steps.MoveDisk():
            yield from (on(THE_VM, "VM.Config.Disk"), *_disk_on(step.storage, step.node or final.node))
        case vm_steps.DestroyDisk():
            yield on(THE_VM, "VM.Config.Disk")
        case vm_steps.Migrate():
            yield on(THE_VM, "VM.Migrate")
            yield from (need for each in step.carried for need in _of_step(each, final))
        case HaStep():
            yield from (on("/", "Sys.Audit"), on("/", "Sys.Console"))
        case vm_steps.JoinPool():
            yield from (Pool(step.pool), on(THE_VM, "VM.Allocate", "Permissions.Modify"))
            yield from (on(f"/pool/{pool}", "Pool.Allocate") for pool in (step.before, step.pool) if pool)
        case InstallWindows():
            yield from (on(*grant) for grant in step.privileges(THE_VM))
        case vm_steps.Power():
            yield on(THE_VM, "VM.PowerMgmt")
        case vm_steps.MakeTemplate() | vm_steps.Destroy():
            yield on(THE_VM, "VM.Allocate")


def _of_seed_step(step: vm_steps.VmStep) -> Iterator[Need]:
    match step:
        case seed_steps.WriteSnippets():
            yield Snippets(step.storage, step.final.node, len(own_snippets(step.final)))
        case seed_steps.UploadSeed():
            where = f"/storage/{step.storage}"
            yield from (IsoLibrary(), Store(step.storage, "iso", step.node), on(where, "Datastore.AllocateTemplate"))
            yield Grant(where, ("Datastore.Allocate",), fatal=False)
        case seed_steps.RemoveSeedFile() if not step.is_snippet:
            yield on(f"/storage/{step.volid.partition(':')[0]}", "Datastore.Allocate")
        case seed_steps.RemoveSeedFile() | seed_steps.CopySnippet():
            yield Snippets(step.volid.partition(":")[0], step.node)


def _of_clone(step: vm_steps.Clone, final: Vm) -> Iterator[Need]:
    source = step.source
    yield on(f"/vms/{source.vmid or 'new'}", "VM.Clone")
    for drive in source.drives.values():
        if drive.holds_data:
            yield from _disk_on(step.storage or drive.storage, step.node)
    for key, value in source.config.items():
        if key.startswith(("net", "usb", "hostpci")):
            yield from _of_device(key, value)
    bridges = (nic.get("bridge") for nic in final.nics.values()) if final.running else ()
    yield from (Bridge(bridge, final.node) for bridge in bridges if bridge)


def _of_create(step: vm_steps.NewVm, final: Vm) -> Iterator[Need]:
    """Here Proxmox asks for no privilege on the VM for its drives."""
    yield on(THE_VM, "VM.Config.Options")
    for key, value in (step.config if isinstance(step, vm_steps.Create) else {}).items():
        yield from (
            _of_volume(key, value, step.node) if DRIVE.fullmatch(key) else _of_change(key, None, value, final.node)
        )


def _of_change(key: str, old: str | None, new: str | None, node: str) -> Iterator[Need]:
    if is_root_only(key):
        yield Root(key)
    elif privileges := for_key(key):
        yield Grant(THE_VM, privileges)
    if key == "startup":
        yield on("/", "Sys.Modify")
    for value in filter(None, (old, new)):
        yield from _of_device(key, value)
    before, after = (fields_of(key, value or "") for value in (old, new))
    if NIC.fullmatch(key) and after.get("bridge") not in (None, before.get("bridge")):
        yield Bridge(after["bridge"], node)
    if new and DRIVE.fullmatch(key) and after.get("file") != before.get("file"):
        yield from _of_volume(key, new, node)


def _of_device(key: str, value: str) -> Iterator[Need]:
    """Proxmox checks a value that goes as it checks one that comes."""
    fields = fields_of(key, value)
    if DRIVE.fullmatch(key):
        drive = parse_drive(key, value)
        yield on(THE_VM, "VM.Config.Disk" if drive.holds_data else "VM.Config.CDROM")
        yield from [on(THE_VM, "VM.Config.Cloudinit")] if drive.cloud_init else []
    elif NIC.fullmatch(key) and "bridge" in fields:
        bridge, trunks = f"{PLAIN_BRIDGES}/{fields['bridge']}", vlan_ranges(fields.get("trunks", ""))
        yield from (Grant(bridge, ("SDN.Use",), vlans=each) for each in trunks)
        if "tag" in fields or not trunks:
            yield on("/".join(filter(None, (bridge, fields.get("tag")))), "SDN.Use")
    elif key.startswith(("usb", "hostpci")):
        if fields.get("host", "spice").lower() != "spice" or "romfile" in fields:
            yield Root(f"{key} to a device that is not mapped")
        elif "mapping" in fields:
            yield on(f"/mapping/{'usb' if key.startswith('usb') else 'pci'}/{fields['mapping']}", "Mapping.Use")
    elif key.startswith("serial") and value != "socket":
        yield Root(f"{key} to a device")


def _of_volume(slot: str, value: str, node: str) -> Iterator[Need]:
    drive, source = parse_drive(slot, value), fields_of(slot, value).get("import-from")
    if drive.volume.startswith("/"):
        yield Root(f"{slot} to a path")
    if source not in (None, FUTURE_IMAGE):
        yield Medium(slot, value, "" if str(source).startswith("/") else str(source).partition(":")[0], node)
    if not drive.storage or is_seed(drive.volume):
        return
    if drive.cdrom and not drive.cloud_init:
        yield Medium(slot, value, drive.storage, node)
    elif source or drive.asked_size:
        yield from _disk_on(drive.storage, node)
    else:
        yield Store(drive.storage, "images", node)
        yield from (
            [] if drive.cloud_init else [on(f"/storage/{drive.storage}", "Datastore.Audit", "Datastore.Allocate")]
        )


def _to_free(volume: str) -> Iterator[Need]:
    if ":iso/" not in volume and ":" in volume:
        yield on(f"/storage/{volume.partition(':')[0]}", "Datastore.AllocateSpace")


def _disk_on(storage: str, node: str) -> Iterator[Need]:
    if storage:
        yield from (Store(storage, "images", node), on(f"/storage/{storage}", "Datastore.AllocateSpace"))
