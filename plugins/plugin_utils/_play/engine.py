"""The part of a run that happens once: declare every host, plan each cluster, and say what is left for which host."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any

from ...module_utils._core.errors import Failure, of_cluster
from ...module_utils._fleet.findings import Findings
from ...module_utils._fleet.module import without_cluster
from ...module_utils._fleet.plan import FleetPlan, PlannedVm, grown_slots
from ...module_utils._template.declaration import declared_source, entries_of
from .._controller.inventory import hand_over
from .._controller.module_action import ModuleAction
from . import store
from .declaration import Declaration, declare_alone, other_members, with_peers
from .hosts import FleetHost, tell_clusters_apart
from .machines import leading_to, machine_of
from .roles import CLOUD_TEMPLATE
from .sites import Site, check_between, site_key
from .spreads import as_member, grouped
from .stages import not_applied


class Engine:
    def __init__(self, action: ModuleAction, hosts: list[FleetHost]) -> None:
        self.hosts = hosts
        self._action = action
        self._call = tell_clusters_apart(action, hosts)
        self.findings = Findings(clusters=self._call.shown)
        self.sites: dict[str, Site] = {}

    def site_of(self, host: FleetHost, settings: dict[str, Any]) -> Site:
        return self.sites.setdefault(site_key(host.name, settings, self._call), Site(settings, host.cluster))

    def has_a_site_for(self, host: FleetHost, settings: dict[str, Any]) -> bool:
        return site_key(host.name, settings, self._call) in self.sites

    def declare(self) -> None:
        for failure in self._call.problems:
            self.findings.add("fleet", failure)
        for host in (each for each in self.hosts if each.is_declared):
            try:
                declaration = declare_alone(self._action, host.name, host.variables, host.listed, follows=True)
                declaration.options.update({"cluster": host.cluster} if host.cluster else {})
                site = self.site_of(host, declaration.settings)
                _note_template(host, declaration, site)
            except Failure as failure:
                host.failure = failure
                self.findings.add("options", failure, host.name)
                self.findings.skipped.add("vms")
            else:
                host.declaration = declaration
                site.hosts.append((host, declaration))
        self._join_spreads()

    def plan(self, rebuild: Collection[str], patch: Collection[str], **options: Any) -> dict[str, Any] | None:
        """`options` are those of the module _plan, and the others have hosts. Returns its result if it broke off."""
        for site in self.sites.values():
            given = {**_fleet_of(site, self.hosts), **options}
            for option, names in (("rebuild", rebuild), ("patch", patch)):
                given[option] = [host.label for host, _each in site.hosts if host.name in names]
            result = self._action.run_module(given, site.settings)
            if "checks" not in result and "code" not in result:
                return result
            self._take_in(site, result if "checks" in result else without_cluster(given, Failure.from_result(result)))
        check_between(self.sites.values(), self.findings)
        for host in self.hosts:
            stays_linux = host.planned and host.planned["os"] == "linux" and host.planned["action"] != "remove"
            if stays_linux and (notice := not_applied(host.variables)):
                self.findings.add("windows", notice, host.name, fatal=False)
        windows = [host for host in self.hosts if host.has_windows_steps and (host.planned or not host.is_declared)]
        if windows:
            from .windows import check_windows  # A Linux fleet need not wait for Ansible to compile it.

            check_windows(windows, self._action._shared_loader_obj.action_loader.has_plugin, self.findings)
        return None

    def hand_over(self, hostvars: Any, hosts: list[FleetHost]) -> None:
        """As the plan expects each machine to be."""
        left = {}
        for host in hosts:
            if host.declaration and host.planned and (result := _result_of(host.planned)):
                inventory = hostvars.raw_get(host.name)
                connection = leading_to(result, host.declaration, host.variables, inventory)
                machine = machine_of(result, host.declaration, only_planned=True)
                left[host.name] = {"machine": machine, **hand_over(self._action, host.name, connection, inventory)}
        store.save(store.HAND_OVER, left)

    def leave_work(self, *, bound: bool) -> list[str]:
        """Returns the hosts that have any."""
        working = [host for host in self.hosts if host.is_declared and not (host.planned and host.planned["settled"])]
        for host in working:
            job = {"planned": host.planned, "bound": bound, "failure": host.failure and host.failure.as_result()}
            store.save(store.job_of(host.name), {**job, "declaration": host.declaration and asdict(host.declaration)})
        store.save(store.TEMPLATES, [build for site in self.sites.values() for build in _builds(site)])
        store.save(store.HELD, {})
        return [host.name for host in working]

    @property
    def templates(self) -> list[PlannedVm]:
        found = (each for site in self.sites.values() if site.plan for each in site.plan["templates"])
        return list({(each.get("cluster"), each["name"], each["node"], each["uuid"]): each for each in found}.values())

    def _join_spreads(self) -> None:
        """The variables of the hosts outside the play are gathered only if a spread is in use."""
        declared = {host.name: host.declaration for host in self.hosts if host.declaration}
        spread = {name: each for name, each in declared.items() if each.options["spread"]}
        if not spread:
            return
        clusters = self._call.by_host
        own = (as_member(name, each.options, clusters, in_run=True) for name, each in spread.items())
        groups = grouped([*own, *other_members(self._action, declared, clusters)])
        for site in self.sites.values():
            for position, (host, declaration) in enumerate(site.hosts):
                if host.name in spread:
                    host.declaration = with_peers(host.name, declaration, clusters, groups)
                    site.hosts[position] = (host, host.declaration)

    def _take_in(self, site: Site, result: Mapping[str, Any]) -> None:
        site.plan = result.get("plan")
        if site.plan and site.cluster:
            _name_the_cluster(site.plan, site.cluster)
        for (host, _declaration), planned in zip(site.hosts, site.plan["vms"] if site.plan else (), strict=False):
            host.planned = planned
        # The roles can rename a computer, so they judge their hosts' names.
        named = {host.label for host, each in site.hosts if each.bootstraps or host.in_a_domain}
        kept = [each for each in result["problems"] if each["check"] != "windows" or each["vms"][0] not in named]
        self.findings.absorb({**result, "problems": kept}, site.cluster)


def _name_the_cluster(plan: FleetPlan, cluster: str) -> None:
    for orphan in plan["orphans"]:
        orphan["cluster"] = cluster
    for each in filter(None, (*plan["vms"], *plan["templates"])):
        each["cluster"] = cluster
        each["warnings"] = [of_cluster(cluster, warning) for warning in each["warnings"]]


def _note_template(host: FleetHost, declaration: Declaration, site: Site) -> None:
    options = declaration.options
    if options.get("clone") is None or options["state"] == "absent" or "cloud_templates" not in host.variables:
        return
    declared = entries_of(host.variables["cloud_templates"])
    if name := declared_source(declared, options["clone"]):
        host.template = name
        site.templates.setdefault(name, declared[name])
        site.template_owner = site.template_owner or CLOUD_TEMPLATE.read(host.variables)["owner"]


def _with_outsiders(options: dict[str, Any], inside: Collection[str], nodes: Mapping[str, Any]) -> dict[str, Any]:
    """A plan needs to be told only of the members that it does not have. `nodes` are those of earlier plans."""
    if not options["spread"]:
        return options
    others = (each for each in options["spread_members"] if each["host"] not in inside)
    return {**options, "spread_members": [{**each, "node": nodes.get(each["host"])} for each in others]}


def _fleet_of(site: Site, hosts: list[FleetHost]) -> dict[str, Any]:
    inside = {host.name for host, _each in site.hosts}
    nodes = {host.name: host.planned["node"] for host in hosts if host.planned}
    by_agent = (host for host, each in site.hosts if each.bootstraps)
    return {
        "vms": [_with_outsiders(declaration.options, inside, nodes) for _host, declaration in site.hosts],
        "origins": [declaration.origins for _host, declaration in site.hosts],
        "owners": sorted(site.owners),
        "templates": site.templates,
        "template_owner": site.template_owner,
        "agent_commands": [
            each.label for each in by_agent if each.variables.get("windows_bootstrap_method") != "winrm"
        ],
    }


def _builds(site: Site) -> list[dict[str, Any]]:
    plans = site.plan["templates"] if site.plan else []
    unready = {each["name"] for each in plans if not each["planned"] or each["action"] != "none"}
    ready = {each["name"] for each in plans} - unready
    shared = {"owner": site.template_owner, "settings": site.settings, "cluster": site.cluster}
    return [
        {"name": name, "entry": entry, "hosts": hosts, **shared}
        for name, entry in site.templates.items()
        if name not in ready and (hosts := [host.name for host, _each in site.hosts if host.template == name])
    ]


def _result_of(planned: PlannedVm) -> dict[str, Any] | None:
    """What the module _provision would return in check mode."""
    steps = planned["steps"]
    return planned["result"] and {
        "addresses": [],
        "host_keys": [],
        "host_key_trust": "none",
        **planned["result"],
        "steps": [step["summary"] for step in steps],
        "new": planned["action"] == "create",
        "powered_on": any(step["kind"] in ("start", "resume") for step in steps),
        "grown": grown_slots(planned),
    }
