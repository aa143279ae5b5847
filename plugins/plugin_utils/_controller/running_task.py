"""Which task Ansible is running, and for which host. Variables can't say: a fact can replace `inventory_hostname`."""

from __future__ import annotations

import traceback
from dataclasses import dataclass
from typing import Any

from ansible.executor.playbook_executor import PlaybookExecutor
from ansible.executor.task_executor import TaskExecutor
from ansible.plugins.strategy import StrategyBase

from ...module_utils._core.errors import invalid_option


@dataclass(frozen=True)
class RunningTask:
    task: Any
    host: Any
    runner: Any  # a worker's executor, or the strategy in a `meta` task
    strategy: Any
    iterator: Any

    @property
    def play(self) -> Any:
        """Not the task's own: Ansible runs a copy, and only that knows the failed hosts and the included roles."""
        return self.iterator._play

    @property
    def manager(self) -> Any:
        return self.runner._variable_manager

    @property
    def scope(self) -> dict[str, Any]:
        """What Ansible gathered the task's variables with."""
        hosts = {"_hosts": self.strategy._hosts_cache, "_hosts_all": self.strategy._hosts_cache_all}
        return {"play": self.play, "task": self.task, **hosts}


def running_task() -> RunningTask:
    """Ansible hands none of this to a lookup or a connection, so it is read off the stack, which a fork inherits."""
    executor = None
    for frame, _line in traceback.walk_stack(None):
        code = frame.f_code
        if code.co_qualname.startswith(f"{TaskExecutor.__name__}.") and "self" in code.co_varnames:
            executor = executor or frame.f_locals["self"]
        elif "iterator" in code.co_varnames and isinstance(strategy := frame.f_locals.get("self"), StrategyBase):
            iterator = frame.f_locals["iterator"]
            if executor:
                return RunningTask(executor._task, executor._host, executor, strategy, iterator)
            if code.co_name == "_execute_meta":
                return RunningTask(frame.f_locals["task"], frame.f_locals["target_host"], strategy, strategy, iterator)
    raise invalid_option(
        "Outside a task, the collection's settings can't be told from a host's facts.",
        fix="Move the expression into a task's options, its vars or its environment.",
    )


def is_for_the_fleet(task: Any) -> bool:
    """Whether it is one of the playbooks' own that runs once for all hosts, so that its host means nothing."""
    return bool(task.run_once and task.action.startswith("drawbridge.proxmox._"))


@dataclass(frozen=True)
class RunningPlaybook:
    """The file that the user ran, with what it imports."""

    folder: str
    plays: list[Any]
    play: Any
    is_alone: bool  # on the command line
    inventory: Any
    queue: Any  # Ansible's TaskQueueManager. None if Ansible only lists or checks the plays


def running_playbook() -> RunningPlaybook | None:
    """None in an ad-hoc command, and before the first play."""
    frames = (frame for frame, _line in traceback.walk_stack(None) if frame.f_code is PlaybookExecutor.run.__code__)
    run = next((frame.f_locals for frame in frames), {})
    if "play" not in run:
        return None
    executor = run["self"]
    is_alone = len(executor._playbooks) == 1
    return RunningPlaybook(run["pb"]._basedir, run["plays"], run["play"], is_alone, executor._inventory, executor._tqm)


def task_queue() -> Any:
    """For a lookup in a play's keywords."""
    playbook = running_playbook()
    return playbook and playbook.queue
