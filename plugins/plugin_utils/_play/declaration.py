"""What a host declares: from its variables to options of the vm module. It needs no network."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._core.errors import Failure, invalid_option
from ...module_utils._core.settings import SETTINGS, variable_name
from ...module_utils._vm.host_options import SpreadMember
from .._controller.clusters.roll_call import call_the_roll
from .._controller.hand_over import agent_sets_password, wants_bootstrap
from .._controller.layers import merge_layers
from .._controller.listed import refuse_unnamed, with_uuid
from .._controller.own_action import OwnAction
from .misspelt import refuse_misspelt
from .naming import check_names
from .roles import PROVISION
from .spreads import as_member, grouped, hosts_with_a_spread, looks_sliced, peers_of, spread_of

_SETTINGS = {setting.name for setting in SETTINGS}


@dataclass(frozen=True)
class Declaration:
    """It holds secrets, so it is never a part of a task's result."""

    options: dict[str, Any] = field(repr=False)
    settings: dict[str, Any] = field(repr=False)
    origins: dict[str, str] = field(repr=False)
    bootstraps: bool  # whether windows_bootstrap is for this host, if its VM is Windows


def declare(
    action: OwnAction, host: str, variables: Mapping[str, Any], listed: object, *, follows: bool
) -> Declaration:
    """`listed` is the host's proxmox_vm. `follows` says that windows_bootstrap is known to come later in the run."""
    refuse_misspelt(action, {host: action.variables})
    declaration = declare_alone(action, host, variables, listed, follows=follows)
    if not declaration.options["spread"]:
        return declaration

    def spreads() -> dict[str, Any]:
        call = call_the_roll(action._running, action.settings, action.variables["ansible_play_hosts"])
        return {"clusters": call.by_host, "groups": grouped(other_members(action, (), call.by_host))}

    found = action.invocation.sharing.answer("spreads", spreads, as_long_as="task")
    return with_peers(host, declaration, found["clusters"], found["groups"])


def declare_alone(
    action: OwnAction, host: str, variables: Mapping[str, Any], listed: object, *, follows: bool
) -> Declaration:
    """Without what it takes other hosts' variables to know."""
    spread = spread_of(variables)
    layered, owner, role = merge_layers(variables), owner_of(variables), PROVISION.read(variables)
    vm = {name: value for name, value in layered.options.items() if name not in _SETTINGS}
    own = {
        variable_name(name): value for name, value in layered.options.items() if name in _SETTINGS and value is not None
    }
    refuse_unnamed(host, vm, listed)
    bootstraps = wants_bootstrap(overlaid(variables, provision_vm=vm))
    # A Windows guest gets its address from windows_bootstrap.
    waits = {"wait_for_address": "linux" if bootstraps else "auto", "wait_for_cloud_init": True} if role["wait"] else {}
    options = {"name": host, "state": "started", "check_address": True, **waits, **vm}
    cloud_init = vm.get("cloud_init") or {}
    if cloud_init.get("password") is not None and agent_sets_password(cloud_init, variables, follows=follows):
        # Proxmox would keep a Windows password in clear text, where anyone who may edit cloud-init can read it.
        options["cloud_init"] = {"store_password": "unless_agent", **cloud_init}
    of_the_host = {name: role[name] for name in ("adopt", "nodes", "renamed_from")} | {"spread": spread}
    if role["keep_ha_rules"]:
        of_the_host["keep_ha_rules"] = True
    if bootstraps and (slots := _data_disks(variables)):
        of_the_host["windows_disks"] = slots
    if spread and looks_sliced(variables):
        of_the_host["may_be_sliced"] = True
    options = with_uuid({**options, **of_the_host, "owner": owner, "state_is_default": "state" not in vm}, listed)
    check_names(action, host, options)
    return Declaration(options, action.settings(overlaid(variables, **own)), layered.origins, bootstraps)


def _data_disks(variables: Mapping[str, Any]) -> list[str]:
    """The slots that need a serial. What is wrong with the variable is for its role's check to say."""
    disks = variables.get("windows_bootstrap_disks")
    entries = disks if isinstance(disks, list) else ()
    return [str(each["slot"]) for each in entries if isinstance(each, Mapping) and each.get("slot")]


def with_peers(
    host: str, declaration: Declaration, clusters: Mapping[str, str], groups: Mapping[str, list[SpreadMember]]
) -> Declaration:
    own = as_member(host, declaration.options, clusters, in_run=True)
    return replace(declaration, options={**declaration.options, **peers_of(own, groups)})


def other_members(action: OwnAction, known: Collection[str], clusters: Mapping[str, str]) -> Iterator[SpreadMember]:
    """Of every spread in the inventory. A host whose declaration fails keeps its node, if its VM has its name."""
    playing = set(action.variables["ansible_play_hosts"])
    for host, variables, listed in hosts_with_a_spread(action, known):
        with suppress(Failure):
            if not (spread := spread_of(variables)):
                continue
            try:
                declared = declare_alone(action, host, variables, listed, follows=False)
            except Failure:
                options = {"name": host, "owner": owner_of(variables), "spread": spread}
                yield as_member(host, options, clusters, in_run=False)
            else:
                yield as_member(host, declared.options, clusters, in_run=host in playing)


def owner_of(variables: Mapping[str, Any]) -> str:
    owner = variables.get("provision_owner")
    if not owner or not str(owner).strip():
        raise invalid_option(
            "provision_owner is required, and is not set or is empty. It says whose VMs these are, so that two "
            "inventories with a host of the same name do not change or remove each other's VM.",
            fix="Add the line `provision_owner: NAME` to the inventory's variables, with a name that no other "
            "inventory on this cluster uses. For VMs that exist and were made without it, add "
            "`provision_owner: drawbridge`, which keeps them as they are.",
        )
    return str(owner)


def overlaid(variables: Any, **over: Any) -> Mapping[str, Any]:
    """Without working out any of them."""
    return ChainMap(over, variables)
