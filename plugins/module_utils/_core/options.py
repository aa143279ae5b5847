"""An option is one row, which yields both its argument spec and its documentation."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from .errors import invalid_option

Params: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class Option:
    name: str
    type: str
    description: str
    required: bool = False
    default: Any = None
    choices: tuple[str, ...] = ()
    elements: str | None = None
    options: tuple[Option, ...] = ()
    # False tells Ansible that a name such as `ssh_keys` only looks like a secret.
    no_log: bool | None = None


def argument_spec(options: Iterable[Option]) -> dict[str, Any]:
    return {
        option.name: _without_blanks(**_shape(option), no_log=option.no_log, options=argument_spec(option.options))
        for option in options
    }


def documented(options: Iterable[Option]) -> dict[str, Any]:
    return {
        option.name: _without_blanks(
            **_shape(option), description=option.description.split("\n"), suboptions=documented(option.options)
        )
        for option in options
    }


def _shape(option: Option) -> dict[str, Any]:
    return {
        "type": option.type,
        "required": option.required or None,
        "default": option.default,
        "choices": list(option.choices) or None,
        "elements": option.elements,
    }


def _without_blanks(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None and value != {}}


def refuse_unknown(options: Iterable[Option], given: Params, parent: str = "") -> None:
    """Name the first option that does not exist, with the nearest one that does."""
    known = {option.name: option for option in options}
    for name, value in given.items():
        if name not in known:
            taking = [each.name for each in known.values() if isinstance(value, str) and value in each.choices]
            nearest = difflib.get_close_matches(str(name), known, n=1) if len(taking) != 1 else taking
            fix = f"Did you mean {parent}{nearest[0]}?" if nearest else f"Use one of: {', '.join(sorted(known))}."
            raise invalid_option(f"There is no option {parent}{name}.", fix=_further_in(known, str(name)) or fix)
        for item in value if isinstance(value, list) else [value]:
            if known[name].options and isinstance(item, Mapping):
                refuse_unknown(known[name].options, item, f"{parent}{name}.")
            elif known[name].options and value is not None and not isinstance(item, str):
                # Ansible's validator would crash on it.
                names = ", ".join(option.name for option in known[name].options)
                raise invalid_option(f"{parent}{name} takes a mapping of options.", fix=f"Give it some of: {names}.")


def _further_in(options: Mapping[str, Option], name: str) -> str | None:
    """For `cores`, `cpu.cores`, `vlan` or `scsi0.aio`, as a command line tempts one to write."""
    places = [(outer, inner.name) for outer in options.values() for inner in outer.options]
    found = [(outer, inner) for outer, inner in places if name in (inner, f"{outer.name}.{inner}")]
    if not found and "." in name and "config" in options:
        found = [(options["config"], name)]
    if len(found) != 1:
        return None
    [(outer, inner)] = found
    slot = "slot=SLOT," * (outer.type == "list")
    return f"Put {inner} under {outer.name}. On a command line, that is {outer.name}={slot}{inner}=VALUE."


def secret_values(options: Iterable[Option], given: Params) -> Iterator[str]:
    for option in options:
        value = given.get(option.name)
        if option.no_log and value:
            yield str(value)
        elif isinstance(value, Mapping):
            yield from secret_values(option.options, value)


def without_nulls(options: Iterable[Option], given: Params) -> dict[str, Any]:
    """Null means omitted, but Ansible's validator would hold it against an option's choices."""
    nested = {option.name: option.options for option in options if option.options}

    def cleaned(name: str, value: Any) -> Any:
        if name in nested and isinstance(value, list):
            return [cleaned(name, item) for item in value]
        return without_nulls(nested[name], value) if name in nested and isinstance(value, Mapping) else value

    return {name: cleaned(name, value) for name, value in given.items() if value is not None}
