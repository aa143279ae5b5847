"""From a VM's cloud-init record and the edits of a task, to the record after them. Pure."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from ..._pve.guest.cloud_record import REMOVED_KEYS, REPROVISION, CloudRecord
from ..._pve.guest.model import Vm
from ..._pve.guest.values import same
from ..cloud_init import KEY as CLOUD_INIT_KEY
from .marks import BOOT_COMMANDS, DEFAULT_ACCOUNT, delivered_keys, named_account, of_kind, of_part

LOGIN = frozenset({"ciuser", "cipassword", "sshkeys"})
NETWORK = re.compile(r"ipconfig\d+|net\d+|nameserver|searchdomain|network_data")
UPGRADE = "ciupgrade"

# How an edit gets into a guest that has booted before:
#   anew     Proxmox derives the instance id from the data, so the guest provisions itself again.
#   hook     The id stays, and a boothook in the user-data applies the edit.
#   none     The id stays, and this task cannot write the user-data.
#   foreign  The guest runs no cloud-init.
Way: TypeAlias = Literal["anew", "hook", "none", "foreign"]


@dataclass(frozen=True)
class DriveEdit:
    """What a task does to a VM's cloud-init drive, beside Proxmox's own settings."""

    way: Way
    marks: Mapping[str, frozenset[str]] = field(default_factory=dict)  # of the parts that it gives
    hides: frozenset[str] = frozenset()  # user and network, where custom data stands in for Proxmox's settings
    user_data: object = field(default=None, repr=False)
    ids: tuple[str, str] | None = None  # a pinned instance id that changes, before and after


def born(drive: DriveEdit) -> CloudRecord:
    marks = frozenset().union(*drive.marks.values())
    return CloudRecord(drive=marks, guest=marks, accounts=named_account(drive.user_data))


def edited(record: CloudRecord, before: Vm, after: Vm, drive: DriveEdit) -> CloudRecord:
    marks = record.drive.difference(*(of_part(record.drive, part) for part in drive.marks)).union(*drive.marks.values())
    changed = _changed_settings(before, after, drive) | _changed_data(record.drive, marks)
    if after.windows:
        return _for_windows(record, after, marks, changed)
    accounts = record.accounts | named_account(drive.user_data)
    result = record if marks == record.drive else replace(record, drive=marks, was_off="", accounts=accounts)
    if "user" not in drive.hides and drive.way != "foreign":
        changed |= {"sshkeys"} if delivered_keys(before, record.drive) != delivered_keys(after, marks) else set()
        result = _with_retired(result, record, before, after, drive, changed)
    if drive.way == "anew":
        result = _under_proxmoxs_id(result, before, changed)
    else:
        result = _under_a_pinned_id(result, before, after, drive, changed)
    return _reprovisioned(result, *drive.ids) if drive.ids and drive.way != "foreign" else result


def _changed_settings(before: Vm, after: Vm, drive: DriveEdit) -> set[str]:
    keys = {key for key in {*before.config, *after.config} if CLOUD_INIT_KEY.fullmatch(key) or key == "name"}
    changed = {key for key in keys - {"cicustom"} if not same(key, before.config.get(key), after.config.get(key))}
    # The network data matches each card by its MAC.
    addressed = (slot for slot in after.nics if f"ipconfig{slot[3:]}" in after.config)
    changed |= {slot for slot in addressed if _mac(before, slot) != _mac(after, slot)}
    if drive.way == "anew" and _snippets(before) != _snippets(after):
        changed.add("cicustom")
    if "user" in drive.hides or drive.way == "foreign":
        changed -= {*LOGIN, "name", UPGRADE}
    return {key for key in changed if not ("network" in drive.hides and NETWORK.fullmatch(key))}


def _mac(vm: Vm, slot: str) -> str:
    return (vm.fields(slot) or vm.leaving(slot)).get("macaddr", "").upper()


def _snippets(vm: Vm) -> list[str | None]:
    """Those that enter Proxmox's instance id."""
    return [vm.fields("cicustom").get(part) for part in ("user", "network")]


def _changed_data(old: frozenset[str], new: frozenset[str]) -> set[str]:
    """Of the data that a guest acts on after its first boot too."""
    names = {"network": "network_data", BOOT_COMMANDS: BOOT_COMMANDS}
    return {name for kind, name in names.items() if of_kind(old, kind) != of_kind(new, kind)}


