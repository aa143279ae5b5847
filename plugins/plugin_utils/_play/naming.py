"""Holds a host's VM name against the whole inventory, whatever the play and its limit are."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from ...module_utils._core.errors import Failure
from ...module_utils._pve.cluster import same_name
from ...module_utils._pve.sharing import Sharing
from ...module_utils._vm.roster import enrol
from .._controller.clusters.roll_call import call_the_roll
from .._controller.host_variables import HostVariables
from .._controller.layers import layer_names, merge_layers
from .._controller.listed import VM_VARIABLE
from .._controller.own_action import OwnAction
from .._controller.run import invocation_of


class _Names(NamedTuple):
    host: str
    is_declared: bool
    name: str
    former: str | None = None
    owner: str | None = None  # None where it is not known


def check_names(action: OwnAction, host: str, options: Mapping[str, Any]) -> None:
    """Only a host that adopts or renames pays for reading the variables of all the others."""
    former, name = options["renamed_from"], str(options["name"] or host)
    reads_all, sharing = bool(former or options["adopt"]), _sharing(action)
    sharing.answer(f"enrolled {reads_all}", lambda: _enrol_inventory(action, reads_all=reads_all))
    if name != host and not reads_all:
        enrol(sharing, {host: [name]})
    if not former or same_name(former, name):
        return
    for other in _of_every_host(action):
        if other.host == host or other.owner not in (None, options["owner"]):
            continue
        is_alike = same_name(other.name, former) or same_name(other.former, former)
        if is_alike and _are_apart(action, host, other.host):
            continue
        if same_name(other.name, former):
            raise Failure(
                "duplicate_name",
                f"{host} is renamed from {former}, which is still the name of the host {other.host}'s VM.",
                fix=f"Take {other.host} out of the inventory. If the renaming is done, remove provision_renamed_from.",
            )
        if same_name(other.former, former):
            raise Failure(
                "duplicate_name",
                f"{' and '.join(sorted((host, other.host)))} are both renamed from {former}.",
                fix="Set provision_renamed_from for one host only, not for a group.",
            )


def _are_apart(action: OwnAction, one: str, other: str) -> bool:
    """Whether they are known to be in different clusters."""

    def ask() -> dict[str, str]:
        return call_the_roll(action._running, action.settings, action.variables["ansible_play_hosts"]).by_host

    clusters = _sharing(action).answer("clusters of hosts", ask, as_long_as="task")
    return len({clusters.get(one), clusters.get(other)} - {None}) > 1


def _enrol_inventory(action: OwnAction, *, reads_all: bool) -> bool:
    """Returns an answer to share, so that it happens once for all hosts of a task."""
    if reads_all:
        hosts = _of_every_host(action)
        names = {each.host: [*filter(None, (each.name, each.former))] if each.is_declared else [] for each in hosts}
    else:
        listed = action._running.manager._inventory.hosts
        names = {name: [name] for name, host in listed.items() if VM_VARIABLE not in host.vars}
    enrol(_sharing(action), names, presumed=not reads_all)
    return True


@lru_cache(maxsize=1)
def _of_every_host(action: OwnAction) -> list[_Names]:
    return [_Names(*each) for each in _sharing(action).answer("names of hosts", lambda: list(_read(action)))]


def _read(action: OwnAction) -> Iterator[_Names]:
    """A host that the inventory plugin lists, and that declares nothing, follows its VM's name."""
    for host in list(action._running.manager._inventory.hosts):
        written = action.variables_of(host)
        variables = HostVariables(action._templar.copy_with_new_env(available_variables=written))
        names = _Names(host, bool(layer_names(written)), host)
        # A host whose variables fail is told so by its own declaration.
        with suppress(Failure):
            owner, former = (variables.get(f"provision_{row}") for row in ("owner", "renamed_from"))
            names = names._replace(owner=str(owner) if owner else None)
            if names.is_declared:
                names = names._replace(former=str(former) if former else None)
                names = names._replace(name=str(merge_layers(variables).options.get("name") or host))
        if names.is_declared or VM_VARIABLE not in written:
            yield names


def _sharing(action: OwnAction) -> Sharing:
    """Not through `action.invocation`, which would keep the check mode from before a task turns into a dry run."""
    return invocation_of(action._task).sharing
