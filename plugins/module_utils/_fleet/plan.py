"""A fleet's plan as plain data, which crosses processes as JSON. Reports only render it. It holds no secret."""

from __future__ import annotations

import hashlib
import json
from typing import Any, NotRequired, TypedDict


class Change(TypedDict):
    key: str  # as Proxmox names it
    before: str | int | None
    after: str | int | None


class PlannedStep(TypedDict):
    kind: str
    summary: str
    changes: list[Change]
    privileges: list[str]
    disruption: str | None  # a key of DISRUPTIONS


class PlannedVm(TypedDict):
    name: str
    vmid: int | None
    uuid: str | None
    node: str | None
    placed: bool  # whether the node was picked by load
    os: str | None
    action: str  # none, create, update, adopt, remove or rebuild
    adopted_from: str | None  # the owner whose VM it is so far
    planned: bool  # False if a problem or a lock kept it from being planned
    restart: bool
    pending: list[str]  # what will wait for a restart when the steps are done
    waiting: list[str]  # what the guest lacks, and no restart will bring
    changes: list[Change]
    steps: list[PlannedStep]
    warnings: list[str]
    template: str | None  # the entry of cloud_templates, or the other VM of the fleet, that it clones
    fingerprint: str
    result: dict[str, Any] | None  # the vm module's, in check mode
    settled: bool  # whether a task for it would neither write nor wait
    broken: bool  # whether its guest has failed to set itself up
    rebuild: str | None  # why it waits for one
    sources: list[str]  # the identities of what it would be rebuilt from
    unfinished: str | None  # restart, rebuild or patch, if one has left its record
    roll: list[str] | None  # the steps of the playbook restart, rebuild or patch, if it has any for this VM
    takes_back: bool  # whether those begin by undoing a rebuild that was cut off before its swap
    observable: bool  # whether anything but roll_after could show that its rebuild has worked
    reach: dict[str, Any] | None  # in those playbooks, `result` as it would be without the steps
    cluster: NotRequired[str]  # the controller adds its name, if the inventory has several


class Orphan(TypedDict):
    name: str
    vmid: int
    uuid: str | None
    node: str
    owner: str
    cluster: NotRequired[str]


class FleetPlan(TypedDict):
    vms: list[PlannedVm | None]  # in the order given, with None for one whose options say no VM
    templates: list[PlannedVm]
    orphans: list[Orphan]


# In check mode, the status of a clone whose template is yet to be built.
AWAITING = "awaits its template"
DISRUPTIONS = {
    "data_loss": "destroys data",
    "irreversible": "cannot be undone",
    "stop": "stops the guest",
    "restart": "restarts the guest",
    "detach": "takes a device from the guest",
    "network": "cuts the guest's connections",
    "migration": "pauses the guest for a moment",
}


def grown_slots(planned: PlannedVm) -> list[str]:
    return [each["key"] for step in planned["steps"] if step["kind"] == "grow_disk" for each in step["changes"]]


def digest_of(material: object) -> str:
    """With a prefix, or ansible-core may take one from AWX for a number."""
    return "sha256:" + hashlib.sha256(json.dumps(material, sort_keys=True).encode()).hexdigest()
