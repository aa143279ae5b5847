"""The hosts of a play, as its one planning task sees them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._core.errors import Failure
from ...module_utils._fleet.findings import listed
from ...module_utils._fleet.plan import PlannedVm
from ...module_utils._vm.roster import note_clusters
from .._controller.clusters.labels import keep_labels
from .._controller.clusters.roll_call import RollCall, call_the_roll
from .._controller.host_variables import HostVariables
from .._controller.layers import layer_names
from .._controller.listed import VM_VARIABLE
from .._controller.own_action import OwnAction
from .._controller.run import invocation_of
from . import store
from .declaration import Declaration, owner_of
from .misspelt import refuse_misspelt

_DOMAINS = ("domain_join_domain", "domain_controller_domain")


@dataclass
class FleetHost:
    name: str
    variables: HostVariables = field(repr=False)
    listed: object = field(repr=False)  # its proxmox_vm, as written
    is_declared: bool
    cluster: str | None = None  # its name, if the inventory has several
    declaration: Declaration | None = None
    failure: Failure | None = None  # why a declared host has no declaration
    template: str | None = None  # the entry of cloud_templates that it clones
    planned: PlannedVm | None = None

    @property
    def label(self) -> str:
        return str(self.declaration.options["name"] or self.name) if self.declaration else self.name

    @property
    def in_a_domain(self) -> bool:
        return any(name in self.variables for name in _DOMAINS)

    @property
    def has_windows_steps(self) -> bool:
        """As far as is known before they are planned."""
        if not self.is_declared or self.declaration is None:
            return self.in_a_domain and not self.is_declared
        may_be_windows = self.planned is None or self.planned["os"] != "linux"
        is_to_run = self.declaration.options["state"] not in ("absent", "stopped", "template")
        return may_be_windows and is_to_run and (self.declaration.bootstraps or self.in_a_domain)


def hosts_of_the_play(action: OwnAction, task_vars: Mapping[str, Any]) -> list[FleetHost]:
    """Ansible gathers the variables of each, as it would for a task of its own. That saves a fork for every host."""
    hosts = []
    for name in task_vars["ansible_play_hosts"]:
        written = action.variables_of(name)
        variables = HostVariables(action._templar.copy_with_new_env(available_variables=written))
        hosts.append(FleetHost(name, variables, written.get(VM_VARIABLE), bool(layer_names(written))))
    refuse_misspelt(action, {host.name: host.variables for host in hosts})
    return hosts


def tell_clusters_apart(action: OwnAction, hosts: list[FleetHost]) -> RollCall:
    """For a playbook's first task. Its later ones go by the same names."""
    gathered = {host.name: host.variables for host in hosts}
    call = call_the_roll(action._running, action.settings, gathered, gathered)
    shown = call.shown
    for host in hosts:
        host.cluster = shown.get(host.name)
    keep_labels(action._running, call)
    note_clusters(invocation_of(action._task).sharing, shown)
    store.save(store.CLUSTERS, shown)
    return call


def refuse_ownerless(hosts: list[FleetHost]) -> None:
    """For a run without preflight, which would list it among the other problems."""
    refused: dict[str, Failure] = {}
    for host in (each for each in hosts if each.is_declared):
        try:
            owner_of(host.variables)
        except Failure as failure:
            refused[host.name] = failure
    for first in refused.values():
        alike = [host for host, each in refused.items() if each.cause == first.cause]
        raise Failure(first.code, f"{first.cause} Affects {listed(alike)}.", fix=first.fix)
