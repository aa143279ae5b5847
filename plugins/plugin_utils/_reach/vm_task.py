"""What a task of the module vm may do to the VM of its host, and what it leaves for the inventory to catch up with."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress

from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils._core.errors import Failure, invalid_option
from ...module_utils._core.options import Params
from ...module_utils._core.properties import GIB, parse_size
from ...module_utils._core.validation import validated
from ...module_utils._vm.device_options import DEVICES
from ...module_utils._vm.steps import ROUNDING
from .._controller.confirmation import is_confirmed
from .host import GuestHost

_FOR_GOOD = {"absent": "destroy", "template": "make a template of"}
_DISKS = [option for option in DEVICES if option.name == "disks"]


def check_task(host: GuestHost, options: Params, *, check_mode: bool) -> None:
    for name, instead in (("adopt", "provision_adopt"), ("rename", "provision_renamed_from")):
        if boolean(options.get(name, False), strict=False):
            raise invalid_option(
                f"{name} needs a VM that the task names.", fix=f"Give name, or set {instead} and run up."
            )
    # One word too few in a host pattern is the whole fleet.
    if (verb := _for_good(options)) and not (check_mode or is_confirmed(host.variables)):
        raise Failure(
            "not_confirmed",
            f"The task names no VM, so it would {verb} the VM of {host.name}, and of each of its other hosts.",
            fix="See which with --check, then add -e confirm=true. Or give name.",
        )


def _for_good(options: Params) -> str | None:
    """What the task does to the VM that no `up` can put back."""
    disks = validated(_DISKS, {"disks": options.get("disks")}, see="ansible-doc drawbridge.proxmox.vm")["disks"]
    doomed = [disk["slot"] for disk in disks or () if disk["state"] == "destroyed"]
    return _FOR_GOOD.get(str(options.get("state"))) or (f"destroy {', '.join(doomed)} of" if doomed else None)


def outgrown(host: GuestHost, grown: Mapping[str, str]) -> Iterator[str]:
    """A disk never shrinks, so `up` cannot put this change back as it does others."""
    with suppress(Failure):
        disks = host.declared("disks").get("disks")
        for disk in (each for each in disks if isinstance(each, Mapping)) if isinstance(disks, list) else ():
            size, declared = grown.get(str(disk.get("slot"))), disk.get("size")
            if size and declared and parse_size("size", size, 1) - parse_size("size", declared, GIB) >= ROUNDING:
                yield (
                    f"{host.name} declares {declared} for {disk['slot']}, which grows to {size}. Set that size "
                    "in the inventory, or plan and up fail with disk_would_shrink."
                )
