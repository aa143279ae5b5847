"""Refuses a misspelt variable. Ignored, it would leave a VM undeclared, or a bastion unused."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from ...module_utils._core.errors import invalid_option
from ...module_utils._fleet.findings import listed
from .._controller.host_variables import HostVariables
from .._controller.layers import layer_names
from .._controller.own_action import OwnAction
from .variable_names import meant_variable

# Ansible's own, which hold the others once more.
_COLLECTIONS = ("hostvars", "vars", "groups", "ansible_facts")


def refuse_misspelt(action: OwnAction, hosts: Mapping[str, HostVariables]) -> None:
    """A variable that another one's expression uses is the inventory's own, also if that is another host's."""
    found: dict[tuple[str, str], list[str]] = {}
    for host, variables in hosts.items():
        is_declared = bool(layer_names(variables))
        for name in variables:
            if meant := meant_variable(name, variables, is_declared=is_declared):
                found.setdefault((name, meant), []).append(host)
    here = ({name: each.as_written(name) for name in each} for each in hosts.values())
    elsewhere = (action.variables_of(host) for host in action._running.manager._inventory.hosts if host not in hosts)
    unused = _unused({name for name, _meant in found}, chain(here, elsewhere))
    if wrong := {pair: names for pair, names in found.items() if pair[0] in unused}:
        causes = (
            f"There is no variable {name}, which is set for {listed(each)}." for (name, _meant), each in wrong.items()
        )
        fix = f"Did you mean {' and '.join(meant for _name, meant in wrong)}?"
        raise invalid_option(" ".join(causes), fix=f"{fix} If a variable is your own, give it a name less like ours.")


def _unused(names: set[str], hosts: Iterable[Mapping[str, Any]]) -> set[str]:
    """It reads no more hosts than it has to."""
    for variables in hosts if names else ():
        texts = _expressions([value for name, value in variables.items() if name not in _COLLECTIONS], set())
        words = set(re.findall(r"\w+", " ".join(texts)))
        # As in lookup('vars', 'provision_vm_' ~ size).
        stems = tuple(word for word in words if word.endswith("_"))
        if not (names := {name for name in names - words if not name.startswith(stems)}):
            break
    return names


def _expressions(value: object, seen: set[int]) -> Iterator[str]:
    """YAML's anchors can make a value contain itself."""
    if isinstance(value, str) and ("{{" in value or "{%" in value):
        yield value
    elif isinstance(value, (dict, list)) and id(value) not in seen:
        seen.add(id(value))
        for each in value.values() if isinstance(value, dict) else value:
            yield from _expressions(each, seen)
