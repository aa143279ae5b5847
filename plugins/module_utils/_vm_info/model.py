"""What is known about a VM at each stage of a survey, and which VMs the filters let through."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from .._core.options import Params
from .._pve.guest.values import split_tags

_NAMED = 10


@dataclass(frozen=True)
class VmEntry:
    """A VM as the listings give it."""

    vmid: int
    node: str
    name: str | None
    status: str  # running, stopped or one of HALTED; unknown on an offline node
    template: bool
    tags: tuple[str, ...]
    pool: str | None
    lock: str | None
    uptime: int

    def __str__(self) -> str:
        return f"{self.name} (VM {self.vmid})" if self.name else f"VM {self.vmid}"


@dataclass(frozen=True)
class Reach:
    """How to get to the guest."""

    addresses: tuple[str, ...] = ()
    source: str | None = None  # agent or config
    host_keys: tuple[str, ...] = ()


def passes(entry: VmEntry, filters: Params) -> bool:
    """An omitted filter lets all through. An empty list lets nothing through, so that it never means "every VM"."""
    among = {"vmid": entry.vmid, "node": entry.node, "pool": entry.pool}
    names, tags = filters.get("name"), filters.get("tags")
    wanted_tags = set(split_tags(";".join(tags or ()), keep_case=True))
    return (
        all(filters.get(key) is None or value in filters[key] for key, value in among.items())
        and filters.get("status") in (None, "any", entry.status)
        and filters.get("template") in (None, entry.template)
        and (names is None or any(fnmatchcase(entry.name or "", pattern) for pattern in names))
        and (tags is None or (bool(wanted_tags) and wanted_tags.issubset(entry.tags)))
    )


def some(things: Sequence[object]) -> str:
    """A list that stays short enough for a warning."""
    rest = len(things) - _NAMED
    return ", ".join(map(str, things[:_NAMED])) + (f" and {rest} more" if rest > 0 else "")
