"""What went wrong in a run, and for which hosts. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ....module_utils._core.errors import Failure
from ....module_utils._fleet.findings import listed
from ..._controller.failures import failure_in

_IN_THE_OUTPUT = "Read its message in the job's output, and remove the cause."


@dataclass(frozen=True)
class Blame:
    failure: Failure
    hosts: tuple[str, ...]  # none if it is the whole run's
    steps: tuple[str, ...] = ()  # what the task had done by then


def of_a_host(host: str, task: str, result: Mapping[str, Any], *, unreachable: bool) -> Blame:
    """The message of a task that is not ours is left out, since it may hold a secret."""
    if failure := failure_in(result):
        # The domain roles have their steps in their summary.
        return Blame(failure, (host,), tuple(result.get("summary", result).get("steps", ())))
    if unreachable:
        other = Failure("host_unreachable", f'Ansible could not connect for the task "{task}".', fix=_IN_THE_OUTPUT)
    else:
        other = _uncoded(f'The task "{task}" failed.')
    return Blame(other, (host,))


def of_an_earlier_play(host: str) -> Blame:
    return Blame(_uncoded("A task failed before the collection's playbook began."), (host,))


def of_the_fleet(
    task: str, result: Mapping[str, Any], names: Mapping[str, Collection[str]], clusters: Mapping[str, str]
) -> list[Blame]:
    """For a task that runs once for all hosts. `names` has, by host, what a problem may call it or its template."""

    def is_about(problem: Mapping[str, Any], host: str) -> bool:
        is_named = bool({*names[host]} & {*problem["vms"]})
        if "cluster" not in problem:
            return is_named
        return problem["cluster"] == clusters.get(host) and (is_named or not problem["vms"])

    return [
        Blame(Failure.from_result(problem), tuple(host for host in names if is_about(problem, host)))
        for problem in result.get("problems", ())
    ] or [Blame(failure_in(result) or _uncoded(f'The task "{task}" failed.'), ())]


def by_host(blames: Sequence[Blame], unfinished: Iterable[str]) -> dict[str, Failure]:
    """Each host's first failure. One that is only `unfinished` has the whole run's, or is told who stopped it."""
    if not blames:
        return {}
    own: dict[str, Failure] = {}
    for blame in blames:
        for host in blame.hosts:
            own.setdefault(host, blame.failure)
    stopped = Failure(
        "run_stopped",
        f"The run stopped before this host was done, because of {listed(list(own))}.",
        fix="Mend those hosts, or leave them out with --limit. Then run again.",
    )
    return dict.fromkeys(unfinished, next((each.failure for each in blames if not each.hosts), stopped)) | own


def as_listed(blames: Iterable[Blame], clusters: Mapping[str, str]) -> list[dict[str, Any]]:
    """A failure that many hosts of a cluster share is one entry."""
    entries: dict[str, dict[str, Any]] = {}
    for blame in blames:
        for host in blame.hosts or [""]:
            failure = blame.failure.in_cluster(blame.failure.cluster or clusters.get(host))
            entries.setdefault(str(failure), {**failure.as_result(), "hosts": []})["hosts"] += filter(None, [host])
    return list(entries.values())


def _uncoded(cause: str) -> Failure:
    return Failure("ansible_task_failed", cause, fix=_IN_THE_OUTPUT)
