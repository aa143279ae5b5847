"""Finds all seed files of a VM that goes, on every node, and those that a cut-off removal left.

Files go after their VM, which cannot start without them. Nothing would then lead a later run to them, so a note lies
beside them while the VM is destroyed. docs/stored-data.md defines its name.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ..._core.errors import Failure
from ..._core.options import Params
from ..._pve.api import path
from ..._pve.cluster import Cluster
from ..._pve.guest.lookup import Lookup
from ..._pve.guest.model import Vm
from ..._pve.guest.seed_names import RemovalNote, is_seed, is_seed_of, note_volid, parse_note
from .files import SeedFiles
from .model import asks_for_seed, own_files
from .steps import RemoveSeedFile

_KINDS = ("iso", "snippets")


@dataclass(frozen=True)
class _Folder:
    name: str  # such as local:snippets
    node: str


class Leftovers:
    def __init__(self, cluster: Cluster, lookup: Lookup, files: SeedFiles, params: Params) -> None:
        self._cluster = cluster
        self._api = cluster.api
        self._lookup = lookup
        self._files = files
        self._params = params
        self._to_note: set[_Folder] = set()
        self._notes: list[RemoveSeedFile] = []
        self._owes_a_search = False  # of an offline node, so the notes have to stay

    def of(self, vm: Vm, in_snapshots: Iterable[str]) -> list[RemoveSeedFile]:
        """With those that a cut-off run never attached, and those on nodes that the VM has left."""
        named = own_files(vm) | {word for word in in_snapshots if is_seed_of(word, vm.vmid)}
        names = {volid.partition("/")[0] for volid in named} | self._declared_folder(vm, vm.node)
        self._note_offline_nodes(names)
        found = []
        # An orphan has no declaration to say where a cut-off run may have written.
        kinds = _KINDS if self._params.get("is_orphan") else {name.partition(":")[2] for name in names}
        # Files that were kept for a snapshot can be on a storage that the VM no longer names.
        searched = sorted(names | self._folders_for(kinds))
        for folder in (each for name in searched for each in self._on_every_node(name, vm.node)):
            if folder.name in names:
                listing = self._listing(folder, needed=folder.node == vm.node)
            else:
                listing = self._listing_if_allowed(folder)
            start = f"{folder.name}/{vm.seed_prefix}"
            own = [volid for volid in listing if volid in named or (volid.startswith(start) and is_seed(volid))]
            found += [RemoveSeedFile(volid, folder.node) for volid in own]
            self._to_note |= {folder} if own else set()
        return found

    def without_vm(self) -> list[RemoveSeedFile]:
        """What an earlier removal of this VM did not get to."""
        node = self._params["node"] if self._cluster.is_online(self._params["node"]) else None
        names = self._declared_folder(None, node)
        folders = [each for name in names for each in self._on_every_node(name, node)]
        files = [(volid, each) for each in folders for volid in self._listing(each, needed=False, shared=True)]
        owners = self._owner_tags
        return self._noted(
            files, lambda note: note.tag in self._tags and (not owners or note.owner_tag in (None, *owners))
        )

    def of_owner(self) -> list[RemoveSeedFile]:
        """What any earlier removal of one of the owner's VMs did not get to."""
        files: list[tuple[str, _Folder]] = []
        for folder in (each for name in sorted(self._folders_for(_KINDS)) for each in self._on_every_node(name, None)):
            with self._only_warning(f"{folder.name} on {folder.node} was not searched for cloud-init data."):
                files += [(volid, folder) for volid in self._listing_sparing_ssh(folder)]
        return self._noted(files, lambda note: note.owner_tag in self._owner_tags)

    def _noted(self, files: list[tuple[str, _Folder]], counts: Callable[[RemovalNote], bool]) -> list[RemoveSeedFile]:
        """The files of the VMs that are gone, and then the notes that lead to them."""
        noted = {volid: note for volid, _folder in files if (note := parse_note(volid)) and counts(note)}
        dead = {volid: note.prefix for volid, note in noted.items() if self._is_dead(note.vmid, note.prefix)}
        self._note_offline_nodes({volid.partition("/")[0] for volid in dead})
        starts = tuple(dead.values())
        seeds = [each for each in files if is_seed(each[0]) and each[0].partition("/")[2].startswith(starts)]
        notes = [each for each in files if each[0] in dead and not self._owes_a_search]
        return [RemoveSeedFile(volid, folder.node) for volid, folder in (*seeds, *notes)]

    @contextmanager
    def announced(self, vm: Vm) -> Iterator[None]:
        """Around the VM's destruction. The notes stay if it may have happened."""
        tags = self._tags[0], next(iter(self._owner_tags), None)
        for folder in sorted(self._to_note, key=repr):
            note = RemoveSeedFile(note_volid(folder.name, vm.seed_prefix, *tags), folder.node)
            # A full storage must not stop a removal.
            with self._only_warning(f"No note of the removal could be left in {folder.name} on {folder.node}."):
                self._files.create_empty(note.volid, note.node)
                self._notes += [] if self._owes_a_search else [note]
        try:
            yield
        except Failure as failure:
            if failure.code not in ("api_answer_lost", "task_timeout", "vm_vanished", "vm_replaced"):
                self.close()
            raise

    def close(self) -> None:
        self.discard(self._notes)
        self._notes = []

    def discard(self, files: Iterable[RemoveSeedFile]) -> None:
        for file in files:
            with self._only_warning(f"{file.volid} stays on {file.node}."):
                self._files.remove(file)

    @property
    def _tags(self) -> list[str]:
        return self._tags_of(str(self._params["name"] or self._params["vmid"]).lower())

    @property
    def _owner_tags(self) -> list[str]:
        return self._tags_of(f"owner={self._params['owner']}") if self._params["owner"] else []

    def _tags_of(self, text: str) -> list[str]:
        """Another cluster on the same storage may have a VM of this name, id and owner.

        A note gets the tag of the first API host, which an earlier run may have listed in another place.
        """
        return [hashlib.sha256(f"{each.host} {text}".encode()).hexdigest()[:16] for each in self._api.login.hosts]

    def _is_dead(self, vmid: int, prefix: str) -> bool:
        if self._cluster.is_free(vmid):
            return True
        # One that cannot be seen may be the very VM.
        holder = next((guest for guest in self._cluster.guests() if guest.vmid == vmid), None)
        vm = self._lookup.read(holder) if holder and not holder.container else None
        return holder is not None and (vm is None or vm.seed_prefix != prefix)

    def _declared_folder(self, vm: Vm | None, node: str | None) -> set[str]:
        if not asks_for_seed(self._params):
            return set()
        with self._only_warning("The storage for cloud-init data was not searched."):
            delivery, storage = self._files.destination(vm, node)
            return {f"{storage.name}:{'iso' if delivery == 'iso' else 'snippets'}"}
        return set()

    def _folders_for(self, kinds: Iterable[str]) -> set[str]:
        return {f"{each.name}:{kind}" for kind in kinds for each in self._cluster.storages_for(kind, None)}

    def _note_offline_nodes(self, names: set[str]) -> None:
        storages = filter(None, (self._cluster.storages.get(name.partition(":")[0]) for name in names))
        local = [each for each in storages if not each.shared]
        for node in self._cluster.nodes:
            if not self._cluster.is_online(node) and any(each.serves(node) for each in local):
                self._owes_a_search = True
                self._api.warn(
                    f"{node} is offline, and may hold cloud-init data of a removed VM that has been there. "
                    "Run the removal again when it is back."
                )

    def _on_every_node(self, name: str, first: str | None) -> list[_Folder]:
        storage = self._cluster.storages.get(name.partition(":")[0])
        online = (node for node in self._cluster.nodes if self._cluster.is_online(node) and node != first)
        serving = (node for node in (first, *online) if node and storage and storage.serves(node))
        nodes = list(serving) if storage else [*filter(None, [first])]
        return [_Folder(name, node) for node in (nodes[:1] if storage and storage.shared else nodes)]

    def _listing(self, folder: _Folder, *, needed: bool, shared: bool = False) -> list[str]:
        def ask() -> list[str]:
            return self._files.listing(folder.name, folder.node)

        if needed:
            return ask()
        with self._only_warning(f"{folder.name} on {folder.node} was not searched for cloud-init data."):
            return list(self._api.sharing.answer(f"files in {folder}", ask)) if shared else ask()
        return []

    def _listing_if_allowed(self, folder: _Folder) -> list[str]:
        """Where we may not look, we have not written either."""
        with suppress(Failure):
            return self._listing_sparing_ssh(folder)
        return []

    def _listing_sparing_ssh(self, folder: _Folder) -> list[str]:
        """Proxmox lists snippets only for a caller with Datastore.Allocate."""
        storage, _colon, kind = folder.name.partition(":")
        where = f"/storage/{storage}"
        if kind == "snippets" and "Datastore.Allocate" in self._api.privileges_at(where):
            listing = self._api.get(path("nodes", folder.node, "storage", storage, "content"), content=kind)
            return sorted(entry["volid"] for entry in listing)
        return self._files.listing(folder.name, folder.node)

    @contextmanager
    def _only_warning(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            self._api.warn(f"{consequence} {failure}")
