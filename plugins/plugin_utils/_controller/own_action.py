"""The base of every action: its variables, options and environment are worked out without a guest's say."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError, AnsibleUndefinedVariable
from ansible.plugins.action import ActionBase

from ...module_utils._core.diffs import headed
from ...module_utils._core.errors import Failure, of_cluster
from ...module_utils._core.settings import resolve_settings
from ...module_utils._core.validation import plain
from ...module_utils._pve.session import Invocation
from ...module_utils._runner import BROKER_VARIABLE
from .clusters.labels import label_of
from .failures import failed, failure_in
from .host_variables import HostVariables, worked_out
from .run import invocation_of, named_artifacts
from .running_task import RunningTask, is_for_the_fleet, running_task
from .variables import Sources, of_the_host, own_variables, steered, with_variables

# Ansible has acted on these before an action starts, so they can only be checked.
_SETTLED = ("delegate_to", "loop", "check_mode")
# A choice between two then passes for a fact's doing once in 10**10 tasks.
_ROUNDS = 16
_UNDEFINED = object()
# Ansible forks a worker for each task and host. A loop's items share it, and are checked once.
_LOOPS_CHECKED: set[str] = set()


class OwnAction(ActionBase):
    @classmethod
    @contextlib.contextmanager
    def get_finalize_task_args_context(cls) -> Iterator[dict[str, Any]]:
        yield {}

    @classmethod
    def finalize_task_arg(cls, name: str, value: Any, templar: Any, context: Any) -> Any:
        if not context:
            context["templar"] = with_variables(templar, own_variables(templar.available_variables))
        try:
            return worked_out(context["templar"], value, name)
        except Failure as failure:
            raise failed(failure) from None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # This very mapping is the `task_vars` of `run`.
        variables: Any = self._templar.available_variables
        given = dict(variables)
        self._running = running_task()
        try:
            own = (
                of_the_host(self._running, given, Sources(self._running.manager))
                if given.get("ansible_facts")
                else None
            )
            variables.clear()
            variables.update(own or own_variables(given))
            if own:
                _Keywords(self._running, self._templar._engine, given).mend()
        except Failure as failure:
            raise failed(failure) from None
        self.variables = HostVariables(self._templar)
        self._own_settings: dict[str, Any] | None = None
        # Here, since every failure and diff of every action passes it, whichever `run` the action overrides or skips.
        self.run = partial(self._saying_whose, self.run)  # type: ignore[method-assign]

    def settings(self, variables: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The connection settings of the task's host, or of the host with these variables."""
        # AWX puts credentials in the controller's environment, which a module on another host would not see.
        given = resolve_settings(self._task.args, variables or self.variables, {**os.environ, **self._environment})
        if not variables:
            self._own_settings = given
        return dict(plain(given))

    def variables_of(self, host: str) -> dict[str, Any]:
        """As written, and as Ansible would gather them for this task on that host."""
        running = self._running
        return Sources(running.manager).get_vars(running.manager._inventory.get_host(host), **running.scope)

    def publishing(self, name: str, artifact: object) -> dict[str, Any]:
        """For the task's result."""
        data = named_artifacts(name, artifact, self.variables)
        return {"ansible_stats": {"data": data, "per_host": False, "aggregate": True}}

    @property
    def invocation(self) -> Invocation:
        """Not cached: a task can turn itself into a dry run."""
        invocation = invocation_of(self._task, self._shown_host)
        return replace(invocation, warn=lambda text: invocation.warn(of_cluster(self._cluster_label, text)))

    def _saying_whose(self, run: Callable[..., dict[str, Any]], *args: Any, **kwargs: Any) -> dict[str, Any]:
        result = run(*args, **kwargs)
        if result.get("diff"):
            result["diff"] = self._naming_the_host(result["diff"])
        failure = failure_in(result) if result.get("failed") else None
        if failure is None or failure.cluster or not (label := self._cluster_label):
            return result
        return {**result, **failure.in_cluster(label).as_result(), "msg": of_cluster(label, str(result.get("msg")))}

    def _naming_the_host(self, diff: Any) -> Any:
        """localhost says less than what the module has named."""
        host = self._shown_host
        is_named = all("before_header" in each for each in (diff if isinstance(diff, list) else [diff]))
        return diff if is_named and host in constants.LOCALHOST else headed(diff, host)

    @property
    def _shown_host(self) -> str:
        return "localhost" if is_for_the_fleet(self._task) else str(self._running.host.name)

    @property
    def _cluster_label(self) -> str | None:
        """A task for the whole fleet names each cluster itself."""
        if is_for_the_fleet(self._task):
            return None
        return label_of(self._running, self._running.host.name, self._own_settings)

    @cached_property
    def _environment(self) -> dict[str, Any]:
        environment: dict[str, Any] = {}
        self._compute_environment_string(environment)
        return {name: value for name, value in environment.items() if name != BROKER_VARIABLE}


