"""Finds all seed files of a VM that goes, on every node, and those that a cut-off removal left.

Files go after their VM, which cannot start without them. Nothing would then lead a later run to them, so a note lies
beside them while the VM is destroyed. docs/stored-data.md defines its name.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ..._core.errors import Failure
from ..._core.options import Params
from ..._pve.cluster import Cluster
from ..._pve.guest.lookup import Lookup
from ..._pve.guest.model import Vm
from ..._pve.guest.seed_names import is_seed, is_seed_of, note_volid, noted_vm
from .files import SeedFiles
from .model import asks_for_seed, own_files
from .steps import RemoveSeedFile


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
        for folder in (each for name in self._with_their_kind(names) for each in self._on_every_node(name, vm.node)):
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
        noted = {volid: noted_vm(volid, self._tag) for volid, _folder in files}
        dead = {note: vm[1] for note, vm in noted.items() if vm and self._is_dead(*vm)}
        if dead:
            self._note_offline_nodes(names)
        starts = tuple(dead.values())
        seeds = [each for each in files if is_seed(each[0]) and each[0].partition("/")[2].startswith(starts)]
        notes = [each for each in files if each[0] in dead and not self._owes_a_search]
        return [RemoveSeedFile(volid, folder.node) for volid, folder in (*seeds, *notes)]

    @contextmanager
    def announced(self, vm: Vm) -> Iterator[None]:
        """Around the VM's destruction. The notes stay if it may have happened."""
        for folder in sorted(self._to_note, key=repr):
            note = RemoveSeedFile(note_volid(folder.name, vm.seed_prefix, self._tag), folder.node)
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
    def _tag(self) -> str:
        """Another cluster on the same storage may have a VM of this name and id."""
        asked_for = str(self._params["name"] or self._params["vmid"]).lower()
        return hashlib.sha256(f"{self._api.login.host} {asked_for}".encode()).hexdigest()[:16]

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

    def _with_their_kind(self, names: set[str]) -> list[str]:
        """Files that were kept for a snapshot can be on a storage that the VM no longer names."""
        kinds = {name.partition(":")[2] for name in names}
        others = (f"{each.name}:{kind}" for kind in kinds for each in self._cluster.storages_for(kind, None))
        return sorted({*names, *others})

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
            return self._files.listing(folder.name, folder.node)
        return []

    @contextmanager
    def _only_warning(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            self._api.warn(f"{consequence} {failure}")
