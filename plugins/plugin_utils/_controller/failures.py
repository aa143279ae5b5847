"""Carries a Failure out of a connection plugin and into the task's result, and finds it there again."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure

from ...module_utils._core.errors import Failure
from .running_task import running_task

_FIELDS = ("code", "cause", "fix", "docs")


class _ConnectionFailure(AnsibleConnectionFailure):
    """Older ansible-core reads `result_contribution`, and newer calls `as_task_result`."""

    def __init__(self, failure: Failure, *, is_unreachable: bool) -> None:
        self.failure = _in_its_cluster(failure)
        super().__init__(str(self.failure))
        self._is_unreachable = is_unreachable

    @property
    def result_contribution(self) -> Mapping[str, object]:
        return {**self.failure.as_result(), **({"unreachable": True} if self._is_unreachable else {})}

    def as_task_result(self, utr: Any) -> Any:
        if self._is_unreachable:
            utr.unreachable = True
        utr.result_data.update(self.failure.as_result())
        return utr

    @property
    def omit_failed_key(self) -> bool:
        return self._is_unreachable


def _in_its_cluster(failure: Failure) -> Failure:
    # Ansible compiles a collection's code anew in every fork, and this has the API's libraries behind it.
    from .clusters.labels import label_of

    with suppress(Failure):
        running = running_task()
        delegate = running.task.delegate_to
        is_addressed = delegate and delegate not in constants.LOCALHOST
        return failure.in_cluster(label_of(running, delegate if is_addressed else running.host.name))
    return failure


def unreachable(failure: Failure) -> AnsibleConnectionFailure:
    """Return the error that marks the host unreachable. Raise it `from None`, or Ansible prints the text twice."""
    return _ConnectionFailure(failure, is_unreachable=True)


def failed(failure: Failure) -> AnsibleConnectionFailure:
    """Return the error that fails the task on a host that was reached, so that `rescue` and `ignore_errors` apply."""
    return _ConnectionFailure(failure, is_unreachable=False)


def failure_in(result: Mapping[str, Any]) -> Failure | None:
    """That of a task which has failed, or of an item of its loop. None if the task is not ours, or has no_log."""
    items = result.get("results")
    for each in (result, *(items if isinstance(items, list) else ())):
        if isinstance(each, Mapping) and all(isinstance(each.get(key), str) for key in _FIELDS):
            return Failure.from_result(each)
    return None


def as_fields(failure: Failure | None) -> Mapping[str, str | None]:
    """For an artifact's entry, which has these keys whether it has failed or not."""
    result = failure.as_result() if failure else {}
    return {key: result.get(key) for key in _FIELDS}
