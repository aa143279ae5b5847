"""Prints the reports, which Ansible would show as one line of JSON."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible import constants

from .._controller.run import display
from .report import checks_report, plan_report

_COLOURS = {
    "create": "COLOR_DIFF_ADD",
    "update": "COLOR_CHANGED",
    "adopt": "COLOR_CHANGED",
    "remove": "COLOR_DIFF_REMOVE",
    "problem": "COLOR_ERROR",
    "notice": "COLOR_WARN",
}


def show_checks(findings: Mapping[str, Any]) -> None:
    ending = "\n\n" if findings["problems"] or findings["notices"] else ""
    _show("problem" if findings["problems"] else "", checks_report(findings) + ending)


def show_plan(plan: Mapping[str, Any]) -> None:
    for kind, text in plan_report(plan):
        _show(kind, f"{text}\n\n")


def _show(kind: str, text: str) -> None:
    display.display(text, color=getattr(constants, _COLOURS[kind]) if kind in _COLOURS else None)
