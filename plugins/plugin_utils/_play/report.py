"""A plan and its problems as text for people. Pure."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from textwrap import indent
from typing import Any

from ...module_utils._core.errors import Failure, of_cluster
from ...module_utils._core.secrets import HIDDEN
from ...module_utils._fleet.findings import CHECKS, Problem
from ...module_utils._fleet.plan import DISRUPTIONS, Change, PlannedStep
from ...module_utils._pve.guest.values import fields_of, is_property_string
from ...module_utils._vm.unmade import as_moved, in_words

_SHOWN_PER_CODE = 12
_HEADLINES = {
    "create": ("+", "will be created"),
    "update": ("~", "will be updated"),
    "adopt": ("=", "will be adopted"),
    "remove": ("-", "will be removed"),
    "rebuild": ("!", "waits for a rebuild"),
    "orphan": ("?", "is an orphan: it has the owner's mark, and no host declares it"),
    "none": ("!", "waits for a restart"),
}
_TOTALS = {
    "create": "to create",
    "update": "to update",
    "adopt": "to adopt",
    "remove": "to remove",
    "rebuild": "to rebuild",
    "restart": "to restart",
    "pending": "will need a restart",
    "waiting": "with old values",
    "unchecked": "to check",
    "orphan": "orphaned",
    "not_planned": "not planned",
    "unchanged": "unchanged",
}
# What every new VM has, or what its headline says.
_GIVEN = ("name", "node", "cicustom", "meta_data")
# Their changes say all there is to say.
_PLAIN = ("create", "configure", "grow_disk", "move_disk", "join_pool", "start", "write_snippets")


def checks_report(findings: Mapping[str, Any]) -> str:
    passed = sum(status == "ok" for status in findings["checks"].values())
    sentences = [f"{passed} check{'s' * (passed != 1)} passed."]
    for status in ("failed", "partly run", "not run"):
        if checks := [check for check in CHECKS if findings["checks"][check] == status]:
            sentences.append(f"{status.capitalize()}: {', '.join(checks)}.")
    return "\n".join([" ".join(sentences), *_findings(findings)])


def failure_report(result: Mapping[str, Any], told: Sequence[Failure] = ()) -> str:
    """For a failed task of the playbooks. One that has problems has listed them. `told` are the host's earlier ones."""
    if count := len(result.get("problems", ())):
        return f"  Preflight found {count} problem{'s' * (count != 1)}, listed above."
    # The domain roles have their steps in their summary.
    steps = result.get("summary", result).get("steps")
    done = [f"Done before that: {'; '.join(map(_text, steps))}"] if steps and result.get("changed") else []
    cause, fix = result["cause"], result["fix"]
    # A roll that stops quotes why, for the artifact.
    for earlier in told if result.get("code") == "roll_failed" else ():
        if (quoted := " " + earlier.cause.removeprefix(of_cluster(result.get("cluster"), ""))) in cause:
            cause, fix = cause.replace(quoted, ""), fix.replace(earlier.fix, "As above.")
    return indent("\n".join([cause, f"Fix: {fix}", *done, f"See {result['docs']}"]), "  ")


