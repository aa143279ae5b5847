"""Which stages of up and down are for a host, going by its variables as the earlier stages have left them."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils._core.errors import Failure
from ...module_utils._fleet.plan import AWAITING
from .._controller.layers import layer_names


def not_applied(variables: Mapping[str, Any]) -> Failure | None:
    """For a Linux VM. An expression that only works for the Windows hosts counts as set."""
    for name in ("domain_controller_domain", "domain_join_domain"):
        with suppress(Failure):
            if not variables.get(name):
                continue
        return Failure(
            "domain_not_applied",
            f"{name} is not applied to a Linux VM: the domain roles manage only Windows.",
            fix=f"Set {name} only for the Windows hosts, or make it empty for these. "
            "If this VM runs Windows, give it or its template an ostype such as win11.",
        )
    return None


def takes_part(stage: str, variables: Mapping[str, Any]) -> bool:
    """domain_join_domain may be set for the whole inventory, Linux VMs and controllers included."""
    machine, is_declared = variables.get("provision_machine") or {}, bool(layer_names(variables))
    runs_windows = not is_declared or (machine.get("os") == "windows" and machine["status"] in ("running", AWAITING))
    is_controller = "domain_controller_domain" in variables
    match stage:
        case "declared":
            return is_declared
        case "bootstrap":
            return is_declared and runs_windows and bool(machine["bootstrap"])
        case "forest" | "replica":
            is_replica = variables.get("domain_controller_mode") == "replica"
            return runs_windows and is_controller and is_replica == (stage == "replica")
        case "member":
            return runs_windows and "domain_join_domain" in variables and not is_controller
    # Then it is one of down's.
    removes = boolean(variables.get("domain_join_remove_account", True), strict=False)
    has_account = is_declared and "domain_join_domain" in variables and not is_controller and removes
    goes = (machine.get("os"), machine.get("status")) == ("windows", "would be removed")
    return has_account and (stage == "has_account" or goes)
