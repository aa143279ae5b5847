"""The VMs in short, for people."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._core.tables import aligned

_HEADING = ("VMID", "NAME", "NODE", "STATUS", "ADDRESS", "OWNER", "TAGS", "WAITS FOR RESTART")


def as_table(vms: Sequence[Mapping[str, Any]]) -> list[str]:
    return aligned(_HEADING, [_row(vm) for vm in vms])


def _row(vm: Mapping[str, Any]) -> tuple[str, ...]:
    return (
        str(vm["vmid"]),
        vm["name"] or "",
        vm["node"],
        ("template" if vm["template"] else vm["status"]) + (f" ({vm['lock']})" if vm["lock"] else ""),
        next(iter(vm["addresses"]), ""),
        vm["owner"] or "",
        ",".join(vm["tags"]),
        ", ".join(vm["pending"]),
    )
