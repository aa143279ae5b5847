"""The variables of the playbooks. They hold for the whole run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...module_utils._core.errors import invalid_option
from ...module_utils._core.options import Option
from .._controller.host_variables import Role

PREFLIGHT = Role(
    "preflight",
    (
        Option("enabled", "bool", "Whether the fleet is planned and checked before the first change.", default=True),
        Option("ignore", "list", "Codes of problems that are to be warnings.", elements="str", default=[]),
    ),
    docs="docs/background/preflight.md",
)
PLAN = Role(
    "plan",
    (
        Option("file", "path", "Where the plan is written as JSON."),
        Option("fail_on_drift", "bool", "Whether the plan fails if anything differs.", default=False),
    ),
    docs="docs/how-to/plan.md",
)
# Apart, so that `up` holds no inventory's own plan_profile against it.
_BINDING = Role("plan", (Option("digest", "raw", "The approved plan's digest, or those of its VMs."),))


def given_digests(hosts: Iterable[Mapping[str, Any]]) -> list[str] | None:
    """None if the run is not bound. A survey that was left blank must not pass for that."""
    read = ((variables, _BINDING.read(variables)) for variables in hosts)
    values = [rows["digest"] for variables, rows in read if "plan_digest" in variables]
    digests = {digest for value in values for digest in _digests(value)}
    if not all(re.fullmatch(r"sha256:[0-9a-f]{64}", digest) for digest in digests):
        raise invalid_option(
            "plan_digest is empty, or is not a digest.",
            fix="Give the whole digest that drawbridge.proxmox.plan printed, with its sha256: in front.",
        )
    return sorted(digests) if values else None


def _digests(value: object) -> Iterator[str]:
    if value and isinstance(value, (list, dict)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _digests(each)
    else:
        yield from re.split(r"[\s,]+", str(value).strip())
