"""Whether the run may destroy what it lists."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from .running_task import running_task


def is_confirmed(variables: Mapping[str, Any]) -> bool:
    """`confirm` counts only as an extra variable."""
    if "confirm" not in running_task().manager.extra_vars:
        return False
    confirm, dry_run = (
        boolean(variables.get(name) or False, strict=False) for name in ("confirm", "provision_dry_run")
    )
    return bool(confirm and not dry_run)
