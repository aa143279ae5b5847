"""The name by which a failure or a warning calls its cluster. The run's forks share one roll call for that."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ....module_utils._core.options import Params
from ....module_utils._pve.sharing import Sharing
from ..broker import run_directory
from ..running_task import RunningTask
from .roll_call import RollCall, call_the_roll
from .ways import way_of

_QUESTION = "clusters"


def keep_labels(running: RunningTask, call: RollCall) -> None:
    """From a roll call that has asked the clusters, which none does for a label."""
    _sharing().forget(_QUESTION)
    _labels(running, lambda: call)


def label_of(running: RunningTask, host: str, settings: Params | None = None) -> str | None:
    """None unless the inventory has several clusters. A task's own `settings` may lead to another than its host's."""
    labels = _labels(running, lambda: call_the_roll(running))
    way = way_of(settings) if settings and labels["hosts"] else None
    label: str | None = labels["ways"].get(repr(way), way.described(1)) if way else labels["hosts"].get(host)
    return label


def _labels(running: RunningTask, call: Callable[[], RollCall]) -> Any:
    def ask() -> dict[str, Any]:
        found = call()
        return {"hosts": found.shown, "ways": found.by_way}

    return _sharing().answer(_QUESTION, ask, as_long_as=f"{len(running.manager._inventory.hosts)} hosts")


def _sharing() -> Sharing:
    return Sharing(run_directory(), _QUESTION)
