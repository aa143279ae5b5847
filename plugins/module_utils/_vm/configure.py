"""Gathers the edits of every section, and turns those that differ into Configure steps."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from .._core.errors import invalid_option
from .._core.options import Params
from .._core.secrets import HIDDEN
from .._pve.guest.boot_record import ACCEPTED, CLOUD_INIT, READER, STRANGER, boot_record
from .._pve.guest.mark import notes_of, owner_of, without_mark
from .._pve.guest.model import Vm
from .._pve.guest.records import TAGS
from .._pve.guest.seed_names import PARTS
from .._pve.guest.values import fields_of, split_ssh_keys
from .cloud_init import SetPassword, cloud_init_edits, drive_edits, refuse_address_as_name
from .disks import disk_edits
from .dotted import dotted_edits, dotted_fields, is_dotted
from .edits import Describe, Edit, Merge, Note, Put, outstanding
from .field_checks import check_fields
from .holding import holding_edits
from .nics import nic_edits
from .serials import serial_edits
from .settings import completing_edits, raw_edits, setting_edits, unset_edits
from .steps import Changes, Configure
from .tags import tag_record_edits

SECRET_KEYS = frozenset({"cipassword", "args"})
_LONGEST_NOTES = 8000  # Proxmox takes 8192 characters, and the mark needs some of them.


def gather_edits(params: Params, vm: Vm, seed: Sequence[Edit] = ()) -> list[Edit]:
    """Later edits of a key build on earlier ones, so the order matters."""
    named = [*setting_edits(params, vm), *nic_edits(params, vm), *cloud_init_edits(params, vm)]
    raw = list(raw_edits(params, vm))
    disks = list(disk_edits(params, vm))
    unset = list(unset_edits(params["unset"] or ()))
    _refuse_conflicts(params, vm, named, disks, unset)
    name = [Put("name", params["name"])] if params["name"] else []
    edits = [*name, *raw, *seed, *named, *disks, *unset]
    edits += list(serial_edits(params, vm, edits))
    edits += drive_edits(params, vm.with_config(outstanding(edits, vm)))
    edits += list(_field_edits(params, vm, edits))
    refuse_address_as_name(params, vm, edits)
    accepts = params["accept_cloud_init_failure"] and CLOUD_INIT in boot_record(vm)
    records = [*tag_record_edits(params, vm), *([Note({CLOUD_INIT: ACCEPTED})] if accepts else [])]
    return [*edits, *_description_edits(params, vm, edits), *records]


def _field_edits(params: Params, vm: Vm, others: Sequence[Edit]) -> Iterator[Edit]:
    """They build on the `others`, which make the devices."""
    dotted = dotted_fields(params)
    of_cpu = [edit for edit in others if isinstance(edit, Merge) and edit.key == "cpu"]
    if not (dotted or of_cpu or any(map(is_dotted, params["unset"] or ()))):
        return
    for edit in of_cpu:
        check_fields(edit.key, edit.fields, vm)
    for key, fields in dotted.items():
        check_fields(key, fields, vm, dotted=True)
    edits = list(dotted_edits(params, vm.with_config(outstanding(others, vm))))
    changing = outstanding([*others, *edits], vm)
    yield from edits
    yield from completing_edits(vm.with_config(changing), changing)
    yield from holding_edits(params, vm, vm.with_config(changing))


def plan_configure(edits: Sequence[Edit], vm: Vm) -> tuple[list[Configure], Vm]:
    """The writes, and the VM after them."""
    early, late = _ordered_keys(outstanding(edits, vm), vm)
    steps = []
    for keys in (early, {edit.key for edit in edits} - early - late, late):
        group = [edit for edit in edits if edit.key in keys]
        if values := outstanding(group, vm):
            steps.append(Configure(tuple(edit for edit in group if edit.key in values), shown(values, vm)))
            vm = written(vm, values)
    return steps, vm


def written(vm: Vm, values: Mapping[str, str | None]) -> Vm:
    """The VM after a write. Proxmox takes a removed device out of the boot order, and appends a CD drive."""
    after = replace(vm.with_config(values), password=values.get("cipassword", vm.password))
    before = [slot for slot in vm.fields("boot").get("order", "").split(";") if slot]
    if not before or "boot" in values:
        return after
    order = [slot for slot in before if slot not in values or values[slot] is not None]
    order += [slot for slot in _cd_drives(values, after) if slot not in order]
    return after if order == before else after.with_config({"boot": f"order={';'.join(order)}" if order else None})


def _ordered_keys(changing: Mapping[str, str | None], vm: Vm) -> tuple[set[str], set[str]]:
    """The keys that need a write before the others, and after. Within one write, Proxmox keeps no order."""
    early = set()
    if "cipassword" in changing:
        # Proxmox hashes the password unless the stored ostype is Windows.
        early.add("ostype")
    if vm.flag("protection") and None in changing.values():
        early.add("protection")
    after = vm.with_config(changing)
    # Proxmox refuses a second cloud-init drive, also in the write that removes the first.
    old, new = ({slot for slot, drive in each.drives.items() if drive.cloud_init} for each in (vm, after))
    if old - new and new - old:
        early |= old
    return early, {"boot"} if _cd_drives(changing, after) else set()


def _cd_drives(keys: Container[str], vm: Vm) -> list[str]:
    return [slot for slot, drive in vm.drives.items() if slot in keys and drive.cdrom and not drive.cloud_init]


def shown(values: Mapping[str, str | None], vm: Vm) -> Changes:
    """The changes as a person should read them."""
    after = vm.with_config(values)
    changes = {key: (vm.config.get(key), value) for key, value in sorted(values.items())}
    # Raw QEMU arguments are where VNC, SPICE and fw_cfg passwords go.
    for key in changes.keys() & SECRET_KEYS:
        old, new = changes[key]
        changes[key] = (old and HIDDEN, new and f"{HIDDEN} (new)")
    if "sshkeys" in changes:
        changes["sshkeys"] = (_key_names(vm), _key_names(after))
    if changes.pop("description", None):
        parts = {
            "description": (notes_of(vm) or None, notes_of(after) or None),
            "owner": (owner_of(vm), owner_of(after)),
            "cloud-init record": (boot_record(vm).get(CLOUD_INIT), boot_record(after).get(CLOUD_INIT)),
            "config reader": (boot_record(vm).get(READER), boot_record(after).get(READER)),
            "address record": (boot_record(vm).get(STRANGER), boot_record(after).get(STRANGER)),
            "tag record": (TAGS.of(vm).get("ours"), TAGS.of(after).get("ours")),
        }
        changes.update({key: (old, new) for key, (old, new) in parts.items() if old != new})
    return changes


def wanted_notes(params: Params) -> str | None:
    if "description" in (params["unset"] or ()):
        return ""
    if params["description"] is None:
        return None
    if len(params["description"]) > _LONGEST_NOTES:
        raise invalid_option(f"description is longer than {_LONGEST_NOTES} characters.", fix="Shorten it.")
    return without_mark(params["description"].replace("\r\n", "\n"))


def _description_edits(params: Params, vm: Vm, others: list[Edit]) -> list[Edit]:
    """Rendered last, because the mark names the UUID that the other edits leave."""
    notes = wanted_notes(params)
    if vm.hibernated and notes in (None, notes_of(vm)):
        return []  # Proxmox takes no write, so the mark waits until the VM is resumed.
    if notes is None and params["owner"] is None and all(edit.key != "smbios1" for edit in others):
        return []
    return [Describe(notes, params["owner"] or owner_of(vm))]


def _refuse_conflicts(params: Params, vm: Vm, named: list[Edit], disks: list[Edit], unset: list[Edit]) -> None:
    raw = set(params["config"] or ())
    # A password that is kept from Proxmox says nothing about the one that it holds.
    windows = vm.windows or str(params["ostype"]).startswith("w")
    claiming = (edit for edit in named if not (windows and isinstance(edit, SetPassword) and edit.unless_agent))
    by_option = {edit.key for edit in claiming} | {disk["slot"] for disk in params["disks"] or ()}
    wholly_unset = {edit.key for edit in unset if isinstance(edit, Put)}
    clashes = (raw & by_option) | (wholly_unset & (raw | by_option))
    serials = {f"{disk['slot']}.serial" for disk in params["disks"] or () if disk["serial"]}
    dotted = set(filter(is_dotted, raw))
    clashes |= (_fields(unset) | dotted) & (_fields([*named, *disks]) | serials)
    clashes |= {name for name in dotted if name in _fields(unset) or name.partition(".")[0] in wholly_unset}
    if parts := {f"cicustom.{part}" for part in PARTS if (params["cloud_init"] or {}).get(f"{part}_data")}:
        clashes |= {"cicustom"} & wholly_unset
        clashes |= parts & {*_fields(unset), *dotted, *_raw_fields("cicustom", params)}
    if clashes:
        is_a_default = params["state"] == "template" and bool(clashes & dotted)
        raise invalid_option(
            f"{', '.join(sorted(clashes))} is given twice, among the options, config and unset.",
            fix="Keep one of them." + " A template has default options: there, give the option." * is_a_default,
            about=tuple(sorted(clashes & dotted)[:1]),
        )


def _fields(edits: Iterable[Edit]) -> set[str]:
    return {f"{edit.key}.{name}" for edit in edits if isinstance(edit, Merge) for name in edit.fields}


def _raw_fields(key: str, params: Params) -> set[str]:
    return {f"{key}.{name}" for name in fields_of(key, str((params["config"] or {}).get(key, "")))}


def _key_names(vm: Vm) -> str | None:
    keys = split_ssh_keys(vm.config.get("sshkeys", ""))
    return (
        ", ".join(" ".join(word if len(word) < 40 else f"...{word[-12:]}" for word in key.split()) for key in keys)
        or None
    )
