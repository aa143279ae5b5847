"""Which VM a task means, and whether one may be made where there is none."""

from __future__ import annotations

import re

from .._core.errors import Failure, invalid_option
from .._core.options import Params
from .._pve.cluster import Cluster, same_name
from .._pve.guest.building import is_template_or_becoming_one
from .._pve.guest.identity import refuse_other_uuid
from .._pve.guest.lookup import Lookup, ambiguous, refuse_other_name
from .._pve.guest.mark import owner_of
from .._pve.guest.model import Vm
from .._pve.guest.names import near_names
from .._pve.guest.owners import is_anothers, is_settled
from .._pve.guest.sight import NOT_VISIBLE, sees_every_vm, status_of_missing
from .._pve.guest.values import DRIVE, NIC, fields_of, split_list
from .adoption import refuse_mistyped, stays_stopped
from .cloud_init import KEY as CLOUD_INIT_KEY

_BLANK = re.compile(r"none|[^:/]+:([\d.]+|cloudinit)")


def existing(lookup: Lookup, params: Params) -> Vm | None:
    name, vmid, owner = params["name"], params["vmid"], params["owner"]
    waits = params["state"] in ("present", "started") and params["wait_for_address"]
    removing = params["state"] == "absent"

    def is_rival(other: Vm) -> bool:
        """A rerun of the removal would take that one."""
        return removing and not params["uuid"] and (not owner or owner_of(other) == owner)

    adopts = bool(params["adopt"]) and not removing
    # The rerun of a removal would take the last copy of a template, wherever that is.
    node = None if removing else params["node"]
    vm = lookup.find(name, vmid, asks_agent=bool(waits), is_rival=is_rival, owner=owner, adopts=adopts, node=node)
    former = params.get("renamed_from")
    if former and vmid is None and not same_name(former, name):
        vm = _under_either_name(lookup, vm, former, owner)
    refuse_other_uuid(vm, params)
    if vm and (removing or not params["rename"]) and not same_name(vm.name, former):
        refuse_other_name(vm, name)
    if name and vmid and not removing and (vm is None or vm.name != as_stored(params, vm)["name"]):
        names = [name, former] if former and vm is None else [name]
        holders = (holder for each in names for holder in lookup.by_name(each, certain=False, owner=owner))
        for other in (holder for holder in holders if holder.vmid != vmid and not _is_a_copy(holder, params)):
            raise Failure(
                "vm_name_taken",
                f"{other.name} is the name of VM {other.vmid}, not of VM {vmid}.",
                fix=f"Set vmid to {other.vmid}, leave it out, or use another name."
                + " For a copy of the template, give another node." * other.template,
            )
    return vm


def _is_a_copy(holder: Vm, params: Params) -> bool:
    """Of a template, on another node. The copy that another host is just making bears no sign of that yet."""
    is_sibling = params["state"] == "template" and params["owner"] and owner_of(holder) == params["owner"]
    return params["node"] not in (None, holder.node) and bool(is_sibling or is_template_or_becoming_one(holder))


def _under_either_name(lookup: Lookup, vm: Vm | None, former: str, owner: str | None) -> Vm | None:
    """`vm` is what the new name leads to."""
    is_ours = vm is not None and is_settled(vm, owner)
    olds = lookup.by_name(former, certain=not is_ours, owner=owner)
    has_rival = vm is not None and not is_anothers(vm, owner)
    # A VM without a mark may have taken the old name since.
    olds = [old for old in olds if not has_rival or is_settled(old, owner)]
    if len(olds) > 1:
        raise ambiguous(olds, fix="Give vmid, or rename all but one.")
    if olds and vm and has_rival:
        raise Failure(
            "vm_name_taken",
            f"{olds[0]} is to be renamed to {vm.name}, but {vm} exists too.",
            fix=f"If VM {vm.vmid} is this host's, remove provision_renamed_from. Otherwise remove or rename that VM.",
        )
    return olds[0] if olds else vm


def as_stored(params: Params, vm: Vm | None) -> Params:
    """A VM keeps its own spelling. With a new one, Proxmox would have the guest provision itself again."""
    if vm is None:
        return params
    renames = params["rename"] or vm.name == params.get("renamed_from")
    name = {"name": vm.name} if not renames and same_name(vm.name, params["name"]) else {}
    return {**params, **name, **({"state": "stopped"} if stays_stopped(params, vm) else {})}


