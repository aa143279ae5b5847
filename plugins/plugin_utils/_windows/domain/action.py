"""The edge of both roles. Each runs it twice, so that every host is read before any is changed."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any, ClassVar

from ansible.utils.display import Display

from ....module_utils._core.errors import Failure
from ..._controller.own_action import OwnAction
from .actual import parse_actual
from .checks import NOT_YET, clock_skew
from .driver import DomainDriver
from .fleet import Fleet
from .host import WindowsHost, question_for
from .machine import ManagedMachine
from .plan import DomainStep
from .wanted import VARIABLES

display = Display()


def rendered(templar: Any, task_vars: Mapping[str, Any]) -> dict[str, Any]:
    """Read here, not passed as task options, which Ansible may print."""
    return {name: templar.template(task_vars[name]) for name in VARIABLES if name in task_vars}


def machine_of(action: Any, task_vars: Mapping[str, Any]) -> ManagedMachine:
    environment: dict[str, Any] = {}
    action._compute_environment_string(environment)

    def variable(name: str) -> Any:
        return action._templar.template(task_vars[name]) if name in task_vars else None

    return ManagedMachine(variable, {**os.environ, **environment}, action._task._uuid)


def as_failed(failure: Failure, variables: Mapping[str, Any]) -> dict[str, Any]:
    """The host's own words are in `cause`, and ansible-core 2.19 does not mask a password that a module echoes."""
    secrets = [str(value) for name, value in variables.items() if name.endswith("_password") and value]
    cause = failure.cause
    for secret in filter(None, [*secrets, os.environ.get("PROXMOX_DOMAIN_PASSWORD")]):
        cause = cause.replace(secret, "********")
    masked = Failure(failure.code, cause, fix=failure.fix)
    return {**masked.as_result(), "failed": True, "msg": str(masked)}


class DomainAction(OwnAction):
    parse: ClassVar[Callable[..., Any]]
    plan_new: ClassVar[Callable[..., list[DomainStep]]]
    plan_unread: ClassVar[Callable[..., list[DomainStep]]]
    driver: ClassVar[type[DomainDriver[Any]]]

    _supports_check_mode = True

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        task_vars = task_vars or {}
        result: dict[str, Any] = {**super().run(tmp, task_vars), "changed": False}
        variables = rendered(self._templar, task_vars)
        try:
            wanted = type(self).parse(task_vars["inventory_hostname"], variables, os.environ)
            self._check_collection()
            if (stage := self._task.args["stage"]) != "validate":
                machine, host = machine_of(self, task_vars), self._host(wanted, task_vars)
                driver = self.driver(wanted, host, Fleet(task_vars), machine, checking=bool(self._task.check_mode))
                (self._survey if stage == "survey" else self._apply)(driver, result)
        except Failure as failure:
            result.update(as_failed(failure, variables))
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return result

    def _is_unready(self, driver: DomainDriver[Any]) -> bool:
        """In check mode, whether a login depends on steps that were only planned."""
        return driver.checking and driver.machine.noted.get("reachable") is False

    def _is_new(self, driver: DomainDriver[Any]) -> bool:
        return any(step.startswith(("clone ", "create ")) for step in driver.machine.noted["steps"])

    def _survey(self, driver: DomainDriver[Any], result: dict[str, Any]) -> None:
        if not self._is_unready(driver):
            driver.log_in()
            result.update(state=asdict(driver.host.read()), password_source=driver.host.account.source)
        elif not self._is_new(driver) and (agent := driver.machine.agent()):
            with suppress(Failure):
                result.update(state=asdict(agent.read(driver.host.question)))

    def _apply(self, driver: DomainDriver[Any], result: dict[str, Any]) -> None:
        survey = self._task.args["survey"]
        if "state" not in survey:
            guess = type(self).plan_new if self._is_new(driver) else type(self).plan_unread
            result.update(_outcome(driver.wanted, guess(driver.wanted)))
            return
        if self._is_unready(driver):
            driver.host.shell = driver.machine.agent() or driver.host.shell
        else:
            driver.log_in(survey["password_source"])
        driver.begin(before := parse_actual(survey["state"]))
        try:
            if driver.checking:
                driver.done = self._plan(driver)
            else:
                driver.converge()
        finally:
            result.update(_outcome(driver.wanted, driver.done))
        if result["changed"]:
            unrecorded = driver.machine.problem and f"Nothing is recorded on the VM. {driver.machine.problem.cause}"
            for warning in filter(None, [clock_skew(before), unrecorded, *driver.warnings]):
                display.warning(f"{driver.wanted.name}: {warning}")
        login = driver.host.account
        if login != driver.host.declared:
            lookup = "ansible.builtin.env" if login.source.isupper() else "ansible.builtin.vars"
            result["login"] = {"user": login.user, "lookup": lookup, "source": login.source}
        if self._task.diff and result["changed"]:
            result["diff"] = {"before": {"name": before.name, "domain": before.domain}, "after": result["summary"]}

    def _plan(self, driver: DomainDriver[Any]) -> list[DomainStep]:
        """The domain may be out of reach only until it is built, or until the host's network is set up."""
        try:
            return driver.plan()
        except Failure as failure:
            if failure.code not in NOT_YET:
                raise
            joined = bool(driver.actual.domain)
            if self._is_unready(driver) or (not joined and driver.fleet.would_build(driver.wanted.domain)):
                return (type(self).plan_unread if joined else type(self).plan_new)(driver.wanted)
            raise

    def _host(self, wanted: Any, task_vars: dict[str, Any]) -> WindowsHost:
        return WindowsHost(
            self._connection,
            lambda name, options: self._execute_module(name, options, task_vars=task_vars),
            lambda line: display.display(f"[{task_vars['inventory_hostname']}] {line}"),
            question_for(wanted),
        )

    def _check_collection(self) -> None:
        if not self._shared_loader_obj.action_loader.has_plugin("microsoft.ad.membership"):
            raise Failure(
                "missing_collection",
                "The domain roles need the collection microsoft.ad, which is not installed.",
                fix="Run: ansible-galaxy collection install microsoft.ad",
            )


def _outcome(wanted: Any, steps: Iterable[DomainStep]) -> dict[str, Any]:
    texts = [step.text for step in steps]
    domain = wanted.domain if getattr(wanted, "present", True) else None
    return {"changed": bool(texts), "summary": {"name": wanted.name, "domain": domain, "steps": texts}}
