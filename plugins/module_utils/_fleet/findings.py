"""What the checks found, as the module's result."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from .._core.errors import Failure

Problem: TypeAlias = dict[str, Any]

FOR_EACH_VM = ("privileges", "nodes", "vms", "templates", "bridges", "pools", "storages", "space", "ssh")
CHECKS = (
    "options",
    "fleet",
    "windows",
    "libraries",
    "route",
    "certificate",
    "token",
    "version",
    "quorum",
    *FOR_EACH_VM,
)
_CODES = {
    "options": ("invalid_option", "user_data_invalid"),
    "ssh": ("ssh_", "node_ssh_", "host_key_", "remote_file_", "sudo_", "wrong_node"),
    "nodes": ("node_", "no_node_", "spread_"),
    "templates": ("template_",),
    "storages": ("storage_", "volume_"),
    "privileges": ("permission_denied",),
}
_NAMES_SHOWN = 3


@dataclass
class Findings:
    """A problem that many VMs of a cluster share is one problem."""

    ran: set[str] = field(default_factory=set)
    skipped: set[str] = field(default_factory=set)
    clusters: Mapping[str, str] = field(default_factory=dict)  # by host, where an inventory has several
    _found: dict[tuple[str, str, str, str, bool, str | None], dict[str, None]] = field(default_factory=dict)

    def add(self, check: str, failure: Failure, *names: str, fatal: bool = True) -> None:
        self.ran.add(check)
        for name in names or [""]:
            own = failure.in_cluster(failure.cluster or self.clusters.get(name))
            key = (check, own.code, own.cause, own.fix, fatal, own.cluster)
            self._found.setdefault(key, {}).update({name: None} if name else {})

    def absorb(self, result: Mapping[str, Any], cluster: str | None = None) -> None:
        """Take in an earlier `result`, which may be all about one `cluster`."""
        self.ran.update(check for check, status in result["checks"].items() if not status.startswith("not "))
        self.skipped.update(check for check, status in result["checks"].items() if status.endswith(" run"))
        for kind in ("problems", "notices"):
            for each in result[kind]:
                cause = each["cause"].removesuffix(_affected("", each["vms"]))
                failure = Failure(each["code"], cause, fix=each["fix"]).in_cluster(each.get("cluster") or cluster)
                self.add(each["check"], failure, *each["vms"], fatal=kind == "problems")

    def result(self, ignore: Collection[str] = ()) -> dict[str, Any]:
        problems: list[Problem] = []
        notices: list[Problem] = []
        for key in sorted(self._found, key=lambda key: (CHECKS.index(key[0]), key[1], key[3])):
            check, code, cause, fix, fatal, cluster = key
            if not fatal and (check, code, cause, fix, True, cluster) in self._found:
                continue  # A template's warning is a problem for its new clones, and once is enough.
            names = list(self._found[key])
            described = Failure(code, cause + _affected(cause, names), fix=fix).in_cluster(cluster).as_result()
            (problems if fatal and code not in ignore else notices).append({**described, "check": check, "vms": names})
        failed = {problem["check"] for problem in problems}
        checks = {check: "failed" if check in failed else self._status(check) for check in CHECKS}
        return {"problems": problems, "notices": notices, "checks": checks, **_verdict(problems)}

    def _status(self, check: str) -> str:
        if check in self.skipped:
            return "partly run" if check in self.ran else "not run"
        return "ok" if check in self.ran else "not needed"


def check_of(failure: Failure) -> str:
    """The check that a failure of a VM's plan counts against."""
    return next((check for check, starts in _CODES.items() if failure.code.startswith(starts)), "vms")


def listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names) if more < 2 else f"{', '.join(names[:_NAMES_SHOWN])} and {more} more"


def _affected(cause: str, names: Sequence[str]) -> str:
    named = all(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", cause) for name in names)
    return "" if named else f" Affects {listed(names)}."


def _verdict(problems: Sequence[Problem]) -> dict[str, Any]:
    """A failed task has one code, cause and fix: those of the first problem."""
    if not problems:
        return {"msg": "Preflight found no problem."}
    first = Failure.from_result(problems[0])
    count = "1 problem" if len(problems) == 1 else f"{len(problems)} problems. The first"
    return {**first.as_failed(), "msg": f"Preflight found {count}: {first}"}
