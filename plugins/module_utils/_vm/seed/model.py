"""A seed is the cloud-init data that we deliver in place of Proxmox's own, as snippets or as an ISO."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..._core.errors import invalid_option
from ..._core.options import Params
from ..._pve.cluster import Storage
from ..._pve.guest.cloud_record import CloudRecord
from ..._pve.guest.model import Vm
from ..._pve.guest.seed_names import PARTS, SeedIso, is_seed, is_seed_of, iso_volid, parse_iso
from ..arrival.hook import with_hook
from .kinds import needed_files, reads_cloud_init
from .network import network_config
from .text import as_mapping, as_yaml, in_sorted_order, same_but_for_order
from .user_data import LAYOUT, user_data, vendor_data

_FILES = {"user": "user-data", "vendor": "vendor-data", "network": "network-config", "meta": "meta-data"}


@dataclass(frozen=True)
class FoundSeed:
    """What was read about a VM's seed."""

    delivery: str  # snippet or iso: how it is to be delivered
    storage: str
    shared: bool
    snippets: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # the VM's own, by part
    in_place: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # on the node it is to be on, by volume id
    isos: tuple[str, ...] = ()  # the VM's seed ISOs on the storage, attached or not
    instance_id: str | None = None  # the one that the guest last saw, where that is known
    strays: Mapping[str, str] = field(default_factory=dict)  # the node of each snippet that a migration left behind


def given_parts(params: Params) -> dict[str, object]:
    """An empty text removes a part."""
    wanted = params["cloud_init"] or {}
    return {part: wanted[f"{part}_data"] for part in PARTS if wanted.get(f"{part}_data") is not None}


def asks_for_seed(params: Params) -> bool:
    wanted = params["cloud_init"] or {}
    return bool(given_parts(params)) or any(wanted.get(name) is not None for name in ("delivery", "reprovision"))


def own_snippets(vm: Vm) -> dict[str, str]:
    return {part: volid for part, volid in vm.fields("cicustom").items() if is_seed_of(volid, vm.vmid)}


def own_iso(vm: Vm) -> str | None:
    return next((drive.volume for drive in vm.drives.values() if is_seed_of(drive.volume, vm.vmid)), None)


def stored_parts(vm: Vm) -> set[str]:
    iso = parse_iso(own_iso(vm) or "")
    return set(iso.parts if iso else own_snippets(vm))


def own_files(vm: Vm) -> set[str]:
    return {*own_snippets(vm).values(), *filter(None, [own_iso(vm)])}


def local_snippets(vm: Vm, storages: Mapping[str, Storage]) -> list[str]:
    """The snippets on local storage that the VM cannot start without, and that are not ours."""
    volids = {*vm.fields("cicustom").values(), vm.config.get("hookscript", "")}
    local = {name for name, storage in storages.items() if not storage.shared}
    return sorted(volid for volid in volids if volid.partition(":")[0] in local and not is_seed(volid))


@dataclass(frozen=True)
class Seed:
    """The recipe. It is rendered again when it is delivered, since a new VM's UUID and MACs are not known before."""

    given: Mapping[str, object] = field(repr=False)  # by part
    known_id: str | None
    reprovision: str | None
    layout: int = LAYOUT
    record: CloudRecord = field(default_factory=CloudRecord)

    def instance_id(self, vm: Vm) -> str:
        """cloud-init provisions a guest once for each id. Proxmox's own changes with every edit; this one stays."""
        base, _dot, suffix = (self.known_id or _digest(f"{vm.vmid}/{vm.uuid}", 16)).partition(".")
        if self.reprovision is not None:
            suffix = _digest(self.reprovision, 8)
        return f"{base}.{suffix}" if suffix else base

    def render(self, part: str, vm: Vm) -> bytes:
        given, sort = self.given.get(part, {}), self.layout > 1
        if part == "meta":
            return as_yaml({**self._meta_data(given), "instance-id": self.instance_id(vm)}, sort=sort).encode()
        if part == "network":
            network = as_mapping("network_data", given) or network_config(vm)
            return as_yaml(network, sort=sort).encode() if network else b""
        if part == "vendor":
            return vendor_data(given, vm, layout=self.layout).encode()
        beside_vendor = "vendor" in self.given or "vendor" in vm.fields("cicustom")
        data = user_data(given, vm, layout=self.layout, beside_vendor=beside_vendor).encode()
        return with_hook(data, self.record, vm) if self.record.edit and reads_cloud_init(given) else data

    def is_held_by(self, snippet: bytes | None, part: str, vm: Vm) -> bool:
        """Whether a stored snippet says the same. One in an earlier layout stays until the guest provisions anew."""
        if snippet == self.render(part, vm):
            return True
        if snippet is None or self.known_id not in (None, self.instance_id(vm)):
            return False
        if snippet == replace(self, layout=2).render(part, vm):
            return True
        first = replace(self, layout=1).render(part, vm)
        is_mapping = part == "meta" or isinstance(self.given.get(part), Mapping)
        return snippet == first or (is_mapping and same_but_for_order(snippet, first))

    def as_attached(self, volid: str | None, vm: Vm) -> Seed:
        """The recipe in the layout and order that give this ISO, if any does.

        An ISO cannot be read back, so the only way to recognise one is to arrive at the digest in its name.
        """
        held = parse_iso(volid or "")
        if volid is None or held != SeedIso(self.instance_id(vm), frozenset(self.given)):
            return self
        storage = volid.partition(":")[0]
        earlier = (replace(self, layout=2), replace(self, layout=1))
        seeds = (self, *earlier, replace(self, given=in_sorted_order(self.given), layout=1))
        return next((seed for seed in seeds if seed.iso_volid(vm, storage) == volid), self)

    def iso_files(self, vm: Vm) -> dict[str, bytes]:
        parts = (part for part in PARTS if part != "vendor" or part in self.given)
        files = {_FILES[part]: content for part in parts if (content := self.render(part, vm))}
        return {**needed_files(self.given), **files}

    def iso_volid(self, vm: Vm, storage: str) -> str:
        """Named after its content, which is how a rerun knows that nothing has changed."""
        digest = _digest(repr(sorted(self.iso_files(vm).items())), 12)
        return iso_volid(storage, vm.seed_prefix, SeedIso(self.instance_id(vm), frozenset(self.given)), digest)

    def _meta_data(self, given: object) -> dict[str, Any]:
        meta = as_mapping("meta_data", given)
        if "instance-id" in meta:
            raise invalid_option(
                "cloud_init.meta_data cannot hold instance-id.",
                fix="To provision again, change cloud_init.reprovision.",
            )
        return meta


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]
