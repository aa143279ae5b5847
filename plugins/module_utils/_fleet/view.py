"""The cluster as it was when first asked. Every question is put once, however many VMs have it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from .._core.errors import Failure
from .._core.options import Params
from .._pve.api import Api, path
from .._pve.cluster import Cluster, Listed, same_name
from .._pve.guest.lookup import Lookup
from .._pve.guest.model import Vm
from .._pve.session import Session
from .._pve.snippets.store import Place, SnippetStore
from .._ssh.gateway import Gateway, RemoteFile
from .._vm.finding import existing
from .._vm.seed.files import SeedFiles
from .._vm.survey import Survey

Answer = TypeVar("Answer")

_LOGINS_AT_ONCE = 8


class Memory:
    """Keeps answers and failures alike."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Any] = {}

    def recall(self, key: Hashable, ask: Callable[[], Answer]) -> Answer:
        if key not in self._known:
            try:
                self._known[key] = ask()
            except Failure as failure:
                self._known[key] = failure
        known: Answer = self._known[key]
        if isinstance(known, Failure):
            raise known.with_traceback(None)
        return known


class _Api(Api):
    def __init__(self, session: Session) -> None:
        super().__init__(session.cluster.api.login, session.gateway)
        self._memory = Memory()

    def get(self, where: str, /, **params: Any) -> Any:
        get = super().get
        return self._memory.recall((where, *sorted(params.items())), lambda: get(where, **params))


class _Store(SnippetStore):
    def __init__(self, cluster: Cluster, gateway: Gateway, params: Params) -> None:
        super().__init__(cluster, gateway, params["node_addresses"])
        self._memory = Memory()

    def check_writable(self, place: Place) -> None:
        check = super().check_writable
        self._memory.recall(place, lambda: check(place))

    def read(self, place: Place, names: Collection[str]) -> dict[str, RemoteFile | None]:
        try:
            self.check_writable(place)  # so that a node which cannot be reached is dialled once
        except Failure as failure:
            if failure.code not in ("remote_file_denied", "sudo_denied"):
                raise
        return super().read(place, names)


class View:
    def __init__(self, session: Session, params: Params) -> None:
        self.api = _Api(session)
        self.cluster = Cluster(self.api)
        self.gateway = session.gateway
        self.sharing = session.cluster.api.sharing
        self.store = _Store(self.cluster, session.gateway, params)
        self.lookup = Lookup(self.cluster, timeout=0)
        self._memory = Memory()

    def seed_files(self, params: Params) -> SeedFiles:
        return SeedFiles(self.cluster, self.store, params)

    def survey(self, params: Params) -> Survey:
        return Survey(self.cluster, self.lookup, self.seed_files(params), params)

    def source(self, params: Params) -> Vm:
        return self._memory.recall((params["clone"], params["node"]), self.survey(params).source)

    def find(self, params: Params) -> Listed | None:
        """The VM that the options mean. It is read only if the listings show a conflict, to have that named."""
        name, vmid = params["name"], params["vmid"]
        for live in (False, True):
            by_name, by_id = self._index(live)
            found = {*by_name.get(name and name.lower(), ()), *([by_id[vmid]] if vmid in by_id else [])}
            fitting = [each for each in found if vmid in (None, each.vmid) and (not name or same_name(name, each.name))]
            if len(fitting) == 1 and not fitting[0].container:
                return fitting[0]
        if not found and (vmid or not self._has_unknown_guests):
            return None
        vm = existing(self.lookup, params)
        return by_id.get(int(vm.vmid or 0)) if vm else None

    def try_snippets(self, places: Collection[tuple[str, str]]) -> None:
        """`places` has storages with their nodes."""

        def attempt(place: Place) -> None:
            with suppress(Failure):
                self.store.check_writable(place)

        with ThreadPoolExecutor(_LOGINS_AT_ONCE) as pool:
            list(pool.map(attempt, [Place(self.cluster.storages[storage], node) for storage, node in places]))

    def status(self, listed: Listed) -> str:
        return self._statuses.get(listed.vmid, "running")

    def storage_status(self, node: str) -> dict[str, Any]:
        return {entry["storage"]: entry for entry in self.api.get(path("nodes", node, "storage"))}

    @cached_property
    def _statuses(self) -> dict[int, str]:
        entries = self.api.get("cluster/resources", type="vm")
        return {int(entry["vmid"]): entry.get("status", "unknown") for entry in entries}

    @cached_property
    def _has_unknown_guests(self) -> bool:
        return any(each.name is None and not self.cluster.is_online(each.node) for each in self.cluster.guests())

    def _index(self, live: bool) -> tuple[dict[str | None, list[Listed]], dict[int, Listed]]:
        return self._memory.recall(live, lambda: self._read_index(live))

    def _read_index(self, live: bool) -> tuple[dict[str | None, list[Listed]], dict[int, Listed]]:
        """The cluster's listing lags, so a name that it lacks is looked for in those of the nodes."""
        by_id = {guest.vmid: guest for guest in self.cluster.guests()}
        nodes = {guest.node for guest in by_id.values() if live and self.cluster.is_online(guest.node)}
        for guest in (guest for node in sorted(nodes) for guest in self.cluster.vms_on(node)):
            by_id[guest.vmid] = replace(by_id.get(guest.vmid, guest), name=guest.name)
        by_name: dict[str | None, list[Listed]] = {}
        for guest in by_id.values():
            if guest.name and not guest.container:
                by_name.setdefault(guest.name.lower(), []).append(guest)
        return by_name, by_id
