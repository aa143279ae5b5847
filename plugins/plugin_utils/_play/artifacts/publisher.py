"""Publishes a run's failures and machines from Ansible's main process.

No task could: Ansible ends the run once all hosts of a play have failed, and drops the artifacts of a task that fails.
"""

from __future__ import annotations

from typing import Any

from ansible.plugins.callback import CallbackBase

from ..._controller.run import named_artifacts
from ..._controller.running_task import is_for_the_fleet, task_queue
from ..._controller.search_path import is_ours
from .. import store
from ..terminal import tidy_up
from .attendance import machines_of
from .blame import Blame, as_listed, of_a_host, of_an_earlier_play, of_the_fleet


def begin_playbook() -> None:
    """Call it while Ansible works out the hosts of a playbook's first play."""
    if (queue := task_queue()) is None:
        return
    callbacks = queue._callback_plugins
    if not isinstance(callbacks[0], _Publisher):
        # Ahead of AWX's, which sends the artifacts.
        callbacks.insert(0, _Publisher(queue))
        tidy_up(callbacks)
    callbacks[0].end_playbook()


class _Publisher(CallbackBase):
    CALLBACK_VERSION = 2.0
    _load_name = "drawbridge.proxmox artifacts"

    def __init__(self, queue: Any) -> None:
        super().__init__()
        self._queue = queue
        self._last: dict[str, list[Blame]] = {}  # by the host whose task failed, which may have been rescued since
        self._machines: dict[str, dict[str, Any]] = {}  # by the artifact's name
        self._init_callback_methods()

    def end_playbook(self) -> None:
        """So that what the user's later plays do is not among the machines."""
        attendance = store.load(store.ATTENDANCE)
        store.save(store.ATTENDANCE, None)
        if attendance and (name := attendance["artifact"]):
            noted = self._queue._variable_manager._nonpersistent_fact_cache
            self._machines.setdefault(name, {}).update(machines_of(attendance["machines"], noted, self._blames()))

    def v2_playbook_on_play_start(self, play: Any) -> None:
        if not is_ours(play.get_path()):
            self.end_playbook()

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        host, task = result.host.name, result.task
        if is_for_the_fleet(task):
            names = (store.load(store.ATTENDANCE) or {}).get("names", {})
            self._last[host] = of_the_fleet(task.get_name(), result.result, names, store.clusters())
            for name, artifact in result.result.get("ansible_stats", {}).get("data", {}).items():
                self._queue._stats.update_custom_stats(name, artifact)
        elif not ignore_errors:
            self._last[host] = [of_a_host(host, task.get_name(), result.result, unreachable=False)]

    def v2_runner_on_unreachable(self, result: Any) -> None:
        host = result.host.name
        self._last[host] = [of_a_host(host, result.task.get_name(), result.result, unreachable=True)]

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self.end_playbook()
        failures = as_listed(self._blames(), store.clusters())
        for name, artifact in {**self._machines, "drawbridge_failures": failures}.items():
            for each in named_artifacts(name, artifact, self._queue._variable_manager.extra_vars).items():
                stats.set_custom_stats(*each)

    def _blames(self) -> list[Blame]:
        """any_errors_fatal also fails the hosts that have no failure of their own."""
        queue = self._queue
        hosts = [*(host for host in queue._stats.failures if host in queue._failed_hosts), *queue._unreachable_hosts]
        return [blame for host in dict.fromkeys(hosts) for blame in self._last.get(host) or [of_an_earlier_play(host)]]