class _Keywords:
    """What Ansible has worked out with the facts among the variables."""

    def __init__(self, running: RunningTask, own: Any, given: Mapping[str, Any]) -> None:
        task, sources = running.task, Sources(running.manager)
        self._running, self._own, self._given = running, own, with_variables(own, given)
        self._disbelieved = sorted(set(sources.facts(running.host)) - set(sources.believed(running.host)))
        # The task itself holds only the outcomes by now.
        self._written = type(task).load(
            task.get_ds(), block=task._parent, role=task._role, variable_manager=running.manager, loader=task._loader
        )

    def mend(self) -> None:
        if self._disbelieved:
            self._check_settled()
            self._mend_options()
        if self._running.host.name not in constants.LOCALHOST or self._disbelieved:
            self._mend_environment()

    def _check_settled(self) -> None:
        task = self._written
        for keyword in _SETTLED:
            if keyword == "loop" and self._running.task._uuid in _LOOPS_CHECKED:
                continue
            if self._differs(partial(_rendered, written=getattr(task, keyword))):
                raise steered(f"The task's {keyword}", self._disbelieved)
        _LOOPS_CHECKED.add(self._running.task._uuid)
        # A condition that means nothing without the fact asks for it.
        with contextlib.suppress(AnsibleError):
            if self._differs(lambda templar: all(map(templar.evaluate_conditional, task.when))):
                raise steered("The task's condition", self._disbelieved)

    def _differs(self, outcome: Callable[[Any], Any]) -> bool:
        """Whether the facts make a difference. What varies by itself, such as a random choice, proves nothing."""
        meant, given = outcome(self._own), outcome(self._given)
        again = ((outcome(self._own), outcome(self._given)) for _round in range(_ROUNDS))
        return meant != given and all(each == (meant, given) for each in again)

    def _mend_options(self) -> None:
        """Options that are one template as a whole are worked out before `finalize_task_arg` sees them."""
        task = self._written
        defaults = (each for layer in task.module_defaults or () for each in layer.values())
        if {"_variable_params", "_raw_params"} & set(task.args) or any(isinstance(each, str) for each in defaults):
            self._running.task.args = task.post_validate_attribute("args", templar=self._own)

    def _mend_environment(self) -> None:
        """It now applies to a process that holds the token, so no fact counts here, however it is written."""
        task = self._running.task
        given = [name for layer in task.environment or () for name in layer]
        if not given and not self._written.environment:
            return
        sources = Sources(self._running.manager, with_facts=self._running.host.name in constants.LOCALHOST)
        templar = with_variables(self._own, of_the_host(self._running, self._own.available_variables, sources))
        parts = [
            _rendered(templar, part)
            for layer in self._written.environment
            for part in ([{name: value} for name, value in layer.items()] if isinstance(layer, dict) else [layer])
        ]
        environment = {name: value for part in parts if isinstance(part, dict) for name, value in part.items()}
        lost = [name for name in given if name.startswith("PROXMOX_") and name not in environment]
        if lost and _UNDEFINED in parts:
            # Without it, the shell's setting would count, which may be another cluster's.
            raise Failure(
                "steered_by_facts",
                f"{lost[0]} in the task's environment depends on a fact, which a guest can set to anything.",
                fix="Give the setting as an option of the task or as a variable.",
            )
        task.environment = [environment]


def _rendered(templar: Any, written: Any) -> Any:
    try:
        return templar.template([written])[0]
    except AnsibleUndefinedVariable:
        return _UNDEFINED
    except IndexError:  # omit
        return None
