"""Which hosts of the inventory share a provision_spread, whether the run has them or not."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from ...module_utils._core.errors import invalid_option
from ...module_utils._fleet.plan import digest_of
from ...module_utils._pve.guest.values import DRIVE, NIC
from ...module_utils._vm.host_options import SpreadMember
from .._controller.host_variables import HostVariables
from .._controller.layers import layer_names
from .._controller.listed import VM_VARIABLE
from .._controller.own_action import OwnAction
from .._controller.variables import Sources

# What says which VM it is and where it can run. None holds a secret.
_PLACING = (
    *("name", "vmid", "uuid", "owner", "adopt", "renamed_from", "rename", "state", "node", "nodes", "spread"),
    *("ha", "keep_ha_rules", "state_is_default", "unset", "restart_if_pending"),
    *("clone", "full_clone", "storage", "pool", "memory", "disks", "efi_disk", "tpm", "nics", "pci", "usb"),
)
_OF_THE_CLUSTER = ("api_host", "api_port", "bastion")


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


def as_member(host: str, options: Mapping[str, Any], settings: Mapping[str, Any], *, in_run: bool) -> SpreadMember:
    group = [options["spread"], options["owner"], *map(settings.get, _OF_THE_CLUSTER)]
    kept = {name: options[name] for name in _PLACING if options.get(name) is not None}
    if isinstance(config := options.get("config"), Mapping):
        kept["config"] = {key: value for key, value in config.items() if _is_placing(str(key))}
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
    """The name, variables and proxmox_vm of each declared host that sets the variable, but for the `known` ones.

    The play's and the task's own variables count only for the hosts that the play would have without a limit.
    """
    running = action._running
    inventory, sources = running.manager._inventory, Sources(running.manager)
    meant = {
        host.name for host in inventory.get_hosts(running.play.hosts, ignore_limits=True, ignore_restrictions=True)
    }
    for host in (each for name, each in inventory.hosts.items() if name not in known):
        written = sources.get_vars(host, **(running.scope if host.name in meant else {}))
        if "provision_spread" in written and layer_names(written):
            variables = HostVariables(action._templar.copy_with_new_env(available_variables=written))
            yield host.name, variables, written.get(VM_VARIABLE)


def _is_placing(key: str) -> bool:
    return bool(DRIVE.fullmatch(key) or NIC.fullmatch(key)) or key.startswith(("hostpci", "usb", "memory"))
