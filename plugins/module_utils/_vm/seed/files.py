"""Reads, writes and removes the files of a seed: snippets over SSH, ISOs through the API."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from contextlib import suppress

from ..._core.errors import Failure
from ..._core.options import Params
from ..._core.waiting import attempts
from ..._pve.api import path
from ..._pve.cluster import Cluster, Listed, Storage
from ..._pve.guest.lookup import vm_path
from ..._pve.guest.model import Vm
from ..._pve.guest.seed_names import PARTS, is_seed_of, parse_iso, snippet_volid
from ..._pve.snippets.store import Place, SnippetStore, refuse_oversized
from ..._pve.tasks import write_and_wait
from ..availability.found import is_managed
from ..steps import VmStep
from .iso import build_iso
from .model import FoundSeed, asks_for_seed, local_snippets, own_iso, own_snippets
from .steps import CopySnippet, RemoveSeedFile, UploadSeed, WriteSnippets

# Ours, or the SHA-1 that Proxmox gave a guest before we took it over.
_INSTANCE_ID = re.compile(r"^instance-id: '?([0-9a-f.]+)'?$", re.MULTILINE)
_LOST_WRITE_SECONDS = 10
# An upload for another node holds one of the three workers of the node that took it.
_UPLOADS_AT_ONCE = 2


class SeedFiles:
    def __init__(self, cluster: Cluster, store: SnippetStore, params: Params) -> None:
        self._cluster = cluster
        self._api = cluster.api
        self._store = store
        self._params = params
        self._wanted = params["cloud_init"] or {}

    def find(self, vm: Vm | None, node: str, *, joins_ha: bool = False) -> FoundSeed | None:
        """None when the task has nothing to do with a seed, in which case no node is dialled."""
        iso = own_iso(vm) if vm else None
        snippets = own_snippets(vm) if vm else {}
        if not (asks_for_seed(self._params) or iso or (vm and snippets and (vm.node != node or joins_ha))):
            return None
        delivery, storage = self.destination(vm, node, joins_ha=joins_ha)
        if vm is None:
            return FoundSeed(delivery, storage.name, storage.shared)
        here = self._read(snippets, vm.node)
        elsewhere, strays = self._on_other_nodes({part: snippets[part] for part in snippets.keys() - here}, vm.node)
        now = {**elsewhere, **here}
        wanted = self._snippet_volids(vm, storage) if delivery == "snippet" else {}
        stays = (vm.node == node or storage.shared) and snippets.items() <= wanted.items()
        isos = self._isos_beside(iso, vm, storage.name, node) if delivery == "iso" else ()
        known = self._instance_id(vm, now, [*filter(None, [iso]), *isos])
        there = here if stays else self._read(wanted, node)
        in_place = {wanted[part]: content for part, content in there.items() if part in wanted}
        return FoundSeed(delivery, storage.name, storage.shared, now, in_place, isos, known, strays)

    def in_snapshots(self, vm: Vm) -> set[str]:
        """The VM's own files that a rollback would need."""
        words = self._cluster.named_by(Listed(int(vm.vmid or 0), vm.node, vm.name, None), snapshots_only=True)
        return {word for word in words if is_seed_of(word, vm.vmid)}

    def left_behind(self, vm: Vm, node: str) -> list[CopySnippet]:
        """The snippets of others that the VM needs and `node` lacks. A listing that shows them saves the login."""
        copies = []
        for volid in local_snippets(vm, self._cluster.storages) if vm.node != node else ():
            listing = self._api.get(
                path("nodes", node, "storage", volid.partition(":")[0], "content"), content="snippets"
            )
            if volid not in (entry["volid"] for entry in listing) and not self._read({volid: volid}, node):
                copies.append(CopySnippet(volid, vm.node, node))
        return copies

    def is_shared(self, volid: str) -> bool:
        storage = self._cluster.storages.get(volid.partition(":")[0])
        return storage is not None and storage.shared

    def local_snippets_on(self, node: str, volids: Collection[str]) -> set[str]:
        local = {volid: volid for volid in volids if ":snippets/" in volid and not self.is_shared(volid)}
        return set(self._read(local, node))

    def listing(self, folder: str, node: str) -> list[str]:
        """The volume ids in a folder such as local:snippets."""
        storage, _colon, content = folder.partition(":")
        if content == "iso":
            return sorted(self._all_isos(storage, node))
        return [f"{folder}/{name}" for name in self._store.names(self._place(folder, node))]

    def copy(self, step: CopySnippet) -> None:
        name = _name(step.volid)
        if file := self._store.read(self._place(step.volid, step.source), [name])[name]:
            self._store.write(self._place(step.volid, step.node), {name: file.content}, file.mode & 0o777)

    def users(self, volids: Collection[str], node: str) -> dict[int, list[str]]:
        where = None if any(map(self.is_shared, volids)) else node
        # An offline node must not stop the others' VMs from being edited or removed.
        return self._cluster.users_of(volids, where, certain=False)

    def check(self, step: VmStep) -> None:
        match step:
            case WriteSnippets():
                files, place = step.files(step.final), self._place(f"{step.storage}:", step.final.node)
                for volid, content in files.items():
                    refuse_oversized(volid, content)
                self._store.check_writable(place)
                self._store.check_room(place, map(len, files.values()))
            case UploadSeed():
                build_iso("", {})
                self._require(step.storage, "Datastore.AllocateTemplate", "upload a seed ISO to")
            case CopySnippet():
                self._store.check_writable(self._place(step.volid, step.node))
            case RemoveSeedFile() if step.is_snippet:
                self._store.check_writable(self._place(step.volid, step.node))
            case RemoveSeedFile():
                self._require(step.volid.partition(":")[0], "Datastore.Allocate", "remove a seed ISO from")

    def write(self, step: WriteSnippets, vm: Vm) -> list[RemoveSeedFile]:
        """Returns what would undo it, as `upload` does."""
        files = step.files(vm)
        named = {_name(volid): content for volid, content in files.items()}
        self._store.write(self._place(f"{step.storage}:", step.final.node), named)
        return [RemoveSeedFile(volid, step.final.node) for volid in files]

    def upload(self, step: UploadSeed, vm: Vm) -> list[RemoveSeedFile]:
        volid = step.seed.iso_volid(vm, step.storage)
        self._upload(volid, step.node, step.seed.iso_files(vm))
        return [RemoveSeedFile(volid, step.node)]

    def create_empty(self, volid: str, node: str) -> None:
        if ":snippets/" in volid:
            self._store.write(self._place(volid, node), {_name(volid): b""})
        else:
            self._upload(volid, node, {})

    def _upload(self, volid: str, node: str, files: Mapping[str, bytes]) -> None:
        """The name follows from the content, so a second upload after a lost answer can only write the same file."""
        storage = volid.partition(":")[0]
        where = path("nodes", node, "storage", storage, "upload")

        def send() -> None:
            image = build_iso(_name(volid), files)
            with self._api.sharing.turn("seed uploads", _UPLOADS_AT_ONCE):
                write_and_wait(self._api, self._params["timeout"], "POST", where, content="iso", filename=image)

        try:
            send()
        except Failure as failure:
            if failure.code != "api_answer_lost":
                raise
            if not any(volid in self._all_isos(storage, node) for _attempt in attempts(_LOST_WRITE_SECONDS)):
                send()

    def remove(self, step: RemoveSeedFile) -> None:
        if step.is_snippet:
            self._store.remove(self._place(step.volid, step.node), [_name(step.volid)])
        else:
            self._delete(step.volid, step.node)

    def _delete(self, volid: str, node: str) -> None:
        storage = volid.partition(":")[0]
        where = path("nodes", node, "storage", storage, "content", volid)
        try:
            write_and_wait(self._api, self._params["timeout"], "DELETE", where)
        except Failure as failure:
            if failure.code != "api_answer_lost":
                raise
            if all(volid in self._all_isos(storage, node) for _attempt in attempts(_LOST_WRITE_SECONDS)):
                write_and_wait(self._api, self._params["timeout"], "DELETE", where)

    def destination(self, vm: Vm | None, node: str | None, *, joins_ha: bool = False) -> tuple[str, Storage]:
        current = {"iso": own_iso(vm), "snippet": next(iter(own_snippets(vm).values()), None)} if vm else {}
        delivery = self._wanted.get("delivery") or ("iso" if current.get("iso") else "snippet")
        name = self._wanted.get("storage") or (current.get(delivery) or "").partition(":")[0] or None
        if not self._wanted.get("storage") and (joins_ha or name is None) and self._is_under_ha(vm):
            name = self._on_every_node("snippets" if delivery == "snippet" else "iso", name)
        if delivery == "snippet":
            return delivery, self._store.storage(name, node)
        # Shared storage first: Proxmox migrates no VM that has a local ISO in its drive.
        ranked = sorted(
            self._cluster.storages_for("iso", node), key=lambda each: (not each.shared, each.name != "local")
        )
        return delivery, self._cluster.require_storage(name or (ranked[0].name if ranked else "local"), "iso", node)

    def _is_under_ha(self, vm: Vm | None) -> bool:
        declared = self._params.get("ha")
        return bool(vm and is_managed(self._cluster, vm)) if declared is None else bool(declared)

    def _on_every_node(self, content: str, current: str | None) -> str | None:
        """A storage on which HA would find the data after a failover. Without one, the plan refuses."""
        nodes = self._params.get("nodes") or self._cluster.nodes
        shared = (each for each in self._cluster.storages_for(content, None) if each.shared)
        names = [each.name for each in shared if all(map(each.serves, nodes))]
        return names[0] if names and current not in names else current

    def _on_other_nodes(self, missing: Mapping[str, str], node: str) -> tuple[dict[str, bytes], dict[str, str]]:
        """Proxmox migrates a VM without its snippets. Their content by part, and their node by volume id."""
        contents: dict[str, bytes] = {}
        nodes: dict[str, str] = {}
        others = self._cluster.nodes if missing else []
        for other in (each for each in others if each != node and self._cluster.is_online(each)):
            wanted = {part: volid for part, volid in missing.items() if part not in contents}
            with suppress(Failure):
                found = self._read({part: volid for part, volid in wanted.items() if not self.is_shared(volid)}, other)
                contents |= found
                nodes |= {missing[part]: other for part in found}
        return contents, nodes

    def _snippet_volids(self, vm: Vm, storage: Storage) -> dict[str, str]:
        return {
            part: snippet_volid(storage.name, vm.seed_prefix, self._params["name"] or vm.name, part) for part in PARTS
        }

    def _read(self, volids: Mapping[str, str], node: str) -> dict[str, bytes]:
        """The content of those that exist, under the same keys."""
        found = {}
        for storage in {volid.partition(":")[0] for volid in volids.values()}:
            names = {key: _name(volid) for key, volid in volids.items() if volid.startswith(f"{storage}:")}
            files = self._store.read(self._place(f"{storage}:", node), list(names.values()))
            found.update({key: file.content for key, name in names.items() if (file := files[name])})
        return found

    def _isos_beside(self, attached: str | None, vm: Vm, storage: str, node: str) -> tuple[str, ...]:
        """The task's shared listing is believed only where it agrees with the VM's config."""
        if attached and self._api.sharing.directory:
            shared = self._api.sharing.answer(f"isos {node} {storage}", lambda: self._all_isos(storage, node))
            if _isos_of(vm, shared) == (attached,):
                return (attached,)
        return self._isos(vm, storage, node)

    def _isos(self, vm: Vm, storage: str, node: str) -> tuple[str, ...]:
        return _isos_of(vm, self._all_isos(storage, node))

    def _all_isos(self, storage: str, node: str) -> list[str]:
        listing = self._api.get(path("nodes", node, "storage", storage, "content"), content="iso")
        return [entry["volid"] for entry in listing]

    def _instance_id(self, vm: Vm, snippets: Mapping[str, bytes], isos: list[str]) -> str | None:
        native = any(drive.cloud_init for drive in vm.drives.values())
        if "meta" in snippets:
            meta = snippets["meta"].decode(errors="replace")
        elif not native:
            return next((iso.instance_id for iso in map(parse_iso, isos) if iso), None)
        elif vm.windows or vm.fields("cicustom").keys() - {"vendor"}:
            return None  # Proxmox's dump ignores cicustom.
        else:
            meta = self._api.get(vm_path(vm, "cloudinit", "dump"), type="meta")
        match = _INSTANCE_ID.search(meta)
        return match[1] if match else None

    def _place(self, volid: str, node: str) -> Place:
        return Place(self._store.storage(volid.partition(":")[0], node), node)

    def _require(self, storage: str, privilege: str, action: str) -> None:
        where, identity = f"/storage/{storage}", self._api.login.identity
        if privilege not in self._api.privileges_at(where):
            raise Failure(
                "permission_denied",
                f"{identity} may not {action} {storage}.",
                fix=f"Grant a role with {privilege} on {where}.",
            )


def _isos_of(vm: Vm, volids: list[str]) -> tuple[str, ...]:
    prefix = vm.seed_prefix
    return tuple(sorted(volid for volid in volids if _name(volid).startswith(prefix) and parse_iso(volid)))


def _name(volid: str) -> str:
    return volid.rpartition("/")[2]
