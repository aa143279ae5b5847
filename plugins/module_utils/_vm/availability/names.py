"""The names of our HA rules and groups. They are stored data: a name says whose a rule is, and what it is for."""

from __future__ import annotations

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass

from ..._core.options import Params
from ..._pve.ha import HaResource

_OURS = re.compile(r"drawbridge-v1-(spread|nodes)-([\w-]+-)?[0-9a-f]{8}", re.ASCII)
# What the upgrade to version 9 puts before the name of a group, when it makes a rule of it.
CONVERTED = "ha-group-"


@dataclass(frozen=True)
class OwnRule:
    name: str
    label: str  # the spread group, or the nodes
    comment: str
    nodes: tuple[str, ...] = ()  # empty for a spread group


def spread_rule(params: Params) -> OwnRule:
    spread, owner = str(params["spread"]), params["owner"]
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", spread)[:10].strip("-")
    name = "-".join(filter(None, ("drawbridge-v1-spread", readable, _hash(owner, spread))))
    return OwnRule(name, spread, f"The spread group {json.dumps(spread)} of {owner}. Kept by drawbridge.proxmox.")


def nodes_rule(params: Params) -> OwnRule:
    nodes, owner = tuple(sorted(set(params["nodes"]))), params["owner"]
    comment = f"The provision_nodes of VMs of {owner}. Kept by drawbridge.proxmox."
    return OwnRule(f"drawbridge-v1-nodes-{_hash(owner, nodes)}", ", ".join(nodes), comment, nodes)


def wanted_rules(params: Params, *, has_rules: bool) -> tuple[OwnRule, ...]:
    """A group of version 8 cannot keep VMs apart."""
    spread = [spread_rule(params)] if params.get("spread") and has_rules else []
    return (*spread, *([nodes_rule(params)] if params.get("nodes") else []))


def spread_named(name: str, comment: str, owner: str) -> str | None:
    """The spread that has this rule. A name holds only its start, and the rule's `comment` all of it."""
    candidates = [name.removeprefix("drawbridge-v1-spread-").rpartition("-")[0]]
    with suppress(ValueError):
        candidates.append(str(json.JSONDecoder().raw_decode(comment.removeprefix("The spread group "))[0]))
    return next((each for each in candidates if spread_rule({"spread": each, "owner": owner}).name == name), None)


def purpose_of(name: str) -> str | None:
    """`spread` or `nodes` for a rule of ours, and None for anyone else's."""
    match = _OURS.fullmatch(name.removeprefix(CONVERTED))
    return match[1] if match else None


def claimed_by(resource: HaResource) -> set[str]:
    """A resource names its rules in its comment, since a rule cannot hold the first member of a spread group."""
    return {word for word in resource.comment.split() if purpose_of(word)}


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:8]
