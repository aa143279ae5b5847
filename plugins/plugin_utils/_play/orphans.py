"""Which of the VMs that carry the inventory's owners are no host's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, TypedDict

from ...module_utils._core.errors import Failure
from ...module_utils._fleet.plan import Orphan
from ...module_utils._template.declaration import entries_of
from .._controller.module_action import ModuleAction
from .._controller.own_action import OwnAction
from .._inventory.completeness import gaps_in
from . import store
from .declaration import owner_of
from .engine import Engine
from .hosts import FleetHost
from .sites import Site
from .spreads import looks_sliced

SEARCHED = "searched"  # in the store: a list of Searched


class Searched(TypedDict):
    """A cluster in which orphans were looked for. Its settings hold secrets."""

    settings: dict[str, Any]
    cluster: str | None
    owners: list[str]
    orphans: list[Orphan]


def refuse_partial_inventory(action: OwnAction) -> None:
    """Raises where there is a sign that the run lacks some of the inventory's hosts."""
    if gaps := gaps_in(action._running.manager._inventory):
        raise Failure(
            "inventory_incomplete",
            f"{' '.join(gaps)} Hosts may be missing, so no VM counts as an orphan.",
            fix="Mend the source, or take it out of the inventory. Ansible's warnings at the start say more.",
        )
    if looks_sliced(action.variables):
        raise Failure(
            "inventory_incomplete",
            "This job is one slice of several, and has only some of the hosts, so no VM counts as an orphan.",
            fix="Launch it with 1 job slice. If it has no more, give its workflow another name than its job template.",
        )


def look_for_orphans(action: ModuleAction, engine: Engine) -> None:
    """Before the plan. Undeclared hosts give the owners only if all are, as when the last has lost its declaration."""
    try:
        refuse_partial_inventory(action)
    except Failure as failure:
        engine.findings.add("fleet", failure, fatal=False)
        return
    is_empty = not engine.sites
    for host in [each for each in engine.hosts if each.is_declared] or engine.hosts:
        with suppress(Failure):
            settings = host.declaration.settings if host.declaration else action.settings(host.variables)
            owner = owner_of(host.variables)
            if is_empty or engine.has_a_site_for(host, settings):
                engine.site_of(host, settings).owners.add(owner)


def orphans_of(engine: Engine) -> list[Orphan]:
    """After the plan. It also leaves for prune where each was found. Two sites can be one cluster."""
    sites = [site for site in engine.sites.values() if site.owners and site.plan]
    every = ((site.cluster, each) for site in sites if site.plan for each in site.plan["orphans"])
    found = {(cluster, each["vmid"], each["uuid"]): each for cluster, each in every}
    orphans = _unclaimed(list(found.values()), engine.hosts) if found else []
    searched = [
        Searched(
            settings=each.settings, cluster=each.cluster, owners=sorted(each.owners), orphans=_found_at(each, orphans)
        )
        for each in sites
    ]
    store.save(SEARCHED, searched)
    return orphans


def _found_at(site: Site, orphans: list[Orphan]) -> list[Orphan]:
    return [each for each in (site.plan["orphans"] if site.plan else ()) if any(each is other for other in orphans)]


def _unclaimed(found: list[Orphan], hosts: list[FleetHost]) -> list[Orphan]:
    """A host of any cluster counts, so nothing rests on telling clusters apart. An unread one may have any VM."""
    if any(host.is_declared and host.planned is None for host in hosts):
        return []
    try:
        claims = {str(claim).strip().lower() for host in hosts for claim in _claims(host) if claim}
    except Failure:
        return []
    planned = {(host.planned["vmid"], host.planned["uuid"]) for host in hosts if host.planned}
    undeclared = {_parts(_without_domain(host.name)) for host in hosts if not host.is_declared}

    def is_claimed(vm: Orphan) -> bool:
        name = vm["name"].lower()
        # An undeclared host's VM may have had any `name`, which as a rule has the host's in it.
        is_alike = any(parts in _parts(name) for parts in undeclared)
        return is_alike or bool(claims & {name, _without_domain(name), str(vm["vmid"])})

    return [each for each in found if (each["vmid"], each["uuid"]) not in planned and not is_claimed(each)]


def _without_domain(name: str) -> str:
    """An address has none."""
    return name if name.replace(".", "").isdigit() else name.partition(".")[0]


def _parts(name: str) -> str:
    """With a dash on both sides of each, so that only whole parts match."""
    return f"-{re.sub(r'[._]', '-', name.lower())}-"


def _claims(host: FleetHost) -> Iterator[object]:
    """The names and ids that a host speaks for, beside the VM that its declaration has led to."""
    variables, planned = host.variables, host.planned
    yield variables.get("provision_renamed_from")
    # Or its build is under way, and bears no sign of that yet. A host that clones none need not have a sound list.
    with suppress(Failure):
        yield from entries_of(variables.get("cloud_templates"))
    if planned and planned["planned"] and planned["action"] != "create":
        return
    yield from (host.name, host.name.partition(".")[0], host.label, planned and planned["vmid"])
    yield variables.get("proxmox_vmid")
    if isinstance(host.listed, Mapping):
        yield host.listed.get("vmid")
