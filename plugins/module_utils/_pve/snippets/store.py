"""Snippet files on the nodes. The API can neither read nor write them, so this uses SSH."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from ..._core.errors import Failure
from ..._ssh.gateway import Gateway, Remote, RemoteFile
from ..api import path
from ..cluster import Cluster, Storage
from .nodes import NodeDialer
from .sudo import SudoFiles

T = TypeVar("T")

PRIVATE = 0o600
_LARGEST = 1024**2
_BLOCK = 4096


@dataclass(frozen=True)
class Place:
    """A storage's snippet directory as one node sees it."""

    storage: Storage
    node: str

    def volid(self, name: str) -> str:
        return f"{self.storage.name}:snippets/{name}"

    def path(self, name: str) -> str:
        return f"{self.storage.snippet_directory}/{name}"


def refuse_oversized(what: str, content: bytes) -> None:
    if len(content) > _LARGEST:
        raise Failure(
            "snippet_too_large",
            f"{what} has {len(content)} bytes, and Proxmox VE reads at most 1 MiB of a snippet.",
            fix="Let the guest download the large parts.",
        )


class SnippetStore:
    def __init__(self, cluster: Cluster, gateway: Gateway, node_addresses: Mapping[str, str] | None) -> None:
        self._cluster = cluster
        self._gateway = gateway
        self._dialer = NodeDialer(cluster.api, gateway, node_addresses or {})

    def storage(self, name: str | None, node: str | None) -> Storage:
        """The named storage, or else `local`, or else the first that allows snippets."""
        return self._cluster.require_storage(name or self._cluster.usual_storage("snippets", node), "snippets", node)

    def read(self, place: Place, names: Collection[str]) -> dict[str, RemoteFile | None]:
        found = self._on(place, lambda files: files.read_files([place.path(name) for name in names]))
        return {name: found[place.path(name)] for name in names}

    def check_writable(self, place: Place) -> None:
        self._cluster.api.sharing.answer(f"writable {place.node} {place.path('')}", lambda: self._probe(place))

    def check_room(self, place: Place, sizes: Iterable[int]) -> None:
        """For files of these sizes. One that is replaced needs it too, since the old one stays until the new is whole.

        A removal must not ask for this: it is what mends a full directory.
        """
        size = sum(-(-size // _BLOCK) * _BLOCK for size in sizes)

        def probe() -> bool:
            self._on(place, lambda files: files.check_room(str(place.storage.snippet_directory), size))
            return True

        self._cluster.api.sharing.answer(f"room {size} {place.node} {place.path('')}", probe)

    def _probe(self, place: Place) -> bool:
        # Without this, a network storage that is not mounted would have us write to the node's own disk.
        for entry in self._cluster.api.get(path("nodes", place.node, "storage"), storage=place.storage.name):
            if entry["storage"] == place.storage.name and not int(entry.get("active", 1)):
                raise Failure(
                    "storage_inactive",
                    f"The storage {place.storage.name} is not active on {place.node}.",
                    fix=f"Find out why with pvesm status on {place.node}.",
                )
        self._on(place, lambda files: files.check_writable(str(place.storage.snippet_directory)))
        return True

    def write(self, place: Place, files: Mapping[str, bytes], mode: int = PRIVATE) -> None:
        contents = {place.path(name): data for name, data in files.items()}
        self._on(place, lambda target: target.write_files(contents, mode))

    def remove(self, place: Place, names: Iterable[str]) -> None:
        # Not through the API, which also removes the directory with its last file, and with it the SSH user's rights.
        paths = [place.path(name) for name in names]
        self._on(place, lambda files: files.remove_files(paths))

    def names(self, place: Place) -> list[str]:
        """The snippets that Proxmox would list. Its own listing is silently empty without Datastore.Allocate."""
        names = self._on(place, lambda files: files.list_files(str(place.storage.snippet_directory)))
        return sorted(name for name in names if not name.startswith("."))

    def users(self, place: Place, names: Collection[str]) -> dict[int, list[str]]:
        """The VMs that could not start without one of these snippets, and which ones each needs."""
        users = self._cluster.users_of(
            [place.volid(name) for name in names], None if place.storage.shared else place.node
        )
        return {vmid: [volid.rpartition("/")[2] for volid in volids] for vmid, volids in users.items()}

    def _on(self, place: Place, work: Callable[[Remote | SudoFiles], T]) -> T:
        """`work` may start over: each try has temporary files of its own."""
        remote, directory = self._dialer.reach(place.node), str(place.storage.snippet_directory)
        files = SudoFiles(remote, directory) if self._gateway.uses_sudo else remote
        try:
            return remote.starting_over(lambda: work(files))
        except Failure as failure:
            if failure.code != "remote_file_denied" or self._gateway.uses_sudo:
                raise
            raise Failure(
                "remote_file_denied",
                failure.cause,
                fix=f"Log in as root, make that user the owner of {directory} and its files, or set proxmox_ssh_sudo "
                "with the rules in docs/how-to/snippets.md.",
            ) from None
