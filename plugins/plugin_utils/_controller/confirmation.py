"""Whether the run may destroy what it lists."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from .running_task import running_task


def is_confirmed(variables: Mapping[str, Any]) -> bool:
    """`confirm` counts only as an extra variable."""
    given = "confirm" in running_task().manager.extra_vars
    return (
        given
        and boolean(variables["confirm"], strict=False)
        and not boolean(variables.get("provision_dry_run") or False, strict=False)
    )
