"""What the rest of the inventory means for one host. Each question costs a look at every host, so ask late."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..planned import PLANNING
from .actual import DomainState, parse_actual

_SURVEYS = ("__domain_join_survey", "__domain_controller_survey")
_SHORT_WAIT, _LONG_WAIT = 30, 1800


class Fleet:
    def __init__(self, task_vars: Mapping[str, Any]) -> None:
        self._task_vars = task_vars
        self._hostvars = task_vars["hostvars"]
        self._others = [host for host in task_vars["groups"]["all"] if host != task_vars["inventory_hostname"]]

    def surveyed(self) -> Iterator[tuple[str, DomainState]]:
        """The other hosts that one of the roles has read in this pass. Since an earlier one, they may have changed."""
        planning = bool(self._task_vars.get(PLANNING))
        for host in self._others:
            variables = self._hostvars.raw_get(host)
            for survey in (variables.get(name) or {} for name in _SURVEYS):
                if "state" in survey and survey["planning"] == planning:
                    yield host, parse_actual(survey["state"])

    def default_wait(self, domain: str) -> int:
        """Long, where another job may be building the controller. An AWX job slice sees only its own hosts."""
        in_this_run = set(self._task_vars["ansible_play_hosts_all"])
        elsewhere = "awx_job_id" in self._task_vars or not in_this_run.issuperset(self._controllers(domain))
        return _LONG_WAIT if elsewhere else _SHORT_WAIT

    def would_build(self, domain: str) -> bool:
        """In check mode, whether a controller of the domain has steps ahead."""
        others = map(self._hostvars.raw_get, self._controllers(domain))
        return any(variables.get("__domain_controller_outcome", {}).get("planned") for variables in others)

    def _controllers(self, domain: str) -> Iterator[str]:
        for host in self._others:
            if str(self._hostvars[host].get("domain_controller_domain")).lower() == domain:
                yield host