def check_creatable(cluster: Cluster, params: Params) -> None:
    """For a task whose VM was not found."""
    name, vmid, identity = params["name"], params["vmid"], cluster.api.login.identity
    refuse_mistyped(cluster, params)
    if params["state"] != "present" and not _has_a_source(params):
        raise _not_found(cluster, params)
    if name is None:
        raise invalid_option(f"There is no VM {vmid}, and a new one needs a name.", fix="Give name.")
    if vmid and not sees_every_vm(cluster) and not cluster.is_free(vmid):
        raise Failure(
            "vmid_taken",
            f"The id {vmid} belongs to a guest that is not visible to {identity}, and that may be {name}.",
            fix=f"If it has left the token's pool, put it back, or grant VM.Audit on /vms/{vmid}. Or use another vmid.",
        )


def refuse_unbootable(cluster: Cluster, params: Params) -> None:
    """For the new VM of an inventory's host. A declaration that has lost its clone must not give an empty machine."""
    if params["state"] == "template" or _can_boot(params):
        return
    refuse_mistyped(cluster, params)
    raise Failure(
        "vm_not_found",
        f"There is no VM named {params['name']}, and its options give a new one nothing to boot from.",
        fix=f"{_guess(cluster, params)}Give clone, or a disk with iso, import_from or volume. To boot from the "
        "network, name a NIC in boot_order. A provision_vm replaces that of a wider group: to add to that, call it "
        "provision_vm__NAME.",
    )


def _can_boot(params: Params) -> bool:
    """Cloud-init's settings are for a system that is there, so with them a NIC counts only if it is asked for."""
    config = {key: str(value) for key, value in (params["config"] or {}).items()}
    disks = [disk for disk in params["disks"] or () if disk["state"] == "present"]
    filled = any(disk["import_from"] or disk["volume"] or disk["iso"] not in (None, "none") for disk in disks)
    raw = (fields_of(key, config[key]) for key in filter(DRIVE.fullmatch, config))
    filled |= any("import-from" in fields or not _BLANK.fullmatch(fields.get("file", "none")) for fields in raw)
    nics = [nic for nic in params["nics"] or () if nic["state"] == "present" and nic["bridge"]]
    addressed = any(nic["ip"] or nic["ip6"] for nic in nics) or any(map(CLOUD_INIT_KEY.fullmatch, config))
    order = [*(params["boot_order"] or ()), *split_list(fields_of("boot", config.get("boot", "")).get("order", ""))]
    may_use_network = any(map(NIC.fullmatch, order)) if order else params["cloud_init"] is None and not addressed
    by_network = may_use_network and (bool(nics) or any(map(NIC.fullmatch, config)))
    by_device = params["pci"] or params["usb"] or any(key.startswith(("args", "hostpci", "usb")) for key in config)
    return bool(params["clone"] or filled or by_network or by_device)


def _guess(cluster: Cluster, params: Params) -> str:
    nodes = cluster.online_nodes if params["name"] else []
    near = near_names(params["name"] or "", (vm.name for node in nodes for vm in cluster.vms_on(node)))
    return f"Did you mean {' or '.join(near)}? " if near else ""


def _has_a_source(params: Params) -> bool:
    """Something to clone, or a device to boot from."""
    disks = (disk for disk in params["disks"] or () if disk["state"] == "present" and disk["iso"] != "none")
    nics = (nic for nic in params["nics"] or () if nic["state"] == "present" and nic["bridge"])
    raw = (key for key in map(str, params["config"] or ()) if DRIVE.fullmatch(key) or NIC.fullmatch(key))
    return bool(params["clone"]) or any(disks) or any(nics) or any(raw) or bool(params["pci"])


def _not_found(cluster: Cluster, params: Params) -> Failure:
    guess = _guess(cluster, params) or "Check name and vmid. "
    return Failure(
        "vm_not_found",
        f"There is no VM {_sought(cluster, params)}, and the task gives nothing to make one from.",
        fix=f"{guess}To create it, give clone, disks or nics, or use state: present.",
    )


def not_to_be_made(cluster: Cluster, params: Params) -> Failure:
    whose = f"{params['owner']} has" if params["owner"] else "There is"
    return Failure(
        "vm_not_found",
        f"{whose} no VM {_sought(cluster, params)}, and this task makes none.",
        fix="A host's VM is made by drawbridge.proxmox.up. A task makes one if it gives name, without create: false.",
    )


def _sought(cluster: Cluster, params: Params) -> str:
    wanted = f"with the id {params['vmid']}" if params["vmid"] and not params["name"] else f"named {params['name']}"
    is_hidden = status_of_missing(cluster, params["vmid"]) == NOT_VISIBLE
    return f"{wanted} that is visible to {cluster.api.login.identity}" if is_hidden else wanted
