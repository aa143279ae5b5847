# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _fleet_table
short_description: Private to the playbooks up and down
description:
  - B(Not part of the collection's interface.) Lays out the machines as the lines of a table.
author:
  - The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
options:
  _input: {type: dict, required: true, description: What the filter C(_machines) returns.}
"""

EXAMPLES = r"""
lines: "{{ machines | drawbridge.proxmox._fleet_table }}"
"""

RETURN = r"""
_value:
  description: A heading, then a line for each machine, then one for each volume that goes.
  type: list
  elements: str
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

_HEADING = ("HOST", "VMID", "NODE", "STATUS", "ADDRESS", "DOMAIN", "CHANGE")


def fleet_table(machines: Mapping[str, Mapping[str, Any]]) -> list[str]:
    rows = [_row(host, machine) for host, machine in machines.items()]
    if not rows:
        return ["No host has the variable provision_vm."]
    columns = [column for column in zip(_HEADING, *rows, strict=True) if any(column[1:])]
    padded = [[(cell or "-").ljust(max(map(len, column))) for cell in column] for column in columns]
    losses = (f"{host} loses {volume}" for host, each in machines.items() for volume in each["destroyed_volumes"])
    return [*("  ".join(line).rstrip() for line in zip(*padded, strict=True)), *losses]


def _row(host: str, machine: Mapping[str, Any]) -> tuple[str, ...]:
    return (
        host,
        str(machine["vmid"] or ""),
        machine["node"] or "",
        "FAILED" if machine["failed"] else machine["status"] or "",
        next(iter(machine["addresses"]), ""),
        machine["domain"] or "",
        _change(machine["steps"], machine["status"] in ("absent", "would be removed")),
    )


def _change(steps: Sequence[str], removed: bool) -> str:
    if steps and removed:
        return "remove"
    return "create" if steps and steps[0].startswith(("clone ", "create ")) else "; ".join(steps)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., list[str]]]:
        return {"_fleet_table": fleet_table}
