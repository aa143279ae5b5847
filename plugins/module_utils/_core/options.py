"""An option is one row, which yields both its argument spec and its documentation."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from .errors import Failure, invalid_option
from .hints import advice, rows_by_path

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

    @property
    def stored_as(self) -> str:
        """Proxmox's name for it, in the form of FOREIGN_NAMES."""
        return ""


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
    """Name the first option that does not exist, with the one that was meant. `parent` is what the options are in."""
    every = tuple(options)

    def check(rows: Iterable[Option], entry: Params, place: str) -> None:
        known = {row.name: row for row in rows}
        for name, value in entry.items():
            path = f"{place}.{name}".removeprefix("" if place else ".")
            if name not in known:
                fix = advice(rows_by_path(every), place, str(name), value, parent)
                raise invalid_option(f"There is no option {parent}{path}.", fix=fix)
            for inner in _entries(known[name], value, parent + path):
                check(known[name].options, inner, path)

    check(every, given, "")


def _entries(option: Option, value: object, where: str) -> Iterator[Params]:
    """The mappings that hold its own options. Ansible's validator would crash on some of what else it is given."""
    if not option.options or value is None:
        return
    if isinstance(value, list) != (option.type == "list") and not isinstance(value, str):
        raise _misshapen(option, where)
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, Mapping):
            yield item
        elif not (isinstance(item, str) and ("=" in item or item.lstrip().startswith("{"))):
            raise _misshapen(option, where)


def _misshapen(option: Option, where: str) -> Failure:
    names = [each.name for each in option.options]
    if option.type == "list":
        fix = f"Begin each entry with a dash, as in `- {names[0]}: ...`, and indent its other options under that."
        return invalid_option(f"{where} is not a list of mappings.", fix=fix)
    fix = f"Write it as {option.name}: {{{names[0]}: VALUE}}, with no dash. It takes: {', '.join(names)}."
    return invalid_option(f"{where} takes a mapping of options.", fix=fix)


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
