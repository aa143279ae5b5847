"""The options of the modules snapshot and snapshot_info."""

from __future__ import annotations

import re

from .._core.errors import invalid_option
from .._core.options import Option, Params
from .._pve.guest.identity import UUID
from .ages import parse_age

_NAME = re.compile(r"[a-zA-Z][a-zA-Z0-9_-]{1,39}")
_PREFIX = re.compile(r"[a-zA-Z][a-zA-Z0-9_-]{0,39}")
_TIMEOUT = Option(
    "timeout",
    "int",
    "The longest wait, in seconds, for each Proxmox VE task, for a lock, or for the guest.",
    default=600,
)
_THE_VM = (
    Option(
        "name",
        "str",
        "The name of the VM. The VM is looked up by it unless O(vmid) is given. A task with neither works on the VM "
        "of its inventory host.",
    ),
    Option("vmid", "int", "The id of the VM. If O(name) is given too, the VM must have that name."),
    UUID,
    Option(
        "owner",
        "str",
        "The VM's owner, as in C(provision_owner). Another owner's VM of that name is ignored, and a VM without this "
        "owner's mark is refused.",
    ),
)
OPTIONS = (
    *_THE_VM,
    Option(
        "snapshot",
        "str",
        "The name of the snapshot, of 2 to 40 letters, digits, V(_) and V(-). It must start with a letter.\n"
        "It is required, except with O(state=absent) and a O(prefix).",
    ),
    Option(
        "state",
        "str",
        "V(present) takes the snapshot, unless one of that name exists. V(absent) removes it.\n"
        "V(rolled_back) powers the VM off, and returns its disks and configuration to the snapshot, on every run. "
        "B(Everything written since the snapshot is lost.)",
        default="present",
        choices=("present", "absent", "rolled_back"),
    ),
    Option(
        "description", "str", "Notes on the snapshot. An empty string removes them. By default they are left alone."
    ),
    Option(
        "ram", "bool", "Save a running VM's memory in a new snapshot, so that a rollback resumes it.", default=False
    ),
    Option(
        "start",
        "bool",
        "Whether the VM runs after a rollback. By default, it runs if it ran before.\n"
        "A snapshot with memory always resumes the VM, so V(false) is refused for it.",
    ),
    Option(
        "wait",
        "bool",
        "After a rollback, start the VM and wait for the guest. Its guest agent must answer, if it has one, and so "
        "must SSH, WinRM or Remote Desktop. The task does not log in.",
        default=False,
    ),
    Option(
        "wait_for_network",
        "bool",
        "With V(false), O(wait) waits only for the guest agent. Use it for a guest that the controller cannot reach.",
        default=True,
    ),
    Option(
        "prefix",
        "str",
        "Remove old snapshots whose names start with this text, as O(keep) and O(older_than) say. It is "
        "case-sensitive.\n"
        "With O(state=present), they are removed after O(snapshot) has been taken, and that one is always kept.",
    ),
    Option("keep", "int", "How many of the newest snapshots with the O(prefix) to keep, whatever their age."),
    Option(
        "older_than",
        "str",
        "Remove only those snapshots with the O(prefix) that are at least this old, such as V(14d). The units are "
        "V(s), V(min), V(h), V(d) and V(w).",
    ),
    _TIMEOUT,
)
INFO_OPTIONS = (
    *_THE_VM,
    Option("prefix", "str", "List only the snapshots whose names start with this text."),
    _TIMEOUT,
)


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
