"""HA's configuration. Reading it takes Sys.Audit on /, and writing it Sys.Console on /."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .api import Api

RESOURCES, GROUPS, RULES = (f"cluster/ha/{name}" for name in ("resources", "groups", "rules"))


@dataclass(frozen=True)
class HaResource:
    sid: str
    state: str  # the wanted one: started, stopped, disabled or ignored
    comment: str = ""
    group: str | None = None
    failback: bool = True
    digest: str | None = None


@dataclass(frozen=True)
class HaRule:
    """A rule of version 9, or a group of version 8, which is a rule about nodes."""

    name: str
    kind: str  # nodes, negative or positive
    members: frozenset[str]
    nodes: Mapping[str, int]  # with their priorities
    strict: bool
    failback: bool = True
    disabled: bool = False
    dropped: bool = False  # the manager passes over a rule that contradicts another
    comment: str = ""
    digest: str | None = None


def sid_of(vmid: int | None) -> str:
    return f"vm:{vmid}"


def has_rules(api: Api) -> bool:
    return int(str(api.sharing.answer("version", lambda: api.get("version"))["version"]).partition(".")[0]) >= 9


def read_resources(api: Api) -> list[HaResource]:
    return [_resource(entry) for entry in api.get(RESOURCES)]


def read_resource(api: Api, vmid: int | None) -> HaResource | None:
    """From the list, of which a fleet's plan needs one for all its VMs."""
    sid = sid_of(vmid)
    return next((_resource(entry) for entry in api.get(RESOURCES) if entry["sid"] == sid), None)


def commented_with(api: Api, word: str) -> frozenset[str]:
    """The resources that have this word in their comment."""
    return frozenset(entry["sid"] for entry in api.get(RESOURCES) if word in entry.get("comment", "").split())


def listed_resource(api: Api, vmid: int | None) -> HaResource | None:
    """What VM.Audit alone shows: that there is one."""
    states = (entry.get("hastate") for entry in api.get("cluster/resources", type="vm") if entry["vmid"] == vmid)
    return next((HaResource(sid_of(vmid), state) for state in states if state), None)


def read_rules(api: Api) -> list[HaRule]:
    if has_rules(api):
        return [_rule(entry) for entry in api.get(RULES)]
    resources = api.get(RESOURCES)
    return [_group(entry, resources) for entry in api.get(GROUPS)]


def _resource(entry: Mapping[str, Any]) -> HaResource:
    state = entry.get("state", "started")
    return HaResource(
        sid=entry["sid"],
        state="started" if state == "enabled" else state,
        comment=entry.get("comment", ""),
        group=entry.get("group"),
        failback=bool(int(entry.get("failback", 1))),
        digest=entry.get("digest"),
    )


def _rule(entry: Mapping[str, Any]) -> HaRule:
    return HaRule(
        name=entry["rule"],
        kind=entry.get("affinity", "nodes"),
        members=frozenset(entry.get("resources", "").split(",")) - {""},
        nodes=_priorities(entry),
        strict=bool(int(entry.get("strict", 0))),
        disabled=bool(int(entry.get("disable", 0))),
        dropped=bool(entry.get("errors")),
        comment=entry.get("comment", ""),
        digest=entry.get("digest"),
    )


def _group(entry: Mapping[str, Any], resources: list[Mapping[str, Any]]) -> HaRule:
    return HaRule(
        name=entry["group"],
        kind="nodes",
        members=frozenset(each["sid"] for each in resources if each.get("group") == entry["group"]),
        nodes=_priorities(entry),
        strict=bool(int(entry.get("restricted", 0))),
        failback=not int(entry.get("nofailback", 0)),
    )


def _priorities(entry: Mapping[str, Any]) -> dict[str, int]:
    parts = (each.strip().partition(":") for each in entry.get("nodes", "").split(",") if each)
    return {node: int(priority or 0) for node, _colon, priority in parts}
