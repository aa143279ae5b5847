# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _machines
short_description: Private to the playbooks up and down
description:
  - B(Not part of the collection's interface.) Gathers what the roles did to each machine.
author:
  - The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
options:
  _input: {type: dict, required: true, description: The C(hostvars).}
  hosts: {type: list, elements: str, required: true, description: The hosts to list.}
  alive: {type: list, elements: str, required: true, description: The hosts that have not failed.}
"""

EXAMPLES = r"""
machines: "{{ hostvars | drawbridge.proxmox._machines(hosts=ansible_play_hosts_all, alive=ansible_play_hosts) }}"
"""

RETURN = r"""
_value:
  description: A mapping for each host that has C(provision_vm), under the host's name.
  type: dict
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

_LATER_STAGES = ("windows_bootstrap_result", "domain_controller_result", "domain_join_result")


def machines(hostvars: Mapping[str, Any], hosts: Sequence[str], alive: Sequence[str]) -> dict[str, dict[str, Any]]:
    healthy = set(alive)
    variables = ((host, hostvars[host]) for host in hosts)
    return {host: _machine(each, host in healthy) for host, each in variables if "provision_vm" in each}


def _machine(variables: Mapping[str, Any], alive: bool) -> dict[str, Any]:
    vm = variables.get("provision_machine", {})
    stages = [variables[name] for name in _LATER_STAGES if name in variables]
    return {
        **{key: vm.get(key) for key in ("name", "vmid", "node", "status", "os")},
        "addresses": list(vm.get("addresses", ())),
        "pending": list(vm.get("pending", ())),
        "destroyed_volumes": list(vm.get("destroyed_volumes", ())),
        "domain": next((stage["domain"] for stage in stages if stage.get("domain")), None),
        "steps": [step for stage in (vm, *stages) for step in stage.get("steps", ())],
        "failed": not alive,
    }


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"_machines": machines}
