"""The hosts that are planned together, and what no such plan can see: the clashes between two of one cluster."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._core.errors import Failure
from ...module_utils._fleet.checks.clashes import check_fleet
from ...module_utils._fleet.declared import parse_fleet
from ...module_utils._fleet.findings import Findings, Problem
from ...module_utils._fleet.plan import FleetPlan
from .._controller.clusters.roll_call import RollCall
from .._controller.clusters.ways import way_of
from .declaration import Declaration
from .hosts import FleetHost


@dataclass
class Site:
    """The hosts of one cluster that log in alike. Another token may see other VMs, and has other rights."""

    settings: dict[str, Any] = field(repr=False)
    cluster: str | None = None  # its name, if the inventory has several
    hosts: list[tuple[FleetHost, Declaration]] = field(default_factory=list)
    templates: dict[str, Any] = field(default_factory=dict, repr=False)  # those that they clone, as the first declares
    template_owner: str | None = None
    owners: set[str] = field(default_factory=set)  # whose orphans are looked for
    plan: FleetPlan | None = None


def site_key(host: str, settings: Mapping[str, Any], call: RollCall) -> str:
    """Once a cluster has answered at two addresses, either will do for reading it. So will its list in any order."""
    way = way_of(settings)
    address = {"api_host": None if host in call.answered else way.addresses, "api_port": None} if way else {}
    return json.dumps([call.by_host.get(host), {**settings, **address}], sort_keys=True)


def check_between(sites: Iterable[Site], findings: Findings) -> None:
    """After their plans. As within a site, what the VMs have already is only a notice."""
    by_cluster: dict[str | None, list[Site]] = {}
    for site in sites:
        by_cluster.setdefault(site.cluster, []).append(site)
    for cluster, together in ((name, each) for name, each in by_cluster.items() if len(each) > 1):
        within = [problem["cause"] for site in together for problem in _clashes([site])]
        for problem in (each for each in _clashes(together) if each["cause"] not in within):
            plans = [host.planned for site in together for host, _each in site.hosts if host.label in problem["vms"]]
            resting = {each["vmid"] for each in plans if each and each["planned"] and each["action"] == "none"}
            failure = Failure.from_result(problem).in_cluster(cluster)
            findings.add("fleet", failure, *problem["vms"], fatal=len(resting) < len(plans))


def _clashes(sites: Sequence[Site]) -> list[Problem]:
    found = Findings()
    check_fleet(parse_fleet({"vms": [each.options for site in sites for _host, each in site.hosts]}, found), found)
    return [problem for problem in found.result()["problems"] if problem["code"].startswith("duplicate_")]
