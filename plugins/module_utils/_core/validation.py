"""Holds what a user gave to the rows of options, by Ansible's own rules for types and choices."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.validation import check_type_dict

from .errors import Failure, invalid_option
from .options import Option, Params, argument_spec, refuse_unknown, without_nulls

_WANTED = {
    "str": "one value. If it is text that begins with a brace or a bracket, put it in quotes",
    "path": "one path",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "list": "one value",
    "raw": "one value",
    "dict": "a mapping",
}


def validated(options: Sequence[Option], given: Params, *, see: str) -> dict[str, Any]:
    """Every option, with its default where it was left out. `see` says where they are documented."""
    refuse_unknown(options, given)
    leaves = list(_leaves(options, given))
    for where, option, value in leaves:
        if option.type in ("str", "path") and isinstance(value, (Mapping, list)):
            raise _unfit(where, option, value)  # Ansible would make text of it.
    try:
        outcome = ArgumentSpecValidator(argument_spec(options)).validate(without_nulls(options, given))
    except OverflowError:
        raise invalid_option("An option that takes a whole number is infinite.", fix=f"See {see}.") from None
    if outcome.error_messages:
        for where, option, value in leaves:
            if ArgumentSpecValidator(argument_spec([option])).validate({option.name: value}).error_messages:
                raise _unfit(where, option, value)
        raise invalid_option("; ".join(outcome.error_messages).rstrip(".") + ".", fix=f"See {see}.")
    return dict(outcome.validated_parameters)


def _leaves(options: Sequence[Option], given: Params, parent: str = "") -> Iterator[tuple[str, Option, Any]]:
    """Each option that is given and holds no others, with its path. Refuses an entry that lacks a required one."""
    for option in (each for each in options if given.get(each.name) is not None):
        value, where = given[option.name], parent + option.name
        if not option.options:
            yield where, option, value
            continue
        for number, entry in enumerate(value if isinstance(value, list) else [value], 1):
            if isinstance(entry, Mapping):
                _refuse_incomplete(option, entry, f"Entry {number} of {where}" if option.type == "list" else where)
                yield from _leaves(option.options, entry, f"{where}.")


def _refuse_incomplete(option: Option, entry: Params, which: str) -> None:
    for row in (each for each in option.options if each.required and entry.get(each.name) is None):
        what = re.sub(r"\b[A-Z]\((.*?)\)", r"\1", row.description.partition("\n")[0])
        dash = " In YAML, only an entry's first option has a dash." if option.type == "list" else ""
        raise invalid_option(f"{which} has no {row.name}.", fix=f"Add {row.name}: {what[0].lower()}{what[1:]}{dash}")


def _unfit(where: str, option: Option, value: object) -> Failure:
    shape = "a mapping" if isinstance(value, Mapping) else "a list" if isinstance(value, list) else None
    wanted = f"one of: {', '.join(option.choices)}" if option.choices else _WANTED[option.elements or option.type]
    if option.type == "list":
        return invalid_option(
            f"{where} is not a list of what it takes.", fix=f"Give a list, and as each item {wanted}."
        )
    shown = shape or ("what it is now" if option.no_log else repr(value))
    return invalid_option(f"{where} cannot be {shown}.", fix=f"Give {wanted}.")


def with_mappings(options: Sequence[Option], given: Params) -> dict[str, Any]:
    """A command line gives a mapping as text, as in cpu=cores=4. Ansible would cut a device's apart at each comma."""
    found = dict(given)
    for option in options:
        if isinstance(text := given.get(option.name), str) and (option.options or option.type == "dict"):
            try:
                entries = list(map(_mapping, _devices(text) if option.type == "list" else [text]))
            except (TypeError, ValueError):
                example = f"{option.options[0].name if option.options else 'key'}=VALUE"
                fix = f"On a command line, write it as {option.name}={example}, with commas between the pairs."
                raise invalid_option(f"{option.name} takes a mapping.", fix=fix) from None
            found[option.name] = entries if option.type == "list" else entries[0]
    return found


def _devices(text: str) -> list[Any]:
    if text.startswith("["):
        return list(json.loads(text))
    return re.split(r"[,\s]+(?=slot=)", text) if text.count("slot=") > 1 else [text]


def _mapping(entry: Any) -> Any:
    """In flags=+aes,-pcid the second item begins no pair, so it belongs to the value before it."""
    if isinstance(entry, str) and not entry.startswith("{"):
        entry = re.sub(r"(?<!\\),(?=[^=,\s]+(?:[,\s]|$))", r"\\,", entry)
    return check_type_dict(entry)


def plain(value: object) -> Any:
    """Without Ansible's subclasses of str and dict, as a module in its own process would get it."""
    return json.loads(json.dumps(value, default=str))
