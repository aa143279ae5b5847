"""Finds all seed files of a VM that goes, on every node, and those that a cut-off removal left.

Files go after their VM, which cannot start without them. Nothing would then lead a later run to them, so a note lies
beside them while the VM is destroyed. docs/stored-data.md defines its name.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..._cluster import Cluster
from ..._errors import Failure
from ..._guest.lookup import Lookup
from ..._guest.model import Vm
from ..._guest.seed_names import is_seed, is_seed_of, note_volid, noted_vm
from ..._options import Params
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

    def of(self, vm: Vm, in_snapshots: Iterable[str]) -> list[RemoveSeedFile]:
        """With those that a cut-off run never attached, and those on nodes that the VM has left."""
        named = own_files(vm) | {word for word in in_snapshots if is_seed_of(word, vm.vmid)}
        names = {volid.partition("/")[0] for volid in named} | self._declared_folder(vm, vm.node)
        found = []
        for folder in (folder for name in sorted(names) for folder in self._on_every_node(name, vm.node)):
            listing = self._listing(folder, needed=folder.node == vm.node)
            start = f"{folder.name}/{vm.seed_prefix}"
            own = [volid for volid in listing if volid in named or (volid.startswith(start) and is_seed(volid))]
            found += [RemoveSeedFile(volid, folder.node) for volid in own]
            self._to_note |= {folder} if own else set()
        return found

    def without_vm(self) -> list[RemoveSeedFile]:
        """What an earlier removal of this VM did not get to."""
        node = self._params["node"] if self._cluster.is_online(self._params["node"]) else None
        folders = [each for name in self._declared_folder(None, node) for each in self._on_every_node(name, node)]
        found = []
        for folder in folders:
            listing = self._listing(folder, needed=False, shared=True)
            for note in listing:
                if (noted := noted_vm(note, self._tag)) and self._is_dead(*noted):
                    seeds = (volid for volid in listing if volid.startswith(f"{folder.name}/{noted[1]}"))
                    found += [RemoveSeedFile(volid, folder.node) for volid in (*filter(is_seed, seeds), note)]
        return found

    @contextmanager
    def announced(self, vm: Vm) -> Iterator[None]:
        """Around the VM's destruction. The notes stay if it may have happened."""
        for folder in sorted(self._to_note, key=repr):
            note = RemoveSeedFile(note_volid(folder.name, vm.seed_prefix, self._tag), folder.node)
            # A full storage must not stop a removal.
            with self._only_warning(f"No note of the removal could be left in {folder.name} on {folder.node}."):
                self._files.create_empty(note.volid, note.node)
                self._notes.append(note)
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

    def _on_every_node(self, name: str, first: str | None) -> list[_Folder]:
        storage = self._cluster.storages.get(name.partition(":")[0])
        others = (node for node in self._cluster.nodes if self._cluster.is_online(node) and node != first)
        nodes = [*([first] if first else []), *(node for node in others if storage and storage.serves(node))]
        return [_Folder(name, node) for node in (nodes[:1] if storage and storage.shared else nodes)]

    def _listing(self, folder: _Folder, *, needed: bool, shared: bool = False) -> list[str]:
        def ask() -> list[str]:
            return self._files.listing(folder.name, folder.node)

        if needed:
            return ask()
        with self._only_warning(f"{folder.name} on {folder.node} was not searched for cloud-init data."):
            return list(self._api.sharing.answer(f"files in {folder}", ask)) if shared else ask()
        return []

    @contextmanager
    def _only_warning(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            self._api.warn(f"{consequence} {failure}")
