"""What the checks found, as the module's result and as a report for people."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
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
_NAMES_SHOWN = 3
_SHOWN_PER_CODE = 12


@dataclass
class Findings:
    """A problem that many VMs share is one problem."""

    ran: set[str] = field(default_factory=set)
    skipped: set[str] = field(default_factory=set)
    _found: dict[tuple[str, str, str, str, bool], dict[str, None]] = field(default_factory=dict)

    def add(self, check: str, failure: Failure, *names: str, fatal: bool = True) -> None:
        self.ran.add(check)
        key = (check, failure.code, failure.cause, failure.fix, fatal)
        self._found.setdefault(key, {}).update(dict.fromkeys(names))

    def absorb(self, result: Mapping[str, Any]) -> None:
        """Take in an earlier `result`."""
        self.ran.update(check for check, status in result["checks"].items() if not status.startswith("not "))
        self.skipped.update(check for check, status in result["checks"].items() if status.endswith(" run"))
        for kind in ("problems", "notices"):
            for each in result[kind]:
                cause = each["cause"].removesuffix(_affected("", each["vms"]))
                failure = Failure(each["code"], cause, fix=each["fix"])
                self.add(each["check"], failure, *each["vms"], fatal=kind == "problems")

    def result(self, ignore: Collection[str] = ()) -> dict[str, Any]:
        problems: list[Problem] = []
        notices: list[Problem] = []
        for key in sorted(self._found, key=lambda key: (CHECKS.index(key[0]), key[1], key[3])):
            check, code, cause, fix, fatal = key
            names = list(self._found[key])
            described = Failure(code, cause + _affected(cause, names), fix=fix).as_result()
            (problems if fatal and code not in ignore else notices).append({**described, "check": check, "vms": names})
        failed = {problem["check"] for problem in problems}
        checks = {check: "failed" if check in failed else self._status(check) for check in CHECKS}
        return {"problems": problems, "notices": notices, "checks": checks, **_verdict(problems)}

    def _status(self, check: str) -> str:
        if check in self.skipped:
            return "partly run" if check in self.ran else "not run"
        return "ok" if check in self.ran else "not needed"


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
    first = Failure(problems[0]["code"], problems[0]["cause"], fix=problems[0]["fix"])
    count = "1 problem" if len(problems) == 1 else f"{len(problems)} problems. The first"
    return {"failed": True, "msg": f"Preflight found {count}: {first}", **first.as_result()}


def report(result: Mapping[str, Any]) -> str:
    lines = []
    for status in ("ok", "failed", "partly run", "not run"):
        if checks := [check for check in CHECKS if result["checks"][check] == status]:
            lines.append(f"{status + ':':<12}{', '.join(checks)}")
    return "\n".join([*lines, *_entries("Warning", result["notices"]), *_entries("Problem", result["problems"])])


def _entries(title: str, problems: Sequence[Problem]) -> Iterator[str]:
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
            yield f"\n{len(alike) - _SHOWN_PER_CODE} more with the code {code} are in the task's result."
