"""The cluster's nodes, storages and guests, as its listings give them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar

from .._core.errors import Failure
from .._core.waiting import attempts
from .api import Api, path
from .configs import outline, saved_volumes
from .entries import Listed, Storage, parse_guest, parse_storage, real_name
from .refusals import Refused, is_node_down

__all__ = ["ALL_TASKS", "Cluster", "Listed", "Storage", "same_name"]

T = TypeVar("T")

# A list of tasks ends after 50 unless it is given a limit, and a limit of 0 gives none.
ALL_TASKS = 100_000
# A node has three workers for everybody.
_READS_AT_ONCE = 4
_RELIST_SECONDS = 10
_FOLLOWS = 3


class Cluster:
    """Nodes and storages are read once for all hosts of a task, and again before one is said to be unfit."""

    def __init__(self, api: Api) -> None:
        self.api = api

    @cached_property
    def _nodes(self) -> dict[str, Any]:
        entries = self.api.sharing.answer("nodes", lambda: self.api.get("nodes"))
        if any(entry.get("status") == "offline" for entry in entries):
            self.api.sharing.forget("nodes")
        return {entry["node"]: entry for entry in entries}

    @property
    def nodes(self) -> list[str]:
        return sorted(self._nodes)

    @property
    def online_nodes(self) -> list[str]:
        return list(filter(self.is_online, self.nodes))

    def is_online(self, node: str) -> bool:
        if self.api.doubts.is_unreached(node):
            return False
        # "unknown" only means that the node has sent no statistics lately.
        return node in self._nodes and self._nodes[node].get("status") != "offline"

    def answers(self, node: str) -> bool:
        """Like `is_online`. But once an API host was given up, this may be its node, and so it is asked."""
        if self.is_online(node) and self.api.host != self.api.login.hosts[0]:
            with suppress(Refused):
                self.api.get(path("nodes", node, "version"))
        return self.is_online(node)

    def listed_on(self, nodes: Iterable[str], read: Callable[[str], list[T]]) -> list[T]:
        """What `read` lists on each node that is online. One that has only just gone is passed over too."""

        def one(node: str) -> list[T]:
            try:
                return read(node)
            except Refused:
                if self.is_online(node):
                    raise
                return []

        reads = (partial(one, node) for node in nodes if self.is_online(node))
        return [each for listing in self.api.together(*reads) for each in listing]

    def require_node(self, node: str) -> None:
        if node not in self._nodes:
            self.api.sharing.forget("nodes")
            vars(self).pop("_nodes", None)
        if node not in self._nodes:
            raise Failure(
                "node_not_found",
                f"The cluster has no node {node}.",
                fix=f"Use one of: {', '.join(self.nodes)}.",
                about=("node", node),
            )
        if not self.is_online(node):
            raise Failure("node_offline", f"The node {node} is offline.", fix="Bring it back, or use another node.")

    def authority(self, node: str) -> str:
        """The fingerprint of the cluster's CA, which any user may read. Its name needs Sys.Audit, if it has one."""
        certificates = self.api.get(path("nodes", node, "certificates", "info"))
        fingerprints = {each.get("filename"): each.get("fingerprint") for each in certificates}
        return str(fingerprints.get("pve-root-ca.pem") or "").replace(":", "").lower()

    @cached_property
    def in_maintenance(self) -> frozenset[str]:
        """GET /nodes calls them online."""
        entries = self.api.sharing.answer("maintenance", lambda: self.api.get("cluster/resources", type="node"))
        return frozenset(entry["node"] for entry in entries if entry.get("hastate") == "maintenance")

    def memory_of(self, node: str) -> int:
        """Bytes, or 0 for a caller without Sys.Audit on it."""
        return int(self._nodes[node].get("maxmem", 0))

    def bridges(self, node: str, wanted: Collection[str | None] = ()) -> list[str]:
        """Read again if one of `wanted` is missing."""

        def ask() -> list[str]:
            return sorted(entry["iface"] for entry in self.api.get(path("nodes", node, "network"), type="any_bridge"))

        known: list[str] = self.api.sharing.answer(f"bridges {node}", ask)
        return known if self.api.sharing.directory is None or set(wanted) <= {None, *known} else ask()

    @cached_property
    def storages(self) -> dict[str, Storage]:
        # The list needs less privilege than GET /storage/<name>.
        entries = self.api.sharing.answer("storage", lambda: self.api.get("storage"))
        return {entry["storage"]: parse_storage(entry) for entry in entries if not int(entry.get("disable", 0))}

    def require_storage(self, name: str, content: str, node: str | None) -> Storage:
        if name not in (each.name for each in self.storages_for(content, node)):
            self.api.sharing.forget("storage")
            vars(self).pop("storages", None)
        storage = self.storages.get(name)
        if storage is None or (node and not storage.serves(node)):
            others = ", ".join(each.name for each in self.storages_for(content, node)) or "none"
            raise Failure(
                "storage_not_found",
                f"{f'Node {node}' if node else 'The cluster'} has no enabled storage {name} "
                f"that {self.api.login.identity} can see.",
                fix=f"Use a storage for {content} (visible: {others}), or grant Datastore.Audit on /storage/{name}.",
                about=("storage", name),
            )
        if content not in storage.content:
            raise Failure(
                "storage_content_disabled",
                f"The storage {name} does not allow {content}.",
                fix=f"Use another, or run: pvesm set {name} --content {','.join(sorted({*storage.content, content}))}",
                about=("storage", name),
            )
        return storage

    def storages_for(self, content: str, node: str | None) -> list[Storage]:
        fitting = (each for each in self.storages.values() if content in each.content)
        return sorted((each for each in fitting if node is None or each.serves(node)), key=lambda each: each.name)

    def usual_storage(self, content: str, node: str | None) -> str:
        """`local`, unless only others allow that content."""
        names = [storage.name for storage in self.storages_for(content, node)]
        return "local" if "local" in names or not names else names[0]

    def guests(self) -> list[Listed]:
        """Every guest. Ids, nodes and locks are live; names lag by seconds and may be a previous VM's."""
        return [parse_guest(entry) for entry in self.api.get("cluster/resources", type="vm")]

    def is_free(self, vmid: int) -> bool:
        """Unlike the listings, this knows of the guests that the caller may not see."""
        try:
            self.api.get("cluster/nextid", vmid=vmid)
        except Refused as refused:
            if not refused.id_taken(vmid):
                raise
            return False
        return True

    def runs(self, guest: Listed) -> bool:
        """Right now. A paused guest counts, since it can go on at any moment."""
        return bool(self._follow(lambda api, base: api.get(f"{base}/status/current")["status"] == "running", guest))

    def hint(self, name: str | None, vmid: int | None) -> Listed | None:
        """Where a VM was when the task's first host looked. None proves nothing."""
        vms = (guest for guest in self.hints() if not guest.container)
        if vmid is None:
            # A VM whose name the listing does not know yet may be a namesake.
            fitting = [guest for guest in vms if guest.name is None or same_name(guest.name, name)]
        else:
            fitting = [guest for guest in vms if guest.vmid == vmid]
        return fitting[0] if len(fitting) == 1 else None

    def hints(self) -> list[Listed]:
        if self.api.sharing.directory is None:
            return []
        entries = self.api.sharing.answer("guests", lambda: self.api.get("cluster/resources", type="vm"))
        return list(map(parse_guest, entries))

    def is_likely_new(self, name: str | None, vmid: int | None) -> bool:
        return self.api.sharing.directory is not None and self.hint(name, vmid) is None

    def forget_hints(self) -> None:
        self.api.sharing.forget("guests")

    def vms_on(self, node: str) -> list[Listed]:
        """The VMs of one node, with live names."""
        return [Listed(int(each["vmid"]), node, real_name(each), each.get("lock")) for each in self.listing_of(node)]

    def listing_of(self, node: str, **params: Any) -> list[dict[str, Any]]:
        """Proxmox fails the whole answer if any VM leaves the node while it is put together."""
        for _attempt in attempts(_RELIST_SECONDS, longest_pause=0.5):
            try:
                return list(self.api.get(path("nodes", node, "qemu"), **params))
            except Refused as refused:
                if not refused.no_such_vm:
                    raise
                last = refused
        raise last

    def relocated(self, guest: Listed, refused: Refused) -> Listed | None:
        """Where a guest is whose reading was refused, or None if it is gone. Raises a refusal that has another reason.

        Proxmox checks rights first, so to a caller whose rights came with the guest, one that is gone is forbidden.
        """
        if not refused.no_such_vm and refused.code != "permission_denied":
            raise refused
        return next((each for each in self.guests() if each.vmid == guest.vmid), None)

    def users_of(
        self, volids: Collection[str], node: str | None, *, certain: bool = True, live: bool = False
    ) -> dict[int, list[str]]:
        """The guests, on one node or on all, that need one of these volumes now, after a restart or after a rollback.

        With `certain`, a guest on an offline node is an error. Without, it is passed over. Each guest is read once for
        all hosts of a task, and again before it is named as a user. With `live`, all are read now.
        """
        guests = [guest for guest in self.guests() if node in (None, guest.node)]
        for guest in (guest for guest in guests if certain and not self.is_online(guest.node)):
            raise Failure(
                "node_offline",
                f"Guest {guest.vmid} may need {', '.join(volids)}, but its node {guest.node} is offline.",
                fix="Bring the node back, or set force.",
            )

        def needs(suspects: Sequence[Listed], *, anew: bool) -> dict[int, list[str]]:
            now = self.outlines(suspects, certain=certain, live=anew)
            saved = self.read_each(saved_volumes, suspects, certain=certain, live=anew)
            named = {vmid: {*now[vmid]["volumes"], *saved.get(vmid, ())}.intersection(volids) for vmid in now}
            return {vmid: sorted(needed) for vmid, needed in named.items() if needed}

        users = needs(guests, anew=live)
        if live or self.api.sharing.directory is None:
            return users
        return needs([guest for guest in guests if guest.vmid in users], anew=True)

    def outlines(self, guests: Sequence[Listed], *, certain: bool, live: bool = False) -> dict[int, dict[str, Any]]:
        """By id, without the guests that are gone. Unless `live`, each may be as old as the task."""
        return self.read_each(outline, guests, certain=certain, live=live)

    def forget_guest(self, vmid: int) -> None:
        """After a write, so that the task's other hosts and items see it."""
        for read in (outline, saved_volumes):
            self.api.sharing.forget(f"{read.__name__} {vmid}")

    def named_by(self, guest: Listed, *, snapshots_only: bool = False) -> set[str]:
        """The volumes in a guest's config and in those of its snapshots, read now."""
        now = None if snapshots_only else self._follow(outline, guest)
        return {*(now["volumes"] if now else ()), *(self._follow(saved_volumes, guest) or ())}

    def read_each(
        self, read: Callable[[Api, str], Any], guests: Sequence[Listed], *, certain: bool, live: bool
    ) -> dict[int, Any]:
        """By id, what `read` makes of each guest's path. Unless `live`, the hosts of a task share the answers."""

        def one(guest: Listed) -> Any:
            ask, question = partial(self._follow, read, guest), f"{read.__name__} {guest.vmid}"
            try:
                # Reading every guest again and again would make a long task longer still.
                return ask() if live else self.api.sharing.answer(question, ask, as_long_as=str(guest.name))
            except Refused as refused:
                if certain or not is_node_down(refused):
                    raise
                return None

        reachable = [guest for guest in guests if self.is_online(guest.node)]
        with ThreadPoolExecutor(_READS_AT_ONCE) as threads:
            answers = zip(reachable, threads.map(one, reachable), strict=True)
            return {guest.vmid: answer for guest, answer in answers if answer is not None}

    def _follow(self, read: Callable[[Api, str], Any], guest: Listed) -> Any:
        """None if the guest is gone."""
        for _move in range(_FOLLOWS):
            try:
                return read(self.api, guest.path)
            except Refused as refused:
                if (moved := self.relocated(guest, refused)) is None:
                    return None
                guest, last = moved, refused
        raise last


def same_name(one: str | None, other: str | None) -> bool:
    """Like the host names that they become, VM names compare without case."""
    return one is not None and other is not None and one.lower() == other.lower()
