"""The options of the modules snapshot and snapshot_info."""

from __future__ import annotations

import re

from .._core.errors import invalid_option
from .._core.options import Option, Params
from .._pve.guest.identity import UUID
from .ages import parse_age

_NAME = re.compile(r"[a-zA-Z][a-zA-Z0-9_-]{1,39}")
_PREFIX = re.compile(r"[a-zA-Z][a-zA-Z0-9_-]{0,39}")
_TIMEOUT = Option("timeout", "int", "Seconds that each Proxmox task, lock or wait may take.", default=600)
_THE_VM = (
    Option("name", "str", "Name of the VM. It finds the VM unless O(vmid) is given. Without both, the host's VM."),
    Option("vmid", "int", "Id of the VM. If O(name) is given too, the VM must have that name."),
    UUID,
    Option(
        "owner",
        "str",
        "Whose VM it is, as in C(provision_owner). Another owner's VM of that name is passed over, and one without "
        "this owner's mark is refused.",
    ),
)
OPTIONS = (
    *_THE_VM,
    Option(
        "snapshot",
        "str",
        "Name of the snapshot, of 2 to 40 letters, digits, V(_) and V(-). It starts with a letter.\n"
        "Required, unless O(state=absent) has a O(prefix).",
    ),
    Option(
        "state",
        "str",
        "V(present) takes the snapshot unless one has that name. V(absent) removes it.\n"
        "V(rolled_back) powers the VM off and returns its disks and config to the snapshot. "
        "B(All that was written since is lost.) It does so on every run.",
        default="present",
        choices=("present", "absent", "rolled_back"),
    ),
    Option("description", "str", "Notes on the snapshot. An empty string removes them. If omitted, they stay."),
    Option(
        "ram", "bool", "Save a running VM's memory in a new snapshot, so that a rollback resumes it.", default=False
    ),
    Option(
        "start",
        "bool",
        "Whether the VM runs after a rollback. If omitted, it runs if it ran before.\n"
        "A snapshot with memory always resumes the VM, so V(false) is refused for it.",
    ),
    Option(
        "wait",
        "bool",
        "After a rollback, start the VM and wait until its guest is back. Its agent has to answer, if it has one, "
        "and so has SSH, WinRM or Remote Desktop at its address. That takes no login.",
        default=False,
    ),
    Option(
        "wait_for_network",
        "bool",
        "With V(false), O(wait) waits only for the agent. That is for a guest which the controller cannot reach.",
        default=True,
    ),
    Option(
        "prefix",
        "str",
        "Expire the snapshots whose names start with this, by O(keep), O(older_than) or both. Case counts.\n"
        "With O(state=present) that happens once O(snapshot) exists, which never expires in the same task.",
    ),
    Option("keep", "int", "How many of the newest snapshots with the O(prefix) stay, whatever their age."),
    Option(
        "older_than",
        "str",
        "Only snapshots with the O(prefix) that have at least this age expire. "
        "A whole number and one of V(s), V(min), V(h), V(d) and V(w), such as V(14d).",
    ),
    _TIMEOUT,
)
INFO_OPTIONS = (*_THE_VM, Option("prefix", "str", "Only the snapshots whose names start with this."), _TIMEOUT)


def check_params(params: Params) -> None:
    """What can be refused without asking the cluster."""
    if params["snapshot"] is not None:
        _check_name(params["snapshot"])
    elif params["state"] != "absent" or params["prefix"] is None:
        fix = "Give its name. To expire snapshots without taking one, give prefix and state: absent."
        raise invalid_option("snapshot is not given.", fix=fix)
    if any(params[name] is not None for name in ("prefix", "keep", "older_than")):
        _check_expiry(params)
    if params["wait"] and (params["state"] != "rolled_back" or params["start"] is False):
        raise invalid_option("wait is only for a rollback after which the VM runs.", fix="Leave wait or start out.")


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise invalid_option(
            f"A snapshot cannot be named {name!r}.",
            fix="Use 2 to 40 letters, digits, _ and -, starting with a letter, such as before-upgrade.",
        )
    if name == "current" or name.lower() == "pending":
        raise invalid_option(f"Proxmox VE reserves the snapshot name {name}.", fix="Use another name.")


def _check_expiry(params: Params) -> None:
    if not _PREFIX.fullmatch(params["prefix"] or ""):
        raise invalid_option(
            f"Snapshots expire only within a prefix of their names, and {params['prefix'] or ''!r} is none.",
            fix="Give prefix as the names begin, without a wildcard, such as nightly-.",
        )
    if params["keep"] is None and params["older_than"] is None:
        raise invalid_option("prefix needs keep or older_than.", fix="Give one or both. With keep: 0, all expire.")
    if (params["keep"] or 0) < 0:
        raise invalid_option(f"keep cannot be {params['keep']}.", fix="Give 0 or more.")
    if params["older_than"] is not None:
        parse_age(params["older_than"])
    if params["state"] == "rolled_back":
        raise invalid_option("A rollback expires no snapshots.", fix="Give prefix in a task of its own.")
