"""Runs a module: validate, plan, apply, report. The only place that knows about check mode and results."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, TypeVar

from ansible.module_utils.basic import AnsibleModule

from ._core.diffs import headed
from ._core.errors import Failure
from ._core.options import Option, Params, argument_spec, secret_values
from ._core.settings import SETTINGS, resolve_settings
from ._core.ssh_settings import secrets_in
from ._core.validation import validated
from ._pve.session import Invocation, Session, open_session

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


def without_steps(result: dict[str, Any]) -> Plan[Any]:
    """The plan of a task that only reads, or that finds nothing to work on."""
    return Plan([], lambda _step: None, lambda _steps: {}, predict=result.copy, report=result.copy)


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
class Module:
    name: str
    options: tuple[Option, ...]
    prepare: Callable[[Session, Params], Plan[Any]]
    public: str = ""  # for a private one, the module whose documentation users are sent to

    @property
    def all_options(self) -> tuple[Option, ...]:
        return self.options + SETTINGS

    @property
    def is_about_a_vm(self) -> bool:
        return any((option.name, option.type) == ("vmid", "int") for option in self.options)


def validate(module: Module, given: Params) -> dict[str, Any]:
    return validated(module.all_options, given, see=f"ansible-doc drawbridge.proxmox.{module.public or module.name}")


def scrubbed(module: Module, given: Params, failure: Failure) -> Failure:
    """Proxmox quotes rejected values, so the secrets among the options are taken out of its words."""
    return failure.without({*secret_values(module.all_options, given), *secrets_in(given)})


def execute(module: Module, given: Params, invocation: Invocation) -> dict[str, Any]:
    """Return the task's result. A failure midway still reports the steps that were done."""
    progress = _Progress()
    try:
        params = validate(module, given)
        with closing(open_session(params, _naming(module, params, invocation))) as session:
            try:
                result = progress.follow(_prepared(module, session, params), invocation)
            except PlanOutdated as outdated:
                invocation.log(outdated.cause)
                result = progress.follow(_prepared(module, session, params), invocation)
    except Failure as failure:
        result = {**scrubbed(module, given, failure).as_failed(), "changed": isinstance(failure, Unfinished)}
    if progress.plan and progress.done and invocation.diff_mode:
        result["diff"] = headed(
            progress.plan.diff(progress.done), _vm_in({**given, **result}) if module.is_about_a_vm else None
        )
    changed = bool(progress.done or result.get("changed"))
    # A report adds the writes that followed from what it found.
    steps = [*(step.summary for step in progress.done), *result.get("steps", ())]
    return {**result, "changed": changed, "steps": steps}


def _vm_in(facts: Params) -> str:
    return str(facts.get("name") or f"VM {facts.get('vmid')}")


def _naming(module: Module, params: Params, invocation: Invocation) -> Invocation:
    """A play on localhost can work on many VMs."""
    if not module.is_about_a_vm:
        return invocation
    return replace(invocation, progress=lambda line: invocation.progress(f"{_vm_in(params)}: {line}"))


def _prepared(module: Module, session: Session, params: Params) -> Plan[Any]:
    """Once more if a node went away meanwhile, now with the rules for one that is offline. Nothing was written yet."""
    doubts = session.cluster.api.doubts
    before = doubts.count
    try:
        plan = module.prepare(session, params)
    except Failure:
        if doubts.count == before:
            raise
    else:
        if doubts.count == before:
            return plan
    return module.prepare(session, params)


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
        result = {**scrubbed(module, options, failure).as_failed(), "steps": []}
    if result.pop("failed", False):
        ansible.fail_json(invocation={}, **result)
    ansible.exit_json(invocation={}, **result)
