"""What is wrong with a VM's options whatever the cluster holds. Each is checked alone, so that all errors show."""

from __future__ import annotations

import json
from functools import cache, lru_cache
from typing import Any

from .._core.errors import Failure
from .._core.hints import meant, rows_by_path
from .._core.options import Params, refuse_unknown, secret_values
from .._core.settings import SETTINGS
from .._core.validation import validated
from .._pve.guest.model import Vm
from .._pve.guest.values import DRIVE
from .cloud_init import cloud_init_edits
from .configure import wanted_notes
from .disks import check_disks
from .dotted import dotted_fields
from .host_options import HOST_OPTIONS
from .nics import check_nics
from .options import OPTIONS
from .origins import Place, key_of, values_in
from .plan import check_params
from .seed.vetting import check_data
from .settings import raw_edits, setting_edits, unset_edits

_WRITTEN = (*OPTIONS, *SETTINGS)  # by users, so a hint names no others
_ROWS = {option.name: option for option in (*_WRITTEN, *HOST_OPTIONS)}
# Without one of these it would be another VM, with other problems.
_DEFINING = ("name", "vmid", "rename", "state", "node", "pool", "clone", "full_clone", "storage", "owner")
_SEE = "ansible-doc drawbridge.proxmox.vm"


def parse_options(given: Params) -> tuple[Params | None, list[Failure]]:
    """The options without the wrong ones, if that is still the same VM, and what was wrong."""
    params: dict[str, Any] = dict(_defaults())
    failures, is_same_vm = [], True
    for name, value in given.items():
        outcome = _parse(str(name), json.dumps(value), removing=given.get("state") == "absent")
        if isinstance(outcome, Failure):
            failures.append(outcome.without(secret_values(OPTIONS, given)))
            is_same_vm &= {name, *_meant(str(name), value)}.isdisjoint(_DEFINING)
        else:
            params[name] = outcome
    if not is_same_vm:
        return None, failures
    try:
        check_params(params)
    except Failure as failure:
        return None, [*failures, failure]
    return params, failures


def _meant(name: str, value: object) -> list[str]:
    return [] if name in _ROWS else meant(rows_by_path(_WRITTEN), "", name, value)


@cache
def _defaults() -> Params:
    return validated(OPTIONS, {}, see=_SEE)


@lru_cache(maxsize=512)
def _parse(name: str, text: str, *, removing: bool) -> Any:
    """The value or a Failure. The VMs of a group share most of their options, and validating is slow."""
    option = {name: json.loads(text)}
    outcome = _attempt(option, removing)
    if not isinstance(outcome, Failure):
        return outcome
    places = (place for place, _value in values_in(option) if len(place) > 1 and place[-1] != "slot")
    at_fault = (place for place in places if str(_attempt(_without(option, place), removing)) != str(outcome))
    return Failure(outcome.code, outcome.cause, fix=outcome.fix, about=next(at_fault, (name,)))


def _attempt(option: Params, removing: bool) -> Any:
    [name] = option
    try:
        if all(name != row.name for row in HOST_OPTIONS):
            refuse_unknown(_WRITTEN, option)
        value = validated([_ROWS[name]], option, see=_SEE)[name]
        params = {**_defaults(), "name": "any", "vmid": 100, name: value}
        check_params(params)
        if not removing:
            _check_meaning(params)
    except Failure as failure:
        return failure
    return value


def _check_meaning(params: Params) -> None:
    """Renders what needs no VM. The rest is left to the plan."""
    nothing = Vm(None, "", {})
    config = {key: value for key, value in (params["config"] or {}).items() if not DRIVE.fullmatch(key)}
    plain = {**params, "config": config, "pci": None, "usb": None}
    for edits in (setting_edits, raw_edits, cloud_init_edits):
        list(edits(plain, nothing))
    list(unset_edits(params["unset"] or ()))
    dotted_fields(params)
    check_nics(params)
    check_disks(params)
    wanted_notes(params)
    check_data(params)


def _without(value: Any, place: Place) -> Any:
    first, rest = place[0], place[1:]
    if isinstance(value, list):
        kept = (item for item in value if rest or key_of(item) != first)
        return [_without(item, rest) if key_of(item) == first else item for item in kept]
    return {key: _without(each, rest) if key == first else each for key, each in value.items() if rest or key != first}
