"""Whether the run may destroy what it lists."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from .running_task import running_task


def is_confirmed(variables: Mapping[str, Any]) -> bool:
    return _has_confirm(variables) and not _is_on(variables, "provision_dry_run")


def how_to_confirm(hosts: Sequence[Mapping[str, Any]]) -> str:
    """What a run that is not confirmed for these hosts' variables lacks, to follow "run again"."""
    ways = []
    if not all(map(_has_confirm, hosts)):
        is_misplaced = any(_is_on(each, "confirm") for each in hosts)
        ways.append("with -e confirm=true" + " (it counts only as an extra variable)" * is_misplaced)
    if any(_is_on(each, "provision_dry_run") for each in hosts):
        ways.append("without provision_dry_run")
    return " and ".join(ways)


def _has_confirm(variables: Mapping[str, Any]) -> bool:
    """It counts only as an extra variable."""
    return "confirm" in running_task().manager.extra_vars and _is_on(variables, "confirm")


def _is_on(variables: Mapping[str, Any], name: str) -> bool:
    return bool(boolean(variables.get(name) or False, strict=False))
