"""A template that has a copy on each of several nodes. Each copy is found, built and edited by itself."""

from __future__ import annotations

from dataclasses import replace

from .._pve.cluster import Cluster, same_name
from .._pve.guest.lookup import Lookup
from .._pve.guest.owners import known_owner
from .declaration import Template


def copies_of(cluster: Cluster, template: Template, timeout: float) -> list[Template]:
    """Clones take a copy that is no longer declared too, so it has to stay as the others are."""
    if template.vmid or not (template.nodes or _may_have_several(cluster, template.name)):
        return [template]
    found = Lookup(cluster, timeout).within_reach(template.name)
    have = {vm.node for vm in found if vm.template and known_owner(vm) == template.owner}
    if not template.nodes and len(have) < 2:
        return [template]
    # A node that is away holds up only its own copy, and only if that is all there is to clone.
    away = {node for node in template.nodes if node in cluster.nodes and not cluster.is_online(node)}
    nodes = {*have, *template.nodes, *filter(None, [template.node])}
    return [replace(template, node=node, is_a_copy=True) for node in sorted(nodes - away or nodes)]


def _may_have_several(cluster: Cluster, name: str) -> bool:
    """The listing has a new VM's name only after some seconds."""
    return len({guest.node for guest in cluster.guests() if guest.name is None or same_name(guest.name, name)}) > 1
