"""Holds what a user gave to the rows of options, by Ansible's own rules for types and choices."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.validation import check_type_dict

from .errors import invalid_option
from .options import Option, Params, argument_spec, refuse_unknown, without_nulls


def validated(options: Sequence[Option], given: Params, *, see: str) -> dict[str, Any]:
    """Every option, with its default where it was left out. `see` says where they are documented."""
    refuse_unknown(options, given)
    try:
        outcome = ArgumentSpecValidator(argument_spec(options)).validate(without_nulls(options, given))
    except OverflowError:
        raise invalid_option("An option that takes a whole number is infinite.", fix=f"See {see}.") from None
    if outcome.error_messages:
        raise invalid_option("; ".join(outcome.error_messages).rstrip(".") + ".", fix=f"See {see}.")
    return dict(outcome.validated_parameters)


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
