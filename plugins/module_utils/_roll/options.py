"""The options of the module _roll, and the parts of a host's declaration that count in a roll."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from .._core.options import Option, Params
from .._core.validation import validated
from .._vm.host_options import HOST_OPTIONS
from .._vm.options import OPTIONS

_JOBS = ("up", "restart", "rebuild", "patch", "check")
_STAGES = ("begin", "swap", "back", "finish", "undo", "snapshot", "patched", "roll_back", "resume", "release")
ROLL_OPTIONS = (
    Option("job", "str", "What the roll is for.", required=True, choices=_JOBS),
    Option("stage", "str", "What is done now.", required=True, choices=_STAGES),
    Option("snapshot", "str", "The name of this run's snapshot, in a patch."),
    Option("saved", "dict", "What the stage V(snapshot) returned, for V(roll_back) and V(resume)."),
    Option("has_checks", "bool", "Whether the host has a C(roll_after).", default=False),
    Option("spare_vmid", "int", "The id of a rebuild's spare."),
    Option("is_unread", "bool", "Whether the guest's files, and so cloud-init's report, could not be read."),
)
_IDENTITY = ("vmid", "uuid", "owner", "timeout", "shutdown_timeout", "force_stop")
_WAITS = ("wait_for_address", "wait_for_cloud_init", "check_address", "accept_cloud_init_failure")
# A move can rename the volumes that the record names, and protection would keep them for good.
_NOT_IN_A_REBUILD = {
    "clone",
    "node",
    "ha",
    "protection",
    "accept_cloud_init_failure",
    *(each.name for each in HOST_OPTIONS),
} - {"renamed_from", "windows_disks"}


def as_params(options: Params) -> dict[str, Any]:
    """As a task of the module vm with these options has them."""
    rows = (*OPTIONS, *HOST_OPTIONS)
    return validated(rows, _only(options, {each.name for each in rows}), see="ansible-doc drawbridge.proxmox.vm")


def identifying(options: Params) -> dict[str, Any]:
    return _only(options, _IDENTITY)


def looking(options: Params) -> dict[str, Any]:
    """They change nothing, and lead to the guest."""
    return _only(options, (*_IDENTITY, *_WAITS))


def restarting(options: Params) -> dict[str, Any]:
    return {**looking(options), "state": "started", "restart_if_pending": True}


def provisioning(options: Params) -> dict[str, Any]:
    """For the first boot from a new disk, which is waited for whatever the host says. Data disks all stay."""
    kept = {name: value for name, value in options.items() if name not in _NOT_IN_A_REBUILD}
    disks = [disk for disk in options.get("disks") or () if disk.get("state") in (None, "present")]
    waits = {"wait_for_address": options.get("wait_for_address") or "linux", "wait_for_cloud_init": True}
    config = {key: value for key, value in (options.get("config") or {}).items() if key != "protection"}
    return {
        **kept,
        **waits,
        "disks": disks,
        "config": config,
        "adopt": False,
        "state": "started",
        "restart_if_pending": False,
    }


def _only(options: Params, names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in names}
