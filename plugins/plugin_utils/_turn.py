"""Which task Ansible is running, and for which host. Variables can't say: a fact can replace `inventory_hostname`."""

from __future__ import annotations

import traceback
from dataclasses import dataclass
from typing import Any

from ansible.executor.task_executor import TaskExecutor
from ansible.plugins.strategy import StrategyBase

from ..module_utils._errors import invalid_option


@dataclass(frozen=True)
class Turn:
    task: Any
    host: Any
    runner: Any  # a worker's executor, or the strategy in a `meta` task

    @property
    def manager(self) -> Any:
        return self.runner._variable_manager


def current_turn() -> Turn:
    """Ansible hands neither the task nor the host to a lookup or a connection, so they are read off the stack."""
    for frame, _line in traceback.walk_stack(None):
        if frame.f_code.co_qualname.startswith(f"{TaskExecutor.__name__}."):
            if isinstance(executor := frame.f_locals.get("self"), TaskExecutor):
                return Turn(executor._task, executor._host, executor)
        elif frame.f_code.co_qualname == f"{StrategyBase.__name__}._execute_meta":
            return Turn(frame.f_locals["task"], frame.f_locals["target_host"], frame.f_locals["self"])
    raise invalid_option(
        "Outside a task, the collection's settings can't be told from a host's facts.",
        fix="Move the expression into a task's options, its vars or its environment.",
    )
