"""The variables of a roll, which each host may set for itself."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from ...module_utils._core.errors import invalid_option
from ...module_utils._core.options import Option
from .._controller.host_variables import Role
from .task_files import task_file

ROLL = Role(
    "roll",
    (
        Option(
            "batch",
            "str",
            "How many VMs may be down at once, as a number or a percentage such as V(25%). A batch keeps to the "
            "lowest value among its hosts.\n"
            "A percentage counts the hosts in the roll that have the same value. It is rounded down, to at least "
            "one.",
            default="1",
        ),
        Option("before", "path", "A task file that runs for each host before it goes down, for example to drain it."),
        Option(
            "after",
            "path",
            "A task file that runs for each host when it is back, to check it. A failure stops the roll.",
        ),
    ),
    empty_is_unset=True,
    docs="docs/how-to/restart.md",
)
REBUILD = Role(
    "rebuild",
    (
        Option("hosts", "list", "Hosts to rebuild even if their template has not changed.", elements="str", default=[]),
        Option(
            "spare_vmid",
            "int",
            "The id of the temporary VM that is cloned to get the host's new boot disk. The default is the next free "
            "id. Hosts in the same batch need different ones.",
        ),
    ),
    empty_is_unset=True,
    docs="docs/how-to/rebuild.md",
)
PATCH = Role(
    "patch",
    (Option("tasks", "path", "The task file that patches the host. Hosts without one are skipped."),),
    empty_is_unset=True,
    docs="docs/how-to/patch.md",
)


@dataclass(frozen=True)
class RollOptions:
    batch: str
    before: str | None
    after: str | None
    spare_vmid: int | None


def roll_options(variables: Mapping[str, Any], loader: Any) -> RollOptions:
    rows = ROLL.read(variables)
    batch = rows["batch"].replace(" ", "")
    if not re.fullmatch(r"[1-9][0-9]*|([1-9][0-9]?|100)%", batch):
        raise invalid_option(f"roll_batch cannot be {rows['batch']!r}.", fix="Give a number from 1, or 1% to 100%.")
    before, after = (
        rows[name] and task_file(ROLL.variable(name), rows[name], variables, loader) for name in ("before", "after")
    )
    return RollOptions(batch, before, after, REBUILD.read(variables)["spare_vmid"])


def is_named_for_rebuild(host: str, variables: Mapping[str, Any], inventory: Collection[str]) -> bool:
    if not any(name.startswith("rebuild_") for name in variables):
        return False
    names = [name for entry in REBUILD.read(variables)["hosts"] for name in re.findall(r"[^\s,]+", entry)]
    for name in (name for name in names if name not in inventory):
        near = " or ".join(get_close_matches(name, inventory))
        cause = f"rebuild_hosts names {name}, which is no host of the inventory."
        raise invalid_option(cause, fix=f"Did you mean {near}?" if near else "Give names of hosts, not of groups.")
    return host in names
