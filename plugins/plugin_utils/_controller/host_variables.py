"""A host's variables as plain data, and the ones of a role among them."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ansible.errors import AnsibleError, AnsibleUndefinedVariable, AnsibleValueOmittedError

from ...module_utils._core.errors import Failure, invalid_option
from ...module_utils._core.options import Option
from ...module_utils._core.validation import plain, validated
from ...module_utils._vm.seed.carrying import check_data_in, data_in, packed
from ...module_utils._vm.seed.limits import too_deep


class UndefinedVariable(Failure):
    """An expression uses a variable that is not set, or not yet."""


def worked_out(templar: Any, written: object, name: str) -> Any:
    """A variable or an option. Ansible would go through all of its cloud-init data, however large or deep."""
    check_data_in({name: written})
    try:
        return templar.template(written)
    except AnsibleError as error:
        if isinstance(error.__cause__, RecursionError):
            for option, data in data_in({name: written}):
                if _recurses(templar, data):
                    raise too_deep(option) from None
        raise


def _recurses(templar: Any, written: object) -> bool:
    try:
        templar.template(written)
    except AnsibleError as error:
        return isinstance(error.__cause__, RecursionError)
    return False


class HostVariables(Mapping[str, Any]):
    """Each is worked out when it is first read. Unlike a task's options, none reaches a callback."""

    def __init__(self, templar: Any) -> None:
        self._templar = templar
        self._written: Mapping[str, Any] = templar.available_variables
        self._known: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._known:
            self._known[name] = self._work_out(name, self._written[name])
        return self._known[name]

    def __contains__(self, name: object) -> bool:
        return name in self._written

    def __iter__(self) -> Iterator[str]:
        return iter(self._written)

    def __len__(self) -> int:
        return len(self._written)

    def as_written(self, name: str) -> object:
        return self._written.get(name)

    def part(self, name: str, pick: Callable[[Any], Any]) -> Any:
        """Only what `pick` takes from it as written. The rest may be costly, or need what this run lacks."""
        return self._work_out(name, pick(self._written[name]))

    def _work_out(self, name: str, written: object) -> Any:
        try:
            return plain(packed(worked_out(self._templar, written, name)))
        except AnsibleValueOmittedError:
            return None
        except TypeError:
            raise invalid_option(
                f"{name} has a key that is not text, such as a date.", fix="Put it in quotes."
            ) from None
        except AnsibleError as error:
            kind = UndefinedVariable if isinstance(error, AnsibleUndefinedVariable) else Failure
            cause = f"{name} cannot be worked out: {error.message.rstrip('.')}."
            raise kind("invalid_option", cause, fix=self._how_to_mend(error)) from None

    def _how_to_mend(self, error: AnsibleError) -> str:
        if not re.search("File not found|could not be found for the lookup", error.message):
            return "Correct the expression in it."
        places = ", ".join(self._written.get("ansible_search_path", ()))
        return (
            f"Correct the path, as in lookup('file', inventory_dir ~ '/ops.pub'). A relative one is tried in {places}."
        )


@dataclass(frozen=True)
class Role:
    """Its rows give both the validation and meta/argument_specs.yml. A row's name lacks the role's prefix."""

    name: str
    options: tuple[Option, ...]
    others: tuple[str, ...] = ()  # names with its prefix that are no rows, such as those that it sets
    empty_is_unset: bool = False  # as an AWX survey gives a question that was left open
    docs: str = ""  # the page that has them, for the variables of a playbook

    def variable(self, row: str) -> str:
        return f"{self.name}_{row}"

    def read(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        """By the names of the rows, with their defaults."""
        self._refuse_misspelt(variables)
        options = [replace(option, name=self.variable(option.name)) for option in self.options]
        unset: tuple[object, ...] = (None, "", [], {}) if self.empty_is_unset else (None,)
        given = {option.name: value for option in options if (value := variables.get(option.name)) not in unset}
        see = self.docs or f"ansible-doc -t role drawbridge.proxmox.{self.name}"
        for option in options:
            if option.required and option.name not in given:
                raise invalid_option(f"{option.name} is not set.", fix=f"Set it. See {see}.")
        values = validated(options, given, see=see)
        return {option.name: values[self.variable(option.name)] for option in self.options}

    def _refuse_misspelt(self, variables: Mapping[str, Any]) -> None:
        """Only near misses of a variable that is not set: an inventory may have its own with the role's prefix."""
        prefix, known = self.variable(""), [*(option.name for option in self.options), *self.others]
        for name in (each.removeprefix(prefix) for each in variables if each.startswith(prefix)):
            if any(f"_{each}_" in f"_{name}_" for each in known):
                continue
            swapped = [each for each in known if sorted(each) == sorted(name)]
            for meant in swapped or difflib.get_close_matches(name, known, n=1, cutoff=0.7):
                if meant not in self.others and prefix + meant not in variables:
                    raise invalid_option(f"There is no variable {prefix}{name}.", fix=f"Did you mean {prefix}{meant}?")
