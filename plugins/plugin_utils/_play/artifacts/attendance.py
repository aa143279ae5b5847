"""A playbook's hosts as its first task saw them, and the artifact of their machines at its end."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..._controller.failures import as_fields
from ..._controller.layers import layer_names
from ..._controller.own_action import OwnAction
from .. import store
from ..hosts import FleetHost
from ..machines import summed_up
from ..turns import Job
from .blame import Blame, by_host


def note_attendance(action: OwnAction, hosts: Sequence[FleetHost], artifact: str | None) -> None:
    """`artifact` is the name under which the playbook publishes its machines, if it does."""
    declared = {host.name: host.is_declared for host in hosts}
    # Among them are those that an earlier play has failed.
    every = action.variables["ansible_play_hosts_all"]
    machines = [
        name for name in every if (declared[name] if name in declared else layer_names(action.variables_of(name)))
    ]
    names = {host.name: list(filter(None, (host.name, host.label, host.template))) for host in hosts}
    store.save(store.ATTENDANCE, {"names": names, "machines": machines, "artifact": artifact})


def machines_of(hosts: Sequence[str], noted: Mapping[str, Any], blames: Sequence[Blame]) -> dict[str, Any]:
    """`noted` has, by host, the variables that the playbook's tasks have set."""
    failures = by_host(blames, _unfinished(hosts, is_broken_off=any(not each.hosts for each in blames)))
    planned = (store.load(store.PLAN) or {}).get("vms", {})
    machines, clusters = {}, store.clusters()
    for host in hosts:
        variables = {"provision_machine": _as_found(planned.get(host)), **noted.get(host, {})}
        machine = summed_up(variables, clusters.get(host), failed=host in failures)
        machines[host] = {**machine, **as_fields(failures.get(host))}
        machines[host]["steps"] += [step for blame in blames if host in blame.hosts for step in blame.steps]
    return machines


def _as_found(planned: Mapping[str, Any] | None) -> dict[str, Any]:
    """For a host that got no further than the plan. A new VM's id is chosen anew each time."""
    if planned is None:
        return {}
    return {key: planned[key] for key in (("name", "os", "vmid") if planned["uuid"] else ("name", "os"))}


def _unfinished(hosts: Sequence[str], *, is_broken_off: bool) -> list[str]:
    """Those with work left. `is_broken_off` says that a task for the whole fleet has failed."""
    if not (stages := store.load(store.HOSTS)):
        return list(hosts)
    turns = [Job.load(host) for host in stages.get("rolled", ())]
    left = [job.host for job in turns if not job.is_finished]
    if is_broken_off:
        left += (host for host in stages.get("working", ()) if "machine" not in store.load(store.job_of(host)))
    if is_broken_off or any(job.failed_in for job in turns):
        left += stages.get("windows", ())
    return left
