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
        Option(
            "enabled",
            "bool",
            "Whether the whole fleet is planned and checked before the first change. With V(false), each host is "
            "planned by itself.\n"
            "The playbook C(plan), and any run with C(plan_digest), ignore this.",
            default=True,
        ),
        Option(
            "ignore",
            "list",
            "Error codes that are reported as warnings and do not stop the run, such as V([storage_full]).",
            elements="str",
            default=[],
        ),
    ),
    docs="docs/background/preflight.md",
)
PLAN = Role(
    "plan",
    (
        Option(
            "file",
            "path",
            "A file to which C(plan) also writes the plan as JSON, even if there is a problem. A relative path "
            "starts at the working directory.",
        ),
        Option(
            "fail_on_drift",
            "bool",
            "Make C(plan) fail if the machines differ from the inventory in any way.",
            default=False,
        ),
    ),
    docs="docs/how-to/plan.md",
)
# Apart, so that `up` holds no inventory's own plan_profile against it.
_BINDING = Role(
    "plan",
    (
        Option(
            "digest",
            "raw",
            "The digest that C(plan) printed. C(up), C(restart), C(rebuild), C(patch) and C(prune) then refuse to "
            "run if the plan has changed since.\n"
            "For a run on only some hosts, give the digests of their VMs from the plan's JSON. An empty value is "
            "refused.",
        ),
    ),
)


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
