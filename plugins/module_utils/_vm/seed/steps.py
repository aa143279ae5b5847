"""The steps and edits that deliver a seed. Its content often holds secrets, so a diff shows only that it differs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..._core.secrets import HIDDEN
from ..._pve.guest.model import Vm
from ..._pve.guest.seed_names import NEW, snippet_volid
from ..edits import Merge
from ..steps import Changes, VmStep
from .model import Seed


@dataclass(frozen=True)
class WriteSnippets(VmStep):
    kind = "write_snippets"
    seed: Seed
    storage: str
    final: Vm  # as the plan leaves it
    kept: Mapping[str, bytes] = field(repr=False)  # the parts that only move
    before: Mapping[str, bytes | None] = field(repr=False)  # for each part that is written

    def files(self, real: Vm) -> dict[str, bytes]:
        """By volume id. Only the id and the UUID are taken from `real`, which the later steps have yet to change."""
        vm = replace(self.final, vmid=real.vmid)
        if vm.uuid == NEW:
            vm = vm.with_config({"smbios1": real.config.get("smbios1")})
        return {
            snippet_volid(self.storage, vm.seed_prefix, vm.name, part): self._content(part, vm) for part in self.before
        }

    def _content(self, part: str, vm: Vm) -> bytes:
        return self.kept[part] if part in self.kept else self.seed.render(part, vm)

    @property
    def summary(self) -> str:
        parts = ", ".join(f"{part}-data" for part in self.before)
        return f"write {parts} to {self.storage} on {self.final.node} over SSH"

    @property
    def changes(self) -> Changes:
        pairs = {f"{part}_data": (old, self._content(part, self.final)) for part, old in self.before.items()}
        return {name: (HIDDEN if old else None, f"{HIDDEN} (new)") for name, (old, new) in pairs.items() if old != new}


@dataclass(frozen=True)
class UploadSeed(VmStep):
    kind = "upload_seed"
    seed: Seed
    storage: str
    node: str

    @property
    def summary(self) -> str:
        return f"upload a seed ISO to {self.storage} on {self.node}"


@dataclass(frozen=True)
class CopySnippet(VmStep):
    """For a snippet that is not ours, or that only a snapshot needs."""

    kind = "copy_snippet"
    volid: str
    source: str
    node: str

    @property
    def summary(self) -> str:
        return f"copy {self.volid} from {self.source} to {self.node} over SSH"


@dataclass(frozen=True)
class RemoveSeedFile(VmStep):
    kind = "remove_seed_file"
    volid: str
    node: str

    @property
    def is_snippet(self) -> bool:
        return ":snippets/" in self.volid

    @property
    def summary(self) -> str:
        return f"remove {self.volid} from {self.node}{' over SSH' if self.is_snippet else ''}"


@dataclass(frozen=True)
class UseSnippets:
    """Points cicustom at the VM's snippets."""

    storage: str
    parts: tuple[str, ...]
    key: str = "cicustom"

    def render(self, vm: Vm) -> str | None:
        volids = {part: snippet_volid(self.storage, vm.seed_prefix, vm.name, part) for part in self.parts}
        return Merge(self.key, volids).render(vm)


@dataclass(frozen=True)
class UseIso:
    """Puts the seed ISO in a CD drive. Proxmox frees a cloud-init drive that was in that slot."""

    key: str
    seed: Seed
    storage: str

    def render(self, vm: Vm) -> str | None:
        volid = self.seed.iso_volid(vm, self.storage)
        return vm.config[self.key] if vm.fields(self.key).get("file") == volid else f"{volid},media=cdrom"
