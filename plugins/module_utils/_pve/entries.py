"""A storage and a guest, as the cluster's listings give them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .api import path


@dataclass(frozen=True)
class Storage:
    name: str
    type: str
    content: frozenset[str]
    shared: bool
    nodes: frozenset[str]  # empty: every node
    snippet_directory: str | None

    def serves(self, node: str) -> bool:
        return not self.nodes or node in self.nodes


@dataclass(frozen=True)
class Listed:
    """A guest in a listing. `name` is None when the listing does not know it."""

    vmid: int
    node: str
    name: str | None
    lock: str | None
    container: bool = False
    pool: str | None = None
    uptime: int = 0
    memory: int = 0  # bytes that it may take; none for a template, or while the listing does not know it
    in_ha: bool = False

    @property
    def path(self) -> str:
        return path("nodes", self.node, "lxc" if self.container else "qemu", self.vmid)


def parse_guest(entry: dict[str, Any]) -> Listed:
    return Listed(
        vmid=int(entry["vmid"]),
        node=entry["node"],
        name=real_name(entry),
        lock=entry.get("lock"),
        container=entry["type"] == "lxc",
        pool=entry.get("pool"),
        uptime=int(entry.get("uptime", 0)),
        memory=0 if int(entry.get("template", 0)) else int(entry.get("maxmem", 0)),
        in_ha=bool(entry.get("hastate")),
    )


def real_name(entry: dict[str, Any]) -> str | None:
    name = entry.get("name")
    return None if name in (None, f"VM {entry['vmid']}") else str(name)


def parse_storage(entry: dict[str, Any]) -> Storage:
    subdirectory = entry.get("content-dirs", {}).get("snippets", "snippets").strip("/")
    return Storage(
        name=entry["storage"],
        type=entry["type"],
        content=frozenset(entry.get("content", "").split(",")) - {""},
        shared=bool(int(entry.get("shared", 0))),
        nodes=frozenset(entry.get("nodes", "").split(",")) - {""},
        snippet_directory=f"{entry['path'].rstrip('/')}/{subdirectory}" if "path" in entry else None,
    )
