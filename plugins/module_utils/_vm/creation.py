"""How a VM comes to exist, and what it will look like when it does."""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Mapping

from .._core.options import Params
from .._pve.cluster import Storage
from .._pve.guest.mark import notes_of
from .._pve.guest.model import Vm
from .._pve.guest.seed_names import NEW
from .._pve.guest.values import DRIVE, NIC, value_of
from .birth import first_description
from .configure import gather_edits, shown, wanted_notes
from .dotted import without_fields_of
from .edits import outstanding
from .formats import format_of_copies, holds_files
from .steps import Clone, Create

_NOT_INHERITED = re.compile(r"template|lock|digest|parent|unused\d+")
_CANNOT_LINK = ("lvm", "iscsi", "iscsidirect")  # for a template that cannot be asked, since it has yet to be built
# Sent after the VM exists: on create Proxmox stores a password unhashed and checks tags before the pool's rights
# apply, and the other two depend on the id.
_AFTER_CREATE = ("cipassword", "tags", "cicustom", "description")


def plan_clone(
    params: Params, source: Vm, node: str, storages: Mapping[str, Storage], linkable: bool | None = None
) -> tuple[Clone, Vm]:
    """Proxmox clones to another node only on shared storage. Otherwise the clone is made beside its source."""
    full = _is_full(params, source, node, storages, linkable)
    storage = params["storage"] if full else None
    travels = is_portable(source, storages) and (storage is None or (storage in storages and storages[storage].shared))
    notes = wanted_notes(params)
    step = Clone(
        name=params["name"],
        vmid=params["vmid"],
        node=node if travels else source.node,
        pool=params["pool"],
        notes=notes_of(source) if notes is None else notes,
        owner=params["owner"],
        source=source,
        full=full,
        storage=storage,
        format=format_of_copies(params, source, storage, storages) if full else None,
    )
    config = {key: _cloned(key, step, storages) for key in source.config if not _NOT_INHERITED.fullmatch(key)}
    return step, _newborn(step, config, source.password)


def plan_create(params: Params, node: str) -> tuple[Create, Vm]:
    """One request carries all the hardware, so that Proxmox works out the boot order."""
    blank = Vm(params["vmid"], node, {})
    # Proxmox makes no UUID for a VM that is given any of smbios1.
    values = outstanding(gather_edits(without_fields_of(params, lambda key: key == "smbios1"), blank), blank)
    config = {key: value for key, value in values.items() if value is not None and key not in _AFTER_CREATE}
    step = Create(
        name=params["name"],
        vmid=params["vmid"],
        node=node,
        pool=params["pool"],
        notes=wanted_notes(params) or "",
        owner=params["owner"],
        config=config,
        shown=shown(config, blank),
    )
    return step, _newborn(step, config, None)


def with_defaults(params: Params) -> Params:
    """The API's defaults date from 2008. These are for a VM made from nothing, and yield to anything given."""
    config = params["config"] or {}
    taken = {*config, *(name.partition(".")[0] for name in params["unset"] or ())}
    taken |= {name.partition(".")[0] for name in ("agent.enabled", "cpu.cputype") if name in config}
    ostype = str(params["ostype"] or config.get("ostype") or "l26")
    # Windows 11 and Server 2025 refuse to install without UEFI and a TPM.
    modern_windows = ostype == "win11"
    defaults: dict[str, tuple[str, object]] = {
        "ostype": ("ostype", ostype),
        "memory": ("memory", 4096 if ostype.startswith("w") else 2048),
        "scsi_controller": ("scsihw", "virtio-scsi-single"),
        "agent": ("agent", True),
        **({"machine": ("machine", "q35"), "firmware": ("bios", "ovmf")} if modern_windows else {}),
        **({"tpm": ("tpmstate0", {"storage": None, "version": "v2.0"})} if modern_windows else {}),
    }
    filled = {
        **params,
        **{name: value for name, (key, value) in defaults.items() if params[name] is None and key not in taken},
    }
    if (filled["firmware"] or config.get("bios")) == "ovmf" and params["efi_disk"] is None and "efidisk0" not in taken:
        filled["efi_disk"] = {"storage": None, "pre_enrolled_keys": True}
    cpu = params["cpu"] or {}
    if cpu.get("type") is None and "cpu" not in taken:
        filled["cpu"] = {**cpu, "type": "x86-64-v2-AES"}
    return filled


def is_portable(vm: Vm, storages: Mapping[str, Storage]) -> bool:
    """Whether every volume is on shared storage."""
    drives = (drive for drive in vm.drives.values() if drive.volume != "none")
    return all(drive.storage in storages and storages[drive.storage].shared for drive in drives)


def rank_nodes(name: str, free_memory: Mapping[str, int], needed: int) -> list[str]:
    """Best first, by rendezvous hashing: a node's chance to lead is its share of the free memory.

    Forks all see the same figures, so picking the emptiest node would send a whole batch to it.
    """

    def score(node: str) -> tuple[bool, float]:
        draw = (int.from_bytes(hashlib.sha256(f"{name}/{node}".encode()).digest()[:6]) + 1) / (2**48 + 1)
        return free_memory[node] >= needed, -max(free_memory[node], 1) / math.log(draw)

    return sorted(free_memory, key=score, reverse=True)


def _is_full(params: Params, source: Vm, node: str, storages: Mapping[str, Storage], linkable: bool | None) -> bool:
    if params["full_clone"] is not None:
        return bool(params["full_clone"])
    homes = [
        storages[drive.storage] for drive in source.drives.values() if drive.holds_data and drive.storage in storages
    ]
    # A linked clone on local storage cannot leave the node that has its base.
    must_leave = node != source.node and not all(home.shared for home in homes)
    if linkable is None:
        linkable = source.template and all(home.type not in _CANNOT_LINK for home in homes)
    return bool(params["storage"]) or must_leave or not linkable


def _cloned(key: str, step: Clone, storages: Mapping[str, Storage]) -> str:
    source, storage = step.source, step.storage
    fields = source.fields(key)
    if NIC.fullmatch(key):
        return value_of(key, {name: text for name, text in fields.items() if name != "macaddr"})
    if DRIVE.fullmatch(key) and source.drives[key].holds_data:
        home = storage or source.drives[key].storage
        # Among files, a linked clone is qcow2 and a copy keeps its format unless it is given one.
        kind = (step.format or source.drives[key].format) if step.full else "qcow2"
        is_file = holds_files(home, storages)
        return value_of(key, {**fields, "file": f"{home}:new.{kind}" if is_file and kind != "raw" else f"{home}:new"})
    if DRIVE.fullmatch(key) and source.drives[key].cloud_init:
        return value_of(key, {**fields, "file": f"{storage or source.drives[key].storage}:new-cloudinit"})
    return source.config[key]


def _newborn(step: Clone | Create, config: Mapping[str, str], password: str | None) -> Vm:
    vm = Vm(step.vmid, step.node, config, pool=step.pool, password=password)
    # Proxmox gives every clone a new UUID, and a new VM one unless it is told what smbios1 is.
    told = isinstance(step, Create) and "smbios1" in config
    smbios = config["smbios1"] if told else value_of("smbios1", {**vm.fields("smbios1"), "uuid": NEW})
    description = first_description(step, step.vmid) or None
    return vm.with_config({"name": step.name, "smbios1": smbios, "description": description})
