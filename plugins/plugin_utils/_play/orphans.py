"""Which of the VMs that carry the inventory's owners are no host's."""

from __future__ import annotations

import json
from contextlib import suppress

from ...module_utils._core.errors import Failure
from ...module_utils._fleet.plan import Orphan
from .._controller.module_action import ModuleAction
from .declaration import owner_of
from .engine import Engine, Site


def look_for_orphans(action: ModuleAction, engine: Engine) -> None:
    """Before the plan. A host without a VM counts too, since an owner's last VM may just have lost its declaration."""
    is_empty = not engine.sites
    for host in engine.hosts:
        with suppress(Failure):
            settings = host.declaration.settings if host.declaration else action.settings(host.variables)
            owner, key = owner_of(host.variables), json.dumps(settings)
            if is_empty or key in engine.sites:
                engine.sites.setdefault(key, Site(settings)).owners.add(owner)


def orphans_of(engine: Engine) -> list[Orphan]:
    """Two sites can be one cluster. And a host that could not be planned may have any VM of its name or id."""
    planned = {(host.planned["vmid"], host.planned["uuid"]) for host in engine.hosts if host.planned}
    unplanned = [host for host in engine.hosts if host.is_declared and not (host.planned and host.planned["planned"])]
    if any(host.planned is None for host in unplanned):
        return []
    names = {str(value).lower() for host in unplanned if host.planned for value in (host.label, host.planned["vmid"])}
    found = (each for site in engine.sites.values() if site.plan for each in site.plan["orphans"])
    return [
        orphan
        for key, orphan in {(each["vmid"], each["uuid"]): each for each in found}.items()
        if key not in planned and not names & {orphan["name"].lower(), str(orphan["vmid"])}
    ]
