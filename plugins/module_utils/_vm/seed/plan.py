"""Keeps a VM's seed current and where the VM is.

A VM cannot start without the files that its config names. So a new file arrives before the config points at it, and
an old one leaves afterwards.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..._core.errors import Failure, invalid_option
from ..._core.options import Params
from ..._pve.guest.cloud_record import NO_USER_DATA, CloudRecord
from ..._pve.guest.model import Vm
from ..._pve.guest.seed_names import PARTS, is_seed, is_seed_of
from ..cloud_init import drive_slot, new_drive
from ..configure import plan_configure
from ..edits import Edit, Merge, Put
from ..steps import Configure, VmStep
from .model import FoundSeed, Seed, given_parts, own_files, own_iso, own_snippets, stored_parts
from .steps import RemoveSeedFile, UploadSeed, UseIso, UseSnippets, WriteSnippets
from .text import as_mapping

_EMPTY = "none,media=cdrom"


@dataclass(frozen=True)
class Delivery:
    """The steps before the VM moves and is configured, the steps after, and the VM after those."""

    vm: Vm
    before: list[VmStep] = field(default_factory=list)
    after: list[VmStep] = field(default_factory=list)


def recipe(params: Params, found: FoundSeed, record: CloudRecord) -> Seed:
    given = {part: value for part, value in given_parts(params).items() if value != ""}
    if "meta" not in given_parts(params) and "meta" in found.snippets:
        kept = as_mapping("meta_data", found.snippets["meta"].decode(errors="replace"))
        given |= {"meta": rest} if (rest := {key: kept[key] for key in kept if key != "instance-id"}) else {}
    if "user" not in given and _only_carries_the_hook(found, record):
        given["user"] = {}
    reprovision = (params["cloud_init"] or {}).get("reprovision")
    return Seed(given, found.instance_id, reprovision, record=record)


def disinherit(params: Params, vm: Vm, found: FoundSeed | None) -> Iterator[Edit]:
    """A clone's config names its source's seed, which has the source's name and goes when the source goes."""
    inherited = [part for part, volid in vm.fields("cicustom").items() if _is_inherited(volid, vm)]
    if inherited:
        yield Merge("cicustom", dict.fromkeys(inherited))
    for slot, drive in vm.drives.items():
        if _is_inherited(drive.volume, vm):
            yield Put(slot, _EMPTY if found and found.delivery == "iso" else new_drive(params, vm))


def seed_edits(params: Params, vm: Vm, found: FoundSeed) -> Iterator[Edit]:
    """The edits that go with the VM's other settings. A seed ISO depends on those, and is attached afterwards."""
    if _is_windows(params, vm):
        _refuse_for_windows(params, found)
    parts = _snippet_parts(params, vm) if found.delivery == "snippet" else ()
    if dropped := [part for part in own_snippets(vm) if part not in parts]:
        yield Merge("cicustom", dict.fromkeys(dropped))
    if parts:
        yield UseSnippets(found.storage, parts)
    if found.delivery == "snippet" and own_iso(vm):
        _require_parts(params, vm, "become snippets")
        yield Put(drive_slot(params, vm), new_drive(params, vm))


def hook_edits(found: FoundSeed | None, record: CloudRecord) -> list[Edit]:
    return [UseSnippets(found.storage, ("user",))] if found and _only_carries_the_hook(found, record) else []


def _only_carries_the_hook(found: FoundSeed, record: CloudRecord) -> bool:
    """Whether there has to be a user snippet although the VM has no user-data."""
    return found.delivery == "snippet" and bool(record.edit) and NO_USER_DATA in record.drive


def plan_delivery(
    params: Params, vm: Vm, final: Vm, found: FoundSeed | None, edits: Sequence[Edit], record: CloudRecord
) -> Delivery:
    """`vm` is the VM before its edits, and `final` after them, on its new node."""
    if found is None:
        delivery = Delivery(final)
    elif found.delivery == "snippet":
        delivery = Delivery(final, before=list(_write_snippets(recipe(params, found, record), final, found)))
    else:
        delivery = _deliver_iso(params, recipe(params, found, record), vm, final, found, edits)
    moved = vm.node != final.node and not (found and found.shared)
    kept = set() if moved else own_files(delivery.vm)
    strays = found.strays if found else {}
    leaving = [RemoveSeedFile(volid, vm.node) for volid in sorted(own_files(vm) - kept - strays.keys())]
    leaving += [
        RemoveSeedFile(volid, node)
        for volid, node in sorted(strays.items())
        if node != final.node or volid not in own_files(delivery.vm)
    ]
    return Delivery(delivery.vm, delivery.before, [*delivery.after, *leaving])


