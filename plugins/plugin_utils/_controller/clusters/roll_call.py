"""The cluster of every host in the inventory, whatever the play and its limit are."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

from ansible.template import Templar

from ....module_utils._core.errors import Failure
from ....module_utils._core.options import Params
from ....module_utils._core.settings import SETTINGS, resolve_settings, variable_name
from ....module_utils._pve.refusals import Refused
from ....module_utils._pve.session import open_session
from ..host_variables import HostVariables
from ..layers import layer_names, merge_layers
from ..listed import VM_VARIABLE, source_of
from ..run import invocation_of
from ..running_task import RunningTask
from ..variables import Sources
from .ways import (
    NAME_VARIABLE,
    OF_THE_WAY,
    ClusterIdentity,
    Way,
    cluster_name,
    look_apart,
    misnamed,
    names_of,
    sort_out,
    way_of,
)

ALL_SETTINGS = tuple(setting.name for setting in SETTINGS)

Resolve: TypeAlias = Callable[[Mapping[str, Any]], Params]  # from variables to settings


@dataclass(frozen=True)
class RollCall:
    """A host whose settings cannot be worked out has no cluster."""

    by_host: dict[str, str] = field(default_factory=dict)
    by_way: dict[str, str] = field(default_factory=dict)  # by its repr
    answered: frozenset[str] = frozenset()  # the hosts on whose way the cluster has said which it is
    problems: tuple[Failure, ...] = ()

    @property
    def shown(self) -> dict[str, str]:
        """By host. One cluster needs no name."""
        return self.by_host if len(set(self.by_host.values())) > 1 else {}


def call_the_roll(
    running: RunningTask,
    resolve: Resolve | None = None,
    asked: Collection[str] = (),
    gathered: Mapping[str, HostVariables] | None = None,
) -> RollCall:
    """Where the settings differ, the clusters of the `asked` hosts say which they are. No other is dialled.

    `gathered` has the variables of the hosts that the caller has read already.
    """
    resolve = resolve or partial(resolve_settings, {}, environment=os.environ)
    hosts = _of_a_cluster({**dict(variables_of_hosts(running, but=gathered or ())), **(gathered or {})})
    ways: dict[str, Way] = {}
    problems: list[Failure] = []
    for host, variables in hosts.items():
        with suppress(Failure):
            name = _given_name(variables, problems)
            if way := way_of(_settings(host, variables, resolve, OF_THE_WAY), name):
                ways[host] = way
    logins: dict[Way, Params] = {}
    differ = len(set(map(repr, ways.values()))) > 1
    for host in (each for each in asked if differ and each in ways and layer_names(hosts[each])):
        with suppress(Failure):
            if ways[host] not in logins:
                logins[ways[host]] = _settings(host, hosts[host], resolve, ALL_SETTINGS)
    return _sorted_out(ways, _identities(logins), problems)


def variables_of_hosts(running: RunningTask, but: Collection[str]) -> Iterator[tuple[str, HostVariables]]:
    """The play's and the task's own variables count only for the hosts that the play would have without a limit."""
    inventory, sources = running.manager._inventory, Sources(running.manager)
    others = [host for name, host in inventory.hosts.items() if name not in but]
    meant = set(inventory.get_hosts(running.play.hosts, ignore_limits=True, ignore_restrictions=True) if others else ())
    for host in others:
        written = sources.get_vars(host, **(running.scope if host in meant else {}))
        yield host.name, HostVariables(Templar(running.manager._loader, variables=written))


def with_declared_settings(variables: HostVariables, names: Collection[str] = ALL_SETTINGS) -> dict[str, Any]:
    """The variables of these settings, below what provision_vm has for them. Nothing else is worked out."""

    def pick(layer: object) -> object:
        return {name: layer[name] for name in names if name in layer} if isinstance(layer, Mapping) else layer

    layers = {name: variables.part(name, pick) for name in layer_names(variables)}
    declared = merge_layers(layers).options if any(each is not None for each in layers.values()) else {}
    return {
        variable_name(name): variables.get(variable_name(name)) if declared.get(name) is None else declared[name]
        for name in names
    }


def is_one_cluster(*settings: Params) -> bool:
    """It dials only if the settings do not tell."""
    logins = {way: each for each in settings if (way := way_of(each))}
    return not look_apart(settings) or len(sort_out(logins, _identities(logins))) == 1


def _identities(logins: Mapping[Way, Params]) -> dict[Way, ClusterIdentity]:
    """Without those that do not answer, which is for the work on them to report."""
    with ThreadPoolExecutor() as threads:
        answers = zip(logins, threads.map(_identity, logins.values()), strict=True)
        return {way: identity for way, identity in answers if identity}


def _identity(settings: Params) -> ClusterIdentity | None:
    with suppress(Failure), closing(open_session(settings, invocation_of())) as session:
        cluster, members = session.cluster, []
        with suppress(Refused):  # It needs Sys.Audit.
            members = cluster.api.get("cluster/status")
        addresses = tuple(each["ip"] for each in members if each.get("ip"))
        # The node that answers is surely up, where another may only be listed so.
        node = next((each["name"] for each in members if int(each.get("local", 0))), cluster.online_nodes[0])
        authority = cluster.authority(node)
        return ClusterIdentity(authority, tuple(map(str.lower, cluster.nodes)), addresses) if authority else None
    return None


def _of_a_cluster(hosts: Mapping[str, HostVariables]) -> dict[str, HostVariables]:
    """Those with a VM, since any other has the settings of the group all. If none has, those with settings."""
    with_a_vm = {
        host: each for host, each in hosts.items() if VM_VARIABLE in each or "proxmox_vmid" in each or layer_names(each)
    }
    written = [NAME_VARIABLE, *map(variable_name, OF_THE_WAY)]
    return with_a_vm or {host: each for host, each in hosts.items() if any(name in each for name in written)}


def _settings(host: str, variables: HostVariables, resolve: Resolve, names: Collection[str]) -> Params:
    own, source = with_declared_settings(variables, names), source_of(host)
    is_only_listed = not layer_names(variables) and not own[variable_name("api_host")]
    return source if source and is_only_listed else resolve(own)


def _given_name(variables: HostVariables, problems: list[Failure]) -> str:
    try:
        return cluster_name(variables.get(NAME_VARIABLE), NAME_VARIABLE)
    except Failure as failure:
        problems.append(failure)
        return ""


def _sorted_out(
    ways: Mapping[str, Way], identities: Mapping[Way, ClusterIdentity], problems: list[Failure]
) -> RollCall:
    clusters = sort_out(set(ways.values()), identities)
    names = {way: name for name, each in zip(names_of(clusters), clusters, strict=True) for way in each}
    return RollCall(
        by_host={host: names[way] for host, way in ways.items()},
        by_way={repr(way): name for way, name in names.items()},
        answered=frozenset(host for host, way in ways.items() if way in identities),
        # An inventory with one cluster may have a use of its own for the variable.
        problems=(*(problems if len(clusters) > 1 else ()), *misnamed(clusters, identities)),
    )
