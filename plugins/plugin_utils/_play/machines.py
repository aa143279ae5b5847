"""What a run knows of each host's machine: the variables for later plays, and the table at the end."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from textwrap import shorten
from typing import Any

from ...module_utils._core.tables import aligned
from ...module_utils._fleet.findings import listed
from .._controller.hand_over import connection_variables, declared_names, is_windows
from .declaration import Declaration

_LATER_STAGES = ("windows_bootstrap_result", "domain_controller_result", "domain_join_result")
_HEADING = ("HOST", "CLUSTER", "VMID", "NODE", "STATUS", "ADDRESS", "DOMAIN", "CHANGE", "WAITS FOR RESTART")
_WIDEST = 40
_HOW_TO_RESTART = "Run drawbridge.proxmox.restart: a reboot inside the guest is not enough."


def machine_of(result: Mapping[str, Any], declaration: Declaration, *, only_planned: bool) -> dict[str, Any]:
    """provision_machine, from a result of the module _provision."""
    machine = {key: result[key] for key in ("name", "vmid", "node", "status", "addresses", "pending", "steps", "new")}
    if only_planned and result["status"] == "absent" and result["steps"]:
        machine["status"] = "would be removed"
    return {
        **machine,
        "uuid": result.get("uuid"),
        "destroyed_volumes": result["destroyed_volumes"],
        "os": "windows" if is_windows(result) else "linux",
        "bootstrap": is_windows(result) and declaration.bootstraps,
        "to_grow": result.get("grown", []) if only_planned else [],
        "reachable": result["status"] == "running" and not (only_planned and result["powered_on"]),
    }


def leading_to(
    result: Mapping[str, Any], declaration: Declaration, variables: Mapping[str, Any], inventory: Mapping[str, Any]
) -> dict[str, Any]:
    """The connection variables that `inventory`, the host's variables without the play's, leaves open."""
    password = (declaration.options.get("cloud_init") or {}).get("password")
    offered = connection_variables(result, bool(password), declared_names(inventory), variables.get)
    secret = {"ansible_password": str(password)} if "ansible_password" in offered else {}
    return {**offered, **secret}


def summed_up(variables: Mapping[str, Any], cluster: str | None, *, failed: bool) -> dict[str, Any]:
    """With what the Windows roles did."""
    vm = variables.get("provision_machine", {})
    stages = [variables[name] for name in _LATER_STAGES if name in variables]
    return {
        **{key: vm.get(key) for key in ("name", "vmid", "node", "status", "os", "new")},
        **{key: list(vm.get(key, ())) for key in ("addresses", "pending", "destroyed_volumes")},
        "domain": next((stage["domain"] for stage in stages if stage.get("domain")), None),
        "steps": [step for stage in (vm, *stages) for step in stage.get("steps", ())],
        "failed": failed,
        **({"cluster": cluster} if cluster else {}),
    }


def table(machines: Mapping[str, Mapping[str, Any]], turns: Mapping[str, str]) -> list[str]:
    """A heading and a line for each machine, then the volumes that go. `turns` has the kind of each in a roll."""
    if not machines:
        return ["No host has the variable provision_vm."]
    lines = aligned(_HEADING, [_row(host, machine, turns.get(host)) for host, machine in machines.items()])
    lines += (f"{host} loses {volume}" for host, each in machines.items() for volume in each["destroyed_volumes"])
    if waiting := [host for host, each in machines.items() if each["pending"]]:
        lines.append(f"{listed(waiting)} need{'s' * (len(waiting) == 1)} a restart. {_HOW_TO_RESTART}")
    return lines


def _row(host: str, machine: Mapping[str, Any], turn: str | None) -> tuple[str, ...]:
    return (
        host,
        machine.get("cluster", ""),
        str(machine["vmid"] or ""),
        machine["node"] or "",
        "FAILED" if machine["failed"] else machine["status"] or "",
        next(iter(machine["addresses"]), ""),
        machine["domain"] or "",
        _change(machine, turn),
        _some(machine["pending"], ", "),
    )


def _change(machine: Mapping[str, Any], turn: str | None) -> str:
    if machine["steps"] and machine["status"] in ("absent", "would be removed"):
        return "remove"
    if machine["steps"] and turn not in (None, "up"):
        return str(turn)
    return "create" if machine["new"] else _some(machine["steps"], "; ")


def _some(texts: Sequence[str], separator: str) -> str:
    """As many as fit a cell, so the longest go first."""
    kept = list(texts)
    while True:
        more = f" (+{len(texts) - len(kept)} more)" * (len(kept) < len(texts))
        if len(kept) < 2 or len(separator.join(kept) + more) <= _WIDEST:
            return shorten(separator.join(kept), _WIDEST - len(more), placeholder=" ...") + more
        kept.remove(max(kept, key=len))