def _snippet_parts(params: Params, vm: Vm) -> tuple[str, ...]:
    given = given_parts(params)
    parts = {part for part in {*given, *own_snippets(vm)} if given.get(part) != ""}
    # Proxmox's own network data says the same, and has the MACs of a new VM.
    if given.get("network") == {} and "network" not in own_snippets(vm):
        parts.discard("network")
    custom_meta = vm.fields("cicustom").get("meta")
    # Custom meta-data would take the password from Cloudbase-Init, and meta-data that is not ours is left alone.
    if not _is_windows(params, vm) and (custom_meta is None or is_seed(custom_meta)):
        parts.add("meta")
    elif "meta" not in parts and (params["cloud_init"] or {}).get("reprovision") is not None:
        raise invalid_option(
            f"{vm.name} takes its instance id from {custom_meta}, so reprovision would do nothing.",
            fix="Give cloud_init.meta_data, if only as {}, to replace that snippet.",
        )
    return tuple(part for part in PARTS if part in parts)


def _write_snippets(seed: Seed, final: Vm, found: FoundSeed) -> Iterator[VmStep]:
    parts = own_snippets(final)
    rendered = {part for part in parts if part in seed.given or part == "meta"}
    kept = {part: found.snippets[part] for part in parts if part not in rendered and part in found.snippets}
    for part in sorted(parts.keys() - rendered - kept.keys()):
        raise _incomplete(final, f"has lost its {part}-data snippet", [part])

    def is_in_place(part: str) -> bool:
        stored = found.in_place.get(parts[part])
        return stored == kept[part] if part in kept else seed.is_held_by(stored, part, final)

    if differing := [part for part in PARTS if part in parts and not is_in_place(part)]:
        before = {part: found.snippets.get(part) for part in differing}
        yield WriteSnippets(seed, found.storage, final, kept, before)


def _deliver_iso(params: Params, seed: Seed, vm: Vm, final: Vm, found: FoundSeed, edits: Sequence[Edit]) -> Delivery:
    attached = own_iso(vm)
    seed = seed.as_attached(attached, final)
    must_eject = attached is not None and vm.node != final.node and not found.shared
    if _missing_parts(params, vm):
        # Without them the ISO cannot be made again, which is fine as long as nothing in it has to change.
        if attached and not must_eject and _leaves_iso_alone(params, seed, vm, final, found):
            return Delivery(final)
        _require_parts(params, vm, "go on a new seed ISO")
    slot = drive_slot(params, final)
    upload = UploadSeed(seed, found.storage, final.node)
    before: list[VmStep] = []
    present = set(found.isos)
    if must_eject:
        # Proxmox migrates no VM with a local ISO. The copy that goes ahead keeps the instance id if the run is cut off.
        eject, _ejected = plan_configure([Put(slot, _EMPTY)], vm)
        before = [*([] if seed.iso_volid(vm, found.storage) in present else [upload]), *eject]
        present.add(seed.iso_volid(vm, found.storage))
        final = final.with_config({slot: _EMPTY})
    volid = seed.iso_volid(final, found.storage)
    release: list[Configure] = []
    if vm.running and slot in final.drives and final.drives[slot].cloud_init:
        # In a running VM, Proxmox frees its own drive's volume on an eject, but not on a change of medium.
        release, final = plan_configure([Put(slot, _EMPTY)], final)
    # Proxmox appends the drive to the boot order, so an order that was asked for is written again.
    attach, final = plan_configure([UseIso(slot, seed, found.storage), *(e for e in edits if e.key == "boot")], final)
    strays = [
        RemoveSeedFile(other, final.node) for other in sorted(present - {volid}) if other != attached or must_eject
    ]
    return Delivery(final, before, [*([] if volid in present else [upload]), *release, *attach, *strays])


def _leaves_iso_alone(params: Params, seed: Seed, vm: Vm, final: Vm, found: FoundSeed) -> bool:
    same_place = str(own_iso(vm)).startswith(f"{found.storage}:")
    same_id = seed.instance_id(vm) == found.instance_id
    return same_place and same_id and not given_parts(params) and seed.iso_files(vm) == seed.iso_files(final)


def _missing_parts(params: Params, vm: Vm) -> list[str]:
    held = stored_parts(vm) - (set() if own_iso(vm) else {"meta"})
    return [part for part in PARTS if part in held and part not in given_parts(params)]


def _require_parts(params: Params, vm: Vm, purpose: str) -> None:
    if missing := _missing_parts(params, vm):
        raise _incomplete(
            vm, f"has cloud-init data that must {purpose}, and this task does not give all of it", missing
        )


def _incomplete(vm: Vm, problem: str, parts: list[str]) -> Failure:
    options = ", ".join(f"cloud_init.{part}_data" for part in parts)
    return Failure("seed_incomplete", f"{vm} {problem}.", fix=f"Give {options}. An empty text drops a part.")


def _refuse_for_windows(params: Params, found: FoundSeed) -> None:
    wanted = params["cloud_init"] or {}
    if found.delivery == "iso" or wanted.get("meta_data") is not None or wanted.get("reprovision") is not None:
        raise invalid_option(
            "Cloudbase-Init needs Proxmox's own drive and meta-data, so Windows takes no seed ISO, meta_data or "
            "reprovision.",
            fix="Remove them from cloud_init.",
        )


def _is_windows(params: Params, vm: Vm) -> bool:
    return bool(params["ostype"].startswith("w")) if params["ostype"] else vm.windows


def _is_inherited(volid: str, vm: Vm) -> bool:
    return is_seed(volid) and not is_seed_of(volid, vm.vmid)
