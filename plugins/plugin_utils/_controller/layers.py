"""provision_vm, with the layers provision_vm__<any> laid over it. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ansible.module_utils.common.validation import check_type_list

from ...module_utils._core.errors import invalid_option
from ...module_utils._vm.origins import Place, values_in

_BASE = "provision_vm"
_BY_SLOT = (("disks",), ("nics",))
_SETS = (("tags",), ("cloud_init", "ssh_keys"))
_USER_DATA = ("cloud_init", "user_data")
_OF_THE_ROLE = ("owner", "adopt", "nodes", "spread", "renamed_from", "keep_ha_rules", "wait")
# What does not belong into a layer, and the variable to set.
_VARIABLES = {
    **{name: f"provision_{name}" for name in _OF_THE_ROLE},
    "provision_owner": "provision_owner",
    "target_nodes": "provision_nodes",
    "cluster": "proxmox_cluster",
}


@dataclass(frozen=True)
class Layered:
    options: dict[str, Any] = field(repr=False)
    origins: dict[str, str]  # empty for a host with provision_vm alone


def layer_names(variables: Iterable[str]) -> list[str]:
    """In their order. A host that has any is declared."""
    return sorted((name for name in variables if name == _BASE or name.startswith(f"{_BASE}__")), key=_by_value)


def merge_layers(variables: Mapping[str, Any]) -> Layered:
    names = layer_names(variables)
    # A host sets a layer to null to do without its group's.
    given = [name for name in names if variables[name] is not None] or names[:1] or [_BASE]
    options: dict[str, Any] | None = None
    origins: dict[str, str] = {}
    for name in given:
        layer = _checked(name, variables.get(name))
        options = dict(layer) if options is None else _merged(options, layer, ())
        origins |= {".".join(place): name for place, _value in values_in(layer)}
    return Layered(options or {}, {} if names == [_BASE] else origins)


def _by_value(name: str) -> tuple[list[str | int], str]:
    return [int(part) if position % 2 else part for position, part in enumerate(re.split(r"(\d+)", name))], name


def _checked(name: str, layer: object) -> Mapping[str, Any]:
    if not isinstance(layer, Mapping) or not isinstance(layer.get("cloud_init") or {}, Mapping):
        raise invalid_option(
            f"{name} is empty, or it or its cloud_init is not a mapping.",
            fix="Give it options of drawbridge.proxmox.vm, as in {clone: debian-13}. Check the indentation.",
        )
    for option, variable in _VARIABLES.items():
        if option in layer:
            raise invalid_option(f"{name} cannot hold {option}.", fix=f"Set the variable {variable}, beside {name}.")
    return layer


def _merged(earlier: Any, later: Any, place: Place) -> Any:
    if isinstance(later, Mapping):
        earlier = earlier if isinstance(earlier, Mapping) else {}
        given = {key: _merged(earlier.get(key), later[key], (*place, key)) for key in later if later[key] is not None}
        return {key: value for key, value in {**earlier, **given}.items() if key in given or key not in later}
    if place in _SETS and all(isinstance(each, (str, int, list)) for each in (earlier, later)):
        known = check_type_list(earlier)
        return [*known, *(item for item in check_type_list(later) if item not in known)]
    if not (isinstance(earlier, list) and isinstance(later, list)):
        return later
    if place in _BY_SLOT:
        return _by_slot(earlier, later, place)
    return [*earlier, *later] if place[:2] == _USER_DATA else later


def _by_slot(earlier: list[Any], later: list[Any], place: Place) -> list[Any]:
    """What has no slot, or names one a second time, is kept for the options' own check to refuse."""
    merged = list(earlier)
    positions = {str(each.get("slot")): index for index, each in enumerate(earlier) if isinstance(each, Mapping)}
    for device in later:
        index = positions.pop(str(device.get("slot")), None) if isinstance(device, Mapping) else None
        if index is None:
            merged.append(device)
        else:
            merged[index] = _merged(merged[index], device, (*place, "device"))
    return merged