def _for_windows(record: CloudRecord, vm: Vm, marks: frozenset[str], changed: set[str]) -> CloudRecord:
    """Cloudbase-Init runs again under a new instance id. windows_bootstrap plans what it reads through the agent."""
    changed = changed - {"ciuser", UPGRADE, "cicustom"}
    changed |= {"user_data"} if of_part(record.drive, "user") != of_part(marks, "user") else set()
    due = (changed & {"sshkeys", "network_data", "user_data"} if vm.has_agent else changed) | record.blocked
    # The login is in the meta-data, so it enters the id only by way of Proxmox's own user-data.
    keeps_its_id = "user" in vm.fields("cicustom") and not (changed | record.waits) - LOGIN
    # Cloudbase-Init replaces the keys, but does nothing without any.
    blocked = due & (LOGIN if keeps_its_id else set() if vm.config.get("sshkeys") else {"sshkeys"})
    return CloudRecord(drive=marks, guest=marks, waits=(record.waits | due) - blocked, blocked=frozenset(blocked))


def _with_retired(
    result: CloudRecord, record: CloudRecord, before: Vm, after: Vm, drive: DriveEdit, changed: set[str]
) -> CloudRecord:
    """cloud-init only ever adds keys, so those that have left the declaration are taken away separately."""
    is_owed = REMOVED_KEYS in record.blocked
    leaving, accounts = set(record.retired), result.accounts
    if changed & LOGIN:
        is_due = is_owed or (record.edit and not _has_run(record, before))
        leaving, is_owed = delivered_keys(before, record.drive) | (leaving if is_due else set()), True
    # Also without an edit: a rollback brings a key back into the config, and leaves the record.
    retired = frozenset(leaving - delivered_keys(after, result.drive))
    if changed & LOGIN and (retired or "ciuser" in changed):
        named, declared = named_account(drive.user_data), before.config.get("ciuser", "").strip()
        accounts |= named | {declared} if declared else named or {DEFAULT_ACCOUNT}
    blocked = result.blocked | {REMOVED_KEYS} if retired and is_owed else result.blocked - {REMOVED_KEYS}
    return replace(result, retired=retired, accounts=accounts, blocked=blocked)


def _has_run(record: CloudRecord, vm: Vm) -> bool:
    """Whether the boothook has. A VM that is off may not have been started since it got that."""
    return vm.running and not record.covers & record.waits


def _under_proxmoxs_id(record: CloudRecord, before: Vm, changed: set[str]) -> CloudRecord:
    """A boothook goes with the user-data, so the keys that it has yet to take away are left to the agent."""
    owed = {REMOVED_KEYS} if record.edit and record.retired and not _has_run(record, before) else set()
    blocked = record.blocked & {*LOGIN, REMOVED_KEYS} | owed
    waits = record.waits | changed | (record.blocked - blocked)
    return replace(record, waits=waits, blocked=blocked, edit="", covers=frozenset())


def _under_a_pinned_id(record: CloudRecord, before: Vm, after: Vm, drive: DriveEdit, changed: set[str]) -> CloudRecord:
    upgrades = after.config.get(UPGRADE) != "0" and UPGRADE in changed | record.blocked
    due = (changed | record.blocked) - {UPGRADE, "citype"}
    blocked = frozenset({UPGRADE} if upgrades else ())
    if drive.way == "none":
        # Proxmox's own user-data still has the host name, which cloud-init sets in every boot.
        every_boot = set() if "user" in after.fields("cicustom") else due & {"name"}
        return replace(record, waits=record.waits | every_boot, blocked=blocked | (due - every_boot))
    hooked = frozenset(key for key in due if key in (*LOGIN, REMOVED_KEYS) or NETWORK.fullmatch(key))
    if drive.way == "foreign" or not hooked:
        return replace(record, waits=record.waits | due, blocked=blocked)
    if REMOVED_KEYS in hooked:
        hooked = hooked - {REMOVED_KEYS} | {"sshkeys"}
    covers = hooked if _has_run(record, before) else hooked | record.covers
    values = [after.config.get(key) for key in sorted(covers - {"cipassword"})]
    edit = hashlib.sha256(repr([record.edit, sorted(covers), values]).encode()).hexdigest()[:8]
    waits = record.waits | hooked | (due - {REMOVED_KEYS})
    return replace(record, waits=waits, blocked=blocked, edit=edit, covers=covers)


def _reprovisioned(record: CloudRecord, old_id: str, new_id: str) -> CloudRecord:
    """The guest may be restarted by hand at any time, so only the data of this moment is sure to arrive."""
    if REPROVISION in record.waits and new_id == record.old_id:
        return replace(record, waits=record.waits - {REPROVISION}, promised=frozenset(), old_id="", new_id="")
    freed = {key for key in record.blocked if key == UPGRADE or NETWORK.fullmatch(key)}
    return replace(
        record,
        waits=record.waits | freed | {REPROVISION},
        blocked=record.blocked - freed,
        promised=record.drive,
        old_id=record.old_id or old_id,
        new_id=new_id,
    )
