"""How old a snapshot is, and which have expired. Pure."""

from __future__ import annotations

import re
from dataclasses import asdict
from typing import Any

from .._core.errors import invalid_option
from .._core.options import Params
from .model import Snapshot, SnapshotHistory

_SECONDS = {"week": 604800, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
_AGE = re.compile(r"([0-9]{1,9}) ?(w(?:eeks?)?|d(?:ays?)?|h(?:ours?)?|min(?:utes?)?|s(?:econds?)?)", re.ASCII)


def seconds_of(snapshot: Snapshot, now: float) -> int:
    """A node's clock may be ahead of the controller's."""
    return max(0, int(now - snapshot.time)) if snapshot.time else 0


def age_of(snapshot: Snapshot, now: float) -> str:
    counts = ((seconds_of(snapshot, now) // _SECONDS[unit], unit) for unit in ("day", "hour", "minute"))
    return next((f"{count} {unit}{'s' * (count > 1)}" for count, unit in counts if count), "less than a minute")


def as_listed(history: SnapshotHistory, now: float, prefix: str | None = None) -> dict[str, Any]:
    """The return values that both modules have."""
    vm, chosen = history.vm, (each for each in history.snapshots.values() if each.name.startswith(prefix or ""))
    return {
        "vmid": vm.vmid,
        "name": vm.name,
        "node": vm.node,
        "status": vm.status,
        "snapshots": [
            {**asdict(each), "age": age_of(each, now), "age_seconds": seconds_of(each, now)} for each in chosen
        ],
        "current": history.current,
    }


def parse_age(text: str) -> int:
    """A bare number, or one with m, could be meant in a larger unit, and would then expire too much."""
    if not (match := _AGE.fullmatch(" ".join(text.lower().split()))):
        fix = "Give a whole number and one of s, min, h, d and w, such as 14d."
        raise invalid_option(f"older_than cannot be {text!r}.", fix=fix)
    return int(match[1]) * next(seconds for unit, seconds in _SECONDS.items() if unit.startswith(match[2][0]))


def expired(params: Params, history: SnapshotHistory, now: float) -> list[Snapshot]:
    """Oldest first. Each rule that is given has to let a snapshot go, and the task's own `snapshot` stays."""
    if params["prefix"] is None:
        return []
    series = [each for each in history.snapshots.values() if each.complete and each.name.startswith(params["prefix"])]
    beyond = series[: max(0, len(series) - (params["keep"] or 0))]
    if params["older_than"] is not None:
        beyond = [each for each in beyond if each.time and seconds_of(each, now) >= parse_age(params["older_than"])]
    return [each for each in beyond if each.name != params["snapshot"]]
