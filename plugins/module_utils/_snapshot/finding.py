"""The VM that a task about snapshots names."""

from __future__ import annotations

from .._core.errors import Failure, invalid_option
from .._core.options import Params
from .._pve.cluster import Cluster
from .._pve.guest.identity import refuse_other_uuid
from .._pve.guest.lookup import Lookup, refuse_other_name
from .._pve.guest.mark import owner_of
from .._pve.guest.model import Vm


def named_vm(lookup: Lookup, params: Params) -> Vm | None:
    if params["name"] is None and params["vmid"] is None:
        raise invalid_option("Neither name nor vmid is given.", fix="Give the VM's name.")
    vm = lookup.find(params["name"], params["vmid"], owner=params["owner"])
    refuse_other_uuid(vm, params)
    if vm is None:
        return None
    refuse_other_name(vm, params["name"])
    if params["owner"] and owner_of(vm) != params["owner"]:
        raise Failure("vm_not_owned", f"{vm} lacks the mark of {params['owner']}.", fix="Correct owner, name or vmid.")
    return vm


def not_found(cluster: Cluster, params: Params) -> Failure:
    wanted = f"with the id {params['vmid']}" if params["vmid"] is not None else f"named {params['name']}"
    return Failure(
        "vm_not_found",
        f"There is no VM {wanted} that {cluster.api.login.identity} can see.",
        fix="Correct name or vmid, or grant VM.Audit on the VM.",
    )
