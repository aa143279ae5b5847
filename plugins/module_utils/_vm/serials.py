"""Disks' serial numbers, by which a guest tells them apart."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote, unquote

from .._core.errors import invalid_option
from .._core.options import Params
from .._pve.guest.model import Vm
from .._pve.guest.values import DRIVE, split_list
from .dotted import dotted_fields
from .edits import Edit, Merge, outstanding
from .holding import held_back

# Proxmox takes "0" for none. A space breaks its hot plug, and older releases let a comma begin an option of QEMU.
_SERIAL = re.compile(r"(?!0$)((?!,)[!-~]){1,20}")


def serial_of(vm: Vm, slot: str) -> str:
    return unquote(vm.fields(slot).get("serial", ""))


def declared_serial(disk: Params) -> str | None:
    if disk["serial"] is None or disk["state"] != "present":
        return None
    if disk["iso"]:
        raise invalid_option(f"{disk['slot']} has an iso, so it takes no serial.", fix="Remove it.")
    return str(disk["serial"])


def serial_edits(params: Params, vm: Vm, others: Sequence[Edit]) -> Iterator[Edit]:
    """They build on the `others`, which make the disks."""
    declared = {disk["slot"]: disk for disk in params["disks"] or ()}
    wanted = {slot: serial for slot, disk in declared.items() if (serial := declared_serial(disk)) is not None}
    dotted = dotted_fields(params).items()
    wanted |= {key: fields["serial"] for key, fields in dotted if DRIVE.fullmatch(key) and "serial" in fields}
    for slot, serial in wanted.items():
        # One that is there already, as after an import, may be any that Proxmox takes.
        if not (_SERIAL.fullmatch(serial) or (serial and serial == serial_of(vm, slot))):
            raise invalid_option(
                f"The serial of {slot} cannot be {serial!r}.",
                fix="Give 1 to 20 ASCII characters, other than 0 alone, with no space or comma.",
                about=(slot, "serial"),
            )
    if not wanted and not params.get("windows_disks"):
        return
    after = vm.with_config(outstanding(others, vm))
    data_disks = (params.get("windows_disks") or ()) if after.windows else ()
    for slot in data_disks:
        _require_data_disk(after, slot, declared.get(slot, {}).get("state", "present"))
        wanted.setdefault(slot, serial_of(after, slot) or f"drawbridge-{slot}")
    for slot in data_disks:
        _refuse_twin(after, slot, {each: wanted.get(each, serial_of(after, each)) for each in after.drives})
    for slot, serial in ((slot, serial) for slot, serial in wanted.items() if slot in after.config):
        if serial != serial_of(after, slot):
            yield Merge(slot, {"serial": quote(serial, safe="")})
        if serial not in (serial_of(vm, slot), serial_of(vm.as_running(), slot)):
            yield from held_back(params, vm, after, slot, "a serial")


def _require_data_disk(vm: Vm, slot: str, state: str) -> None:
    disks = [each for each, drive in vm.drives.items() if drive.holds_data and not each.startswith(("efi", "tpm"))]
    if slot not in disks or state != "present":
        raise invalid_option(
            f"windows_bootstrap_disks names {slot}, but {vm.name} is to have no disk there.",
            fix=f"Add {{slot: {slot}, size: 100G}} to the disks of provision_vm, or take the entry out.",
        )
    if [each for each in split_list(vm.fields("boot").get("order", "")) or disks if each in disks] == [slot]:
        raise invalid_option(
            f"windows_bootstrap_disks names {slot}, which {vm.name} boots from.",
            fix="List only data disks. C: follows its disk without an entry.",
        )


def _refuse_twin(vm: Vm, slot: str, serials: dict[str, str]) -> None:
    for other, serial in serials.items():
        if other != slot and serial.lower() == serials[slot].lower():
            raise invalid_option(
                f"{slot} and {other} of {vm.name} would both have the serial {serial}.",
                fix="Give each its own serial.",
                about=(slot, "serial"),
            )