def plan_report(plan: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Paragraphs, each with the action or the kind of text that gives it its colour."""
    entries = [*((each, "template ") for each in plan["templates"]), *((each, "") for each in plan["vms"])]
    paragraphs = [
        (each["action"], "\n".join(_entry(each, kind)))
        for each, kind in entries
        if each["action"] != "none" or each["restart"] or each["waiting"] or each["unfinished"] or each.get("differs")
    ]
    if found := "\n".join(_findings(plan)).strip():
        paragraphs.append(("problem" if plan["problems"] else "notice", found))
    return [*paragraphs, ("totals", all_totals(plan) + ("" if plan["problems"] else f"\nDigest: {plan['digest']}"))]


def all_totals(plan: Mapping[str, Any]) -> str:
    """Each cluster's, where the inventory has several, and then the whole plan's."""
    lines = []
    for name, numbers in plan.get("clusters", {}).items():
        counts = _counts(numbers, [each for each in plan["vms"] if each["cluster"] == name])
        lines.append(of_cluster(name, f"{', '.join(counts)}."))
    return "\n".join([*lines, totals(plan)])


def totals(plan: Mapping[str, Any]) -> str:
    counts = _counts(plan["totals"], plan["vms"])
    templates = sum(bool(each["steps"]) for each in plan["templates"])
    outdated = sum(each["action"] == "rebuild" for each in plan["templates"])
    more = {"template to build or update": templates, "template to rebuild": outdated, "problem": len(plan["problems"])}
    counts += [f"{count} {what if count == 1 else _plural(what)}" for what, count in more.items() if count]
    return f"Plan: {', '.join(counts) or 'no host has the variable provision_vm'}."


def roll_report(
    playbook: str,
    batches: Sequence[Sequence[str]],
    steps: Mapping[str, Sequence[str]],
    builds: Sequence[Mapping[str, Any]] = (),
    clusters: Mapping[str, str] | None = None,
) -> str:
    """`clusters` is by host."""
    lines = [f"First: build the template {placed(each['name'], each['cluster'])}" for each in builds]
    for number, batch in enumerate(batches, start=1):
        lines.append(f"Batch {number}: {', '.join(placed(host, (clusters or {}).get(host)) for host in batch)}")
        lines += [f"    {_text(host)}: {_text(step)}" for host in batch for step in steps.get(host, ())]
    hosts = sum(map(len, batches))
    total = f"Roll: {hosts} VM{'s' * (hosts != 1)} in {len(batches)} batch{'es' * (len(batches) != 1)}."
    return "\n".join([*lines, total if hosts else f"No VM waits for a {playbook}."])


def placed(name: str, cluster: str | None) -> str:
    return _text(name) + (f" (cluster {cluster})" if cluster else "")


def _counts(numbers: Mapping[str, int], vms: Sequence[Mapping[str, Any]]) -> list[str]:
    """The data has one number for the VMs that `up` restarts and those that it leaves waiting for a restart."""
    restarted = sum(vm["restart"] and any(step["disruption"] == "restart" for step in vm["steps"]) for vm in vms)
    numbers = {**numbers, "restart": restarted, "pending": sum(bool(vm["pending"]) for vm in vms)}
    return [f"{numbers[key]} {words}" for key, words in _TOTALS.items() if numbers[key]]


def _plural(what: str) -> str:
    first, space, rest = what.partition(" ")
    return f"{first}s{space}{rest}"


def _entry(vm: Mapping[str, Any], kind: str) -> Iterator[str]:
    sign, headline = _HEADLINES[vm["action"]]
    if vm["action"] == "rebuild":
        headline += ": " + _text("its image has changed" if kind else vm["rebuild"] or "one has not been finished")
    elif vm["action"] == "none" and not vm["restart"]:
        headline = "waits for its checks" if vm["unfinished"] else "has old values"
    parts = [*_whose(vm), *_where(vm)]
    place = f" ({', '.join(parts)})" if parts else ""
    former = f" from {_text(vm['adopted_from'])}" if vm["adopted_from"] else ""
    yield f"{sign} {kind}{_text(vm['name'])}{place} {headline}{former}"
    if member := vm.get("member"):
        yield f"    {_member(member)}"
    changes = [each for each in vm["changes"] if vm["action"] != "create" or each["key"] not in _GIVEN]
    width = max((len(each["key"]) for each in changes), default=0) + 1
    yield from (f"    {each['key'] + ':':<{width}} {_change(each, new=vm['action'] == 'create')}" for each in changes)
    yield from (f"    * {_step(step)}" for step in vm["steps"] if _is_worth_a_line(step, vm["action"]))
    if vm["pending"]:
        yield f"    ! takes effect only after a restart: {', '.join(vm['pending'])}"
    if vm["waiting"]:
        yield f"    ! still waiting, and no restart brings it: {', '.join(vm['waiting'])}"
    for each in vm.get("differs", ()):
        yield f"    ! differs, and up leaves it so: {each['key']} is declared as {_text(each['after'])}"
    if vm["unfinished"]:
        # A patch that was rolled back leaves the record of a restart.
        job = "roll" if vm["unfinished"] == "restart" else vm["unfinished"]
        yield f"    ! has not passed its checks since a {job} began, so it goes first in the next {job}"


def _whose(vm: Mapping[str, Any]) -> Iterator[str]:
    """Among several clusters, a VM's name no longer tells which host it is."""
    if vm.get("cluster"):
        yield f"cluster {vm['cluster']}"
        if vm.get("host") not in (None, vm["name"]):
            yield f"host {_text(vm['host'])}"


def _where(vm: Mapping[str, Any]) -> Iterator[str]:
    """Where it is now, unless it is new."""
    leaves = next((each["before"] for each in vm["changes"] if each["key"] == "node"), None)
    if where := " on ".join(filter(None, (vm["vmid"] and f"VM {vm['vmid']}", leaves or vm["node"]))):
        yield where
        if vm["placed"]:
            yield f"{vm['node']} picked by load" if leaves else "picked by load"


def _is_worth_a_line(step: PlannedStep, action: str) -> bool:
    return bool(step["disruption"]) or step["kind"] not in _PLAIN or (not step["changes"] and action == "update")


def _member(member: Mapping[str, Any]) -> str:
    place = _text(member["ou"] or member["domain"])
    return f"member: {_text(member['name'])} in {place}, {'trusted' if member['trusted'] else 'not trusted'}"


def _step(step: Mapping[str, Any]) -> str:
    times = f" up to {step['restarts']} times" if step.get("restarts", 0) > 1 else ""
    summary = step["summary"].removesuffix(" and restart") if step["disruption"] == "restart" else step["summary"]
    return _text(summary) + (f"  ({DISRUPTIONS[step['disruption']]}{times})" if step["disruption"] else "")


def _change(change: Change, *, new: bool) -> str:
    key, before, after = change["key"], change["before"], change["after"]
    if isinstance(before, str) and isinstance(after, str) and is_property_string(key):
        old, now = as_moved(fields_of(key, before), fields_of(key, after))
        if now.get("media") == "cdrom":
            # Proxmox fills an ISO's size in. The names of two seeds differ only in what is hidden.
            now["size"] = old["size"] = ""
            if HIDDEN in now.get("file", "") and now == old:
                return "a new seed ISO"
        names = [name for name in {**old, **now} if old.get(name) != now.get(name)]
        if names and len({**old, **now}) > 1:
            return ", ".join(f"{name} {_text(old.get(name))} -> {_text(now.get(name))}" for name in names)
    told = _text(in_words(key, after) if isinstance(after, str) else after)
    return told if new else f"{_text(before)} -> {told}"


def _text(value: object) -> str:
    """Notes and names come from the cluster, and must not add lines to the report or steer the terminal."""
    text = "(none)" if value is None else str(value)
    return text if text.isprintable() else json.dumps(text)


def _findings(findings: Mapping[str, Any]) -> Iterator[str]:
    yield from _numbered("Warning", findings["notices"])
    yield from _numbered("Problem", findings["problems"])


def _numbered(title: str, problems: Sequence[Problem]) -> Iterator[str]:
    numbered = enumerate(problems, start=1)
    for code, group in groupby(numbered, key=lambda pair: pair[1]["code"]):
        alike = list(group)
        last_fix = None
        for number, problem in alike[:_SHOWN_PER_CODE]:
            fix = "As above." if problem["fix"] == last_fix else problem["fix"]
            last_fix = problem["fix"]
            yield f"\n{title} {number} of {len(problems)}: {code} ({problem['docs']})"
            yield f"  {problem['cause']}\n  Fix: {fix}"
        if len(alike) > _SHOWN_PER_CODE:
            yield f"\n{len(alike) - _SHOWN_PER_CODE} more with the code {code} are in the task's result: see -v."
