"""Which hosts of the inventory share a provision_spread, whether the run has them or not."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from ...module_utils._core.errors import invalid_option
from ...module_utils._fleet.plan import digest_of
from ...module_utils._pve.guest.values import DRIVE, NIC
from ...module_utils._vm.host_options import SpreadMember
from .._controller.clusters.roll_call import variables_of_hosts
from .._controller.layers import layer_names
from .._controller.listed import VM_VARIABLE
from .._controller.own_action import OwnAction

# What says which VM it is and where it can run. None holds a secret.
_PLACING = (
    *("name", "vmid", "uuid", "owner", "adopt", "renamed_from", "rename", "state", "node", "nodes", "spread"),
    *("ha", "keep_ha_rules", "state_is_default", "unset", "restart_if_pending"),
    *("clone", "full_clone", "storage", "pool", "memory", "disks", "efi_disk", "tpm", "nics", "pci", "usb"),
)


def spread_of(variables: Mapping[str, Any]) -> str | None:
    """A host sets it to null or to empty text to leave its group's."""
    spread = variables.get("provision_spread")
    if spread is not None and not isinstance(spread, str):
        raise invalid_option(
            f"provision_spread is {json.dumps(spread)}, and must be a name: it is neither a count nor a switch.",
            fix="Give the hosts that are to be on different nodes one name, as in provision_spread: db.",
        )
    return (spread or "").strip() or None


def looks_sliced(variables: Mapping[str, Any]) -> bool:
    """AWX runs the slices of a job as a workflow, which it names after the job template."""
    workflow = variables.get("awx_workflow_job_name")
    return workflow is not None and workflow == variables.get("awx_job_template_name")


def as_member(host: str, options: Mapping[str, Any], clusters: Mapping[str, str], *, in_run: bool) -> SpreadMember:
    """`clusters` is by host."""
    group = [options["spread"], options["owner"], clusters.get(host)]
    kept = {name: options[name] for name in _PLACING if options.get(name) is not None}
    if isinstance(config := options.get("config"), Mapping):
        kept["config"] = {key: value for key, value in config.items() if _is_placing(str(key).partition(".")[0])}
    return SpreadMember(host=host, group=digest_of(group), in_run=in_run, options=kept, node=None)


def grouped(members: Iterable[SpreadMember]) -> dict[str, list[SpreadMember]]:
    groups: dict[str, list[SpreadMember]] = {}
    for member in sorted(members, key=lambda each: each["host"]):
        if member["options"].get("state") != "absent":
            groups.setdefault(member["group"], []).append(member)
    return groups


def peers_of(own: SpreadMember, groups: Mapping[str, list[SpreadMember]]) -> dict[str, Any]:
    """The options that tell a VM of the others in its spread."""
    others = [each for each in groups.get(own["group"], ()) if each["host"] != own["host"]]
    names = {str(each["options"].get("name") or each["host"]) for each in others}
    return {"spread_peers": sorted(names), "spread_members": others}


def hosts_with_a_spread(action: OwnAction, known: Collection[str]) -> Iterator[tuple[str, Mapping[str, Any], object]]:
    """The name, variables and proxmox_vm of each declared host that sets the variable, but for the `known` ones."""
    for host, variables in variables_of_hosts(action._running, but=known):
        if "provision_spread" in variables and layer_names(variables):
            yield host, variables, variables.as_written(VM_VARIABLE)


def _is_placing(key: str) -> bool:
    return bool(DRIVE.fullmatch(key) or NIC.fullmatch(key)) or key.startswith(("hostpci", "usb", "memory"))
