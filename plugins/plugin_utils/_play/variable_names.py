"""Which of the collection's variables another name may be a slip for.

An inventory has variables of its own, some with our prefixes. So a name that could be a word is judged by its value.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from ...module_utils._core.errors import Failure
from ...module_utils._core.settings import SETTINGS, variable_name
from ...module_utils._core.spelling import slips
from ...module_utils._vm.options import OPTIONS
from .._controller.host_variables import HostVariables
from .._controller.layers import layer_names
from .._windows.bootstrap.options import WINDOWS_BOOTSTRAP
from .._windows.domain.options import DOMAIN_CONTROLLER, DOMAIN_JOIN
from .roles import CLOUD_TEMPLATE, PROVISION

_ROLES = (PROVISION, CLOUD_TEMPLATE, WINDOWS_BOOTSTRAP, DOMAIN_JOIN, DOMAIN_CONTROLLER)
# These roles judge the names with their prefix themselves. But without its domain, a domain role never runs.
_JUDGED = tuple(role.variable("") for role in _ROLES if role is not PROVISION)
_SWITCHES = ("cloud_templates", "domain_join_domain", "domain_controller_domain")
_OF_THE_PLUGINS = (
    "agent_timeout cluster find_guest host_keys in_process winrm_certificate winrm_domain_controller "
    "winrm_retry_pause winrm_wait"
)
# By name, the type.
VARIABLES = {
    **{role.variable(row.name): row.type for role in _ROLES for row in role.options},
    **{variable_name(row.name): row.type for row in SETTINGS},
    **{variable_name(name): "str" for name in _OF_THE_PLUGINS.split()},
    "cloud_templates": "dict",
}
_LIKE_A_LAYER = re.compile(r"([a-z]+?)(?:ing)?_?vms?(?:_+(.*)|(\d+))?")


def meant_variable(name: str, host: HostVariables, *, is_declared: bool) -> str | None:
    if layer := _like_a_layer(name):
        meant, is_a_slip = layer
        return meant if _would_declare(host, name, is_likely=is_a_slip or not is_declared) else None
    near = _one_slip_from(name)
    if near == "cloud_templates":
        return near if isinstance(_value_of(host, name), (Mapping, list)) else None
    if near and name == f"{near}s":
        return near if near not in host and VARIABLES[near] in ("list", "raw") else None
    return None if near == f"{name}s" and near in host else near


def _would_declare(host: HostVariables, name: str, *, is_likely: bool) -> bool:
    value = _value_of(host, name) if is_likely else host.as_written(name)
    if isinstance(value, list):
        return is_likely and any(isinstance(each, Mapping) for each in value)
    if not isinstance(value, Mapping) or "changed" in value:  # A task's registered result declares nothing.
        return False
    return is_likely or any(option.name in value for option in OPTIONS)


def _value_of(host: HostVariables, name: str) -> object:
    """Only an expression is worked out, since a mapping may have parts that this run lacks."""
    written = host.as_written(name)
    if isinstance(written, str):
        with suppress(Failure):
            return host[name]
    # An empty one is most likely indented wrongly, and one that fails may be anything.
    return {} if written is None or isinstance(written, str) else written


@cache
def _like_a_layer(name: str) -> tuple[str, bool] | None:
    """The layer, and whether the name can hardly be meant as it stands."""
    if layer_names([name]) or name.startswith("_"):
        return None
    head, bars, tail = name.partition("__")
    if (match := _LIKE_A_LAYER.fullmatch(head.lower())) and slips(match[1], "provision", 1) <= 1:
        tail = "__".join(filter(None, (match[2] or match[3], tail)))
        is_a_slip = not (match[2] or match[3] or head.endswith("s"))
        return f"provision_vm__{tail}" if tail else "provision_vm", is_a_slip
    return (f"provision_vm{bars}{tail}", True) if slips(head.lower(), "provision_vm", 1) <= 1 else None


@cache
def _one_slip_from(name: str) -> str | None:
    """Nobody slips into a number, or into an underscore in front."""
    if name in VARIABLES or name.startswith("_") or name[-1:].isdigit():
        return None
    known = _SWITCHES if name.startswith(_JUDGED) else VARIABLES
    return next((each for each in known if slips(name.lower(), each, 1) <= 1), None)
