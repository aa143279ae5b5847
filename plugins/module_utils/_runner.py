"""Runs a module: validate, plan, apply, report. The only place that knows about check mode and results."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, TypeVar

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ._core.errors import Failure, invalid_option
from ._core.options import Option, Params, argument_spec, refuse_unknown, secret_values, without_nulls
from ._core.settings import SETTINGS, parse_login, resolve_settings
from ._core.ssh_settings import secrets_in
from ._pve.api import Api
from ._pve.cluster import Cluster
from ._pve.sharing import Sharing
from ._ssh.gateway import Gateway

# How the action plugin tells a module in another local process where the run's broker is.
BROKER_VARIABLE = "DRAWBRIDGE_BROKER_SOCKET"


class Step(Protocol):
    @property
    def summary(self) -> str: ...


StepT = TypeVar("StepT", bound=Step)


@dataclass(frozen=True)
class Plan(Generic[StepT]):
    steps: Sequence[StepT]
    apply: Callable[[StepT], None]
    diff: Callable[[Sequence[StepT]], Any]
    predict: Callable[[], dict[str, Any]]  # the return values in check mode
    report: Callable[[], dict[str, Any]]  # the return values after the steps


class PlanOutdated(Failure):
    """Raised by `apply` when someone else got there first. The runner reads and plans again."""


class Overtaken(Exception):
    """Raised by `apply` when someone else has brought the step about. The runner goes on, and does not report it."""


class Unfinished(Failure):
    """Raised by `apply` when the step that failed has changed something, or may have."""

    @classmethod
    def of(cls, failure: Failure) -> Unfinished:
        return cls(failure.code, failure.cause, fix=failure.fix)


@dataclass(frozen=True)
class Context:
    cluster: Cluster
    gateway: Gateway
    warn: Callable[[str], None]
    log: Callable[[str], None]


@dataclass(frozen=True)
class Module:
    name: str
    options: tuple[Option, ...]
    prepare: Callable[[Context, Params], Plan[Any]]

    @property
    def all_options(self) -> tuple[Option, ...]:
        return self.options + SETTINGS


@dataclass
class Invocation:
    """What Ansible asked for, and how to talk back to it."""

    check_mode: bool
    diff_mode: bool
    warn: Callable[[str], None]
    log: Callable[[str], None] = field(default=lambda _line: None)
    broker_socket: Callable[[], str] | None = None
    progress: Callable[[str], None] = field(default=lambda _line: None)
    sharing: Sharing = field(default_factory=Sharing)


def validate(module: Module, given: Params) -> dict[str, Any]:
    refuse_unknown(module.all_options, given)
    outcome = ArgumentSpecValidator(argument_spec(module.all_options)).validate(
        without_nulls(module.all_options, given)
    )
    if outcome.error_messages:
        raise invalid_option(
            "; ".join(outcome.error_messages).rstrip(".") + ".",
            fix=f"See ansible-doc drawbridge.proxmox.{module.name}.",
        )
    return dict(outcome.validated_parameters)


def failed(module: Module, given: Params, failure: Failure) -> dict[str, Any]:
    """The result of a failed task. Proxmox quotes rejected values, so secrets are taken out of its words."""
    secrets = {*secret_values(module.all_options, given), *secrets_in(given)}
    clean = Failure(failure.code, _scrubbed(failure.cause, secrets), fix=failure.fix)
    return {"failed": True, "msg": str(clean), **clean.as_result()}


def execute(module: Module, given: Params, invocation: Invocation) -> dict[str, Any]:
    """Return the task's result. A failure midway still reports the steps that were done."""
    progress = _Progress()
    try:
        params = validate(module, given)
        with closing(Gateway(params, invocation.broker_socket, invocation.log)) as gateway:
            context = _context(params, gateway, invocation)
            try:
                result = progress.follow(module.prepare(context, params), invocation)
            except PlanOutdated as outdated:
                invocation.log(outdated.cause)
                result = progress.follow(module.prepare(context, params), invocation)
    except Failure as failure:
        result = {**failed(module, given, failure), "changed": isinstance(failure, Unfinished)}
    if progress.plan and progress.done and invocation.diff_mode:
        result["diff"] = progress.plan.diff(progress.done)
    changed = bool(progress.done or result.get("changed"))
    # A report adds the writes that followed from what it found.
    steps = [*(step.summary for step in progress.done), *result.get("steps", ())]
    return {**result, "changed": changed, "steps": steps}


def _context(params: Params, gateway: Gateway, invocation: Invocation) -> Context:
    # Every setting counts: two sites may use one address, and two users see different things.
    cluster = json.dumps([params[setting.name] for setting in SETTINGS], sort_keys=True)
    api = Api(
        parse_login(params), gateway, replace(invocation.sharing, cluster=cluster), invocation.progress, invocation.warn
    )
    return Context(Cluster(api), gateway, invocation.warn, invocation.log)


@dataclass
class _Progress:
    plan: Plan[Any] | None = None
    done: list[Step] = field(default_factory=list)

    def follow(self, plan: Plan[Any], invocation: Invocation) -> dict[str, Any]:
        self.plan = plan
        if invocation.check_mode:
            self.done += plan.steps
            return plan.predict()
        for step in plan.steps:
            invocation.log(step.summary)
            with suppress(Overtaken):
                plan.apply(step)
                self.done.append(step)
        return plan.report()


class _UnloggedModule(AnsibleModule):
    def log(self, msg: str, log_args: Any = None) -> None:
        """Keep the options out of syslog: user-data and bastion hops hold secrets that no_log cannot mark."""


def run(module: Module) -> None:
    """The entry point of a module that Ansible started as its own process."""
    ansible = _UnloggedModule(argument_spec=argument_spec(module.all_options), supports_check_mode=True)
    socket = os.environ.get(BROKER_VARIABLE)
    invocation = Invocation(
        ansible.check_mode, ansible._diff, ansible.warn, broker_socket=(lambda: socket) if socket else None
    )
    options = {option.name: ansible.params[option.name] for option in module.options}
    try:
        result = execute(module, {**options, **resolve_settings(ansible.params, {}, os.environ)}, invocation)
    except Failure as failure:
        result = {**failed(module, options, failure), "changed": False, "steps": []}
    if result.pop("failed", False):
        ansible.fail_json(invocation={}, **result)
    ansible.exit_json(invocation={}, **result)


def _scrubbed(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(filter(None, map(str.strip, secrets)), key=len, reverse=True):
        text = text.replace(secret, "********")
    return text
