"""What a host that may adopt must not do by accident: start a VM, or make one."""

from __future__ import annotations

from collections.abc import Iterator

from .._core.errors import Failure
from .._core.options import Params
from .._pve.cluster import Cluster, Listed, same_name
from .._pve.guest.lookup import config_at
from .._pve.guest.model import Vm
from .._pve.guest.names import is_slip, near_names
from .._pve.guest.owners import is_anothers, known_owner
from .._pve.guest.values import DRIVE, fields_of
from .roster import enrolled, is_for_a_host

_TO_CREATE = "If it is to be a new VM, run for this host alone, with --limit and -e provision_adopt=false."


def stays_stopped(params: Params, vm: Vm) -> bool:
    """For the run that adopts it, where nobody has said that it is to run."""
    adopts = params["adopt"] and known_owner(vm) != params["owner"]
    by_default = params.get("state_is_default") and params["state"] != "absent"
    return bool(adopts and by_default and not vm.running and not vm.template)


def refuse_mistyped(cluster: Cluster, params: Params) -> None:
    """For a VM that was not found. An imported declaration describes disks, and would give empty ones."""
    if not (params["adopt"] and is_for_a_host(params)):
        return
    name, listed = params["name"] or "", _listed(cluster)
    if not _has_an_image(params):
        near = near_names(name, (guest.name for guest in listed))
        guess = f"Did you mean {' or '.join(near)}?" if near else "Check the name."
        raise Failure(
            "vm_not_found",
            f"There is no VM named {name} to adopt, and its options have no clone or import_from to make one from.",
            fix=f"{guess} {_TO_CREATE}",
        )
    declared = enrolled(cluster.api.sharing, params.get("cluster"))
    alike = [each for each in listed if each.name and each.name.lower() not in declared and is_slip(name, each.name)]
    if free := [vm for vm in _read(cluster, alike) if known_owner(vm) is None and not vm.template]:
        raise Failure(
            "vm_not_found",
            f"There is no VM named {name} to adopt, but there is {', '.join(map(str, free))}, which has no owner and "
            "which no host declares.",
            fix=f"Did you mean {' or '.join(vm.name for vm in free)}? {_TO_CREATE}",
        )


def naming_notices(cluster: Cluster, params: Params, before: Vm | None) -> Iterator[str]:
    """Where a host gets another VM, or another state, than its user may expect."""
    name = params["name"]
    if before and stays_stopped(params, before):
        yield f"{before} is adopted and left stopped. The next up starts it, unless its host declares state: stopped."
    if before or not is_for_a_host(params):
        return
    if former := params.get("renamed_from"):
        yield f"{params['owner']} has no VM named {former} to rename, so {name} is a new VM."
    namesakes = [guest for guest in cluster.hints() if not guest.container and same_name(guest.name, name)]
    for vm in _read(cluster, namesakes):
        if same_name(vm.name, name) and is_anothers(vm, params["owner"]):
            yield f"{vm} belongs to {known_owner(vm)} and is left alone. {params['owner']} gets a {name} of its own."


def _has_an_image(params: Params) -> bool:
    disks = (disk["import_from"] for disk in params["disks"] or () if disk["state"] == "present")
    raw = (fields_of(key, str(value)) for key, value in (params["config"] or {}).items() if DRIVE.fullmatch(key))
    return bool(params["clone"]) or any(disks) or any("import-from" in fields for fields in raw)


def _listed(cluster: Cluster) -> list[Listed]:
    return [guest for node in cluster.online_nodes for guest in cluster.vms_on(node)]


def _read(cluster: Cluster, guests: list[Listed]) -> list[Vm]:
    return list(cluster.read_each(config_at, guests, certain=False, live=True).values()) if guests else []
