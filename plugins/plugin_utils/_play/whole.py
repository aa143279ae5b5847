"""The run's plan once the steps inside Windows have been planned too."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._core.errors import Failure
from ...module_utils._fleet.findings import Findings
from ...module_utils._fleet.plan import PlannedStep
from .._controller.own_action import OwnAction
from . import store
from .conclusion import conclude

_REGISTERED = (
    "__windows_bootstrap_task",
    "__domain_controller_outcome",
    "__domain_replica_outcome",
    "__domain_join_outcome",
)


def whole_plan(action: OwnAction, stored: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The plan's JSON, and the findings as a task's result. `stored` is what the first task left."""
    clusters = store.clusters()
    findings = Findings(clusters=clusters)
    findings.absorb(stored["findings"])
    hosts = store.load(store.HOSTS)["plan_windows"]
    variables = {host: action.variables_of(host) for host in hosts}
    guests = {host: _steps_of(host, variables[host], findings) for host in hosts}
    members = {host: variables[host].get("__domain_join_outcome") or {} for host in hosts}
    found = findings.result(stored["ignore"])
    return conclude(stored["vms"], guests, stored["templates"], stored["orphans"], found, members, clusters), found


def _steps_of(host: str, variables: Mapping[str, Any], findings: Findings) -> list[PlannedStep]:
    steps: list[PlannedStep] = []
    for result in (variables.get(name) or {} for name in _REGISTERED):
        if "code" in result:
            findings.add("windows", Failure.from_result(result), host)
        elif result and not result.get("skipped") and "planned" not in result:
            cause = f"The steps inside Windows could not be planned: {str(result.get('msg')).rstrip('.')}."
            findings.add("windows", Failure("windows_not_planned", cause, fix="Put that right, then plan again."), host)
        for notice in result.get("notices", ()):
            findings.add("windows", Failure.from_result(notice), host, fatal=False)
        steps += [{**step, "privileges": []} for step in result.get("planned", ())]  # type: ignore[typeddict-item]
    return steps
