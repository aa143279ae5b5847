"""One VM's options, parsed as the vm module parses them. That stops at the first wrong option, and this goes on."""

from __future__ import annotations

import difflib
import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from .._core.errors import Failure
from .._core.options import Params
from .._runner import validate
from .._vm.cloud_init import cloud_init_edits
from .._vm.module import VM
from .._vm.nics import nic_edits
from .._vm.plan import Situation, check_params, plan_vm
from .stand_in import assumed_seed, shape_of, stand_in
from .view import Memory

# Without one of these it would be another VM, with other problems.
_DEFINING = ("name", "vmid", "rename", "state", "node", "pool", "clone", "full_clone", "storage")
_KNOWN = tuple(option.name for option in VM.all_options)
# A password would be hashed again for each plan, which takes longer than all the rest.
_HASHED = "$6$stand$in"


class Parser:
    """Validating and planning are slow, and most VMs of a group differ only in their names and addresses."""

    def __init__(self) -> None:
        self._memory = Memory()

    def parse(self, entry: Params) -> tuple[Params | None, list[Failure]]:
        """What is left of the options without the wrong ones, if that is still the same VM, and what was wrong."""
        failures: list[Failure] = []
        outcome: Params | Failure | None = self._attempt(entry)
        while isinstance(outcome, Failure):
            cause = outcome.cause
            # Ansible's validator names several options in one message.
            if not any(cause.rstrip(".") in earlier.cause for earlier in failures):
                failures.append(outcome)
            entry, outcome = next(self._past(entry, cause), (entry, None))
        return outcome, failures

    def _past(self, entry: Params, cause: str) -> Iterator[tuple[Params, Params | Failure]]:
        """The entry without an option that leads to `cause`, and what comes of it then."""
        for key in sorted(filter(_is_dispensable, entry), key=lambda key: key not in cause):
            rest = {name: value for name, value in entry.items() if name != key}
            outcome = self._attempt(rest)
            if not isinstance(outcome, Failure) or outcome.cause != cause:
                yield rest, outcome

    def _attempt(self, entry: Params) -> Params | Failure:
        try:
            params = self._validate(entry)
            check_params(params)
            if params["state"] != "absent":
                double = stand_in(params, "node")
                list(chain(cloud_init_edits(params, double), nic_edits(params, double)))
                self._memory.recall(repr(shape_of(params)), lambda: _try_plan(params))
        except Failure as failure:
            return failure
        return _with_hashed_password(params)

    def _validate(self, entry: Params) -> Params:
        name, nameless = entry.get("name"), {**entry, "name": None}
        params = self._memory.recall(json.dumps(nameless, default=str), lambda: validate(VM, nameless))
        return {**params, "name": None if name is None else str(name)}


def _try_plan(params: Params) -> None:
    """Fails on what neither a Linux nor a Windows VM would take."""
    params = _with_hashed_password(params)
    situation = Situation(double := stand_in(params, "node"), "node", seed=assumed_seed(params))
    try:
        plan_vm(params, replace(situation, vm=double.with_config({"ostype": "win11"})))
    except Failure:
        plan_vm(params, situation)


def _with_hashed_password(params: Params) -> Params:
    wanted = params["cloud_init"]
    return {**params, "cloud_init": {**wanted, "password": _HASHED}} if wanted and wanted["password"] else params


def _is_dispensable(key: str) -> bool:
    meant = difflib.get_close_matches(key, _KNOWN, n=1)
    return not meant or meant[0] not in _DEFINING
