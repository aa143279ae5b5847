"""The cluster as it was when first asked. Every question is put once, however many VMs and threads have it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from .._core.errors import Failure
from .._core.options import Params
from .._pve.api import Api
from .._pve.client import CONNECTIONS
from .._pve.cluster import Cluster, Listed
from .._pve.refusals import Refused
from .._pve.session import Session
from .._pve.snippets.store import Place, SnippetStore
from .._ssh.gateway import RemoteFile

Answer = TypeVar("Answer")


class Memory:
    """Keeps answers and failures alike. A thread that has a question which is under way waits for its answer."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def recall(self, key: Hashable, ask: Callable[[], Answer]) -> Answer:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._known:
                try:
                    self._known[key] = ask()
                except Failure as failure:
                    if isinstance(failure, Refused) and failure.no_such_vm:
                        raise  # A VM has just moved, and the caller asks again.
                    self._known[key] = failure
        known: Answer = self._known[key]
        if isinstance(known, Failure):
            raise known.with_traceback(None)
        return known


@contextmanager
def remembering(session: Session, settings: Params) -> Iterator[Session]:
    """A session that is only for reading."""
    real = session.cluster.api
    # The threads queue for the guest agents through files, also where there is no run to share them with.
    with TemporaryDirectory() as own:
        sharing = replace(real.sharing, directory=real.sharing.directory or Path(own))
        cluster = _Cluster(_Api(real.login, session.gateway, sharing, warn=real.warn, doubts=real.doubts))
        store = _Store(cluster, session.gateway, settings["node_addresses"])
        yield replace(session, cluster=cluster, snippets=store)


class _Api(Api):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._memory = Memory()
        self._connections = threading.Semaphore(CONNECTIONS)

    def request(self, method: str, where: str, /, **params: Any) -> Any:
        with self._connections:
            return super().request(method, where, **params)

    def open_spare_connections(self) -> None:
        """Each VM has a thread already."""

    def get(self, where: str, /, **params: Any) -> Any:
        get = super().get
        return self._memory.recall((where, *sorted(params.items())), lambda: get(where, **params))


class _Cluster(Cluster):
    """Parsing a listing for each VM would make the time grow with the square of the fleet."""

    def __init__(self, api: Api) -> None:
        super().__init__(api)
        self._memory = Memory()

    def guests(self) -> list[Listed]:
        return self._memory.recall("guests", super().guests)

    def hints(self) -> list[Listed]:
        return self.guests()

    def vms_on(self, node: str) -> list[Listed]:
        vms_on = super().vms_on
        return self._memory.recall(("vms", node), lambda: vms_on(node))

    def read_each(
        self, read: Callable[[Api, str], Any], guests: Sequence[Listed], *, certain: bool, live: bool
    ) -> dict[int, Any]:
        read_each, key = super().read_each, (read, certain, *(guest.vmid for guest in guests))
        return self._memory.recall(key, lambda: read_each(read, guests, certain=certain, live=True))


class _Store(SnippetStore):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._memory = Memory()
        self._wanted: dict[Place, set[str]] = {}
        self._files_read: dict[Place, dict[str, RemoteFile | None]] = {}
        self._reading: dict[Place, threading.Lock] = {}

    def check_writable(self, place: Place) -> None:
        check = super().check_writable
        self._memory.recall(place, lambda: check(place))

    def read(self, place: Place, names: Collection[str]) -> dict[str, RemoteFile | None]:
        """What the threads ask for while one read is under way goes into the next, which takes no longer for it."""
        read, known, wanted = (
            super().read,
            self._files_read.setdefault(place, {}),
            self._wanted.setdefault(place, set()),
        )
        wanted.update(names)
        self._memory.recall(place.node, lambda: read(place, ()))  # so that a node which is out of reach is dialled once
        with self._reading.setdefault(place, threading.Lock()):
            if any(name not in known for name in names):
                # One file that may not be read is its own VM's problem, and no other's.
                batch = wanted.copy()
                wanted -= batch
                with suppress(Failure):
                    known.update(read(place, batch))
        return {name: known[name] for name in names} if known.keys() >= set(names) else read(place, names)
