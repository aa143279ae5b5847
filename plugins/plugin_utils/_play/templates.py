"""Which declared templates the hosts of a play clone, read from their variables in one worker."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ansible.errors import AnsibleError
from ansible.template import Templar, trust_as_template

from ...module_utils._core.errors import invalid_option
from ...module_utils._template.declaration import declared_source

_OURS = ("proxmox_", "cloud_template", "provision_")
_OF_THE_RUN = ("ansible_play_", "ansible_check_mode", "ansible_search_path")
# The provision role brings these, and provision_vm may refer to them.
ROLE_DEFAULTS = {
    "provision_adopt": False,
    "provision_wait": True,
    "provision_dry_run": False,
}
# Only these parts of provision_vm are worked out. The rest may call lookups, or need facts of a later play.
_WISH = trust_as_template(
    "[provision_vm.clone | default(none), provision_vm.state | default(none), proxmox_api_host | default(none)]"
)


@dataclass
class Need:
    name: str
    templar: Templar  # of the first host, whose settings and declaration the build uses
    hosts: list[str] = field(default_factory=list)


def needs_of(hosts: Sequence[str], templar: Templar, task_vars: Mapping[str, Any]) -> list[Need]:
    """One for each cluster and template."""
    needs: dict[tuple[str, str], Need] = {}
    declarations: dict[str, Any] = {}
    for host, variables in variables_of(hosts, task_vars):
        if "cloud_templates" not in variables or "provision_vm" not in variables:
            continue
        own = templar.copy_with_new_env(available_variables=variables)
        try:
            clone, state, cluster = own.evaluate_expression(_WISH)
        except AnsibleError:
            continue  # The provision role reports it, for this host alone.
        if clone is None or state == "absent":
            continue
        source = repr(variables["cloud_templates"])
        if source not in declarations:
            declarations[source] = value_of(own, "cloud_templates")
        if name := declared_source(declarations[source], clone):
            needs.setdefault((str(cluster), name), Need(name, own)).hosts.append(host)
    return list(needs.values())


def value_of(templar: Templar, variable: str) -> Any:
    """Through JSON, which sheds Ansible's subclasses of str and dict."""
    try:
        return json.loads(json.dumps(templar.template(templar.available_variables.get(variable)), default=str))
    except AnsibleError as error:
        raise invalid_option(
            f"{variable} cannot be worked out: {error.message.rstrip('.')}.", fix="Correct the expression in it."
        ) from None


def variables_of(hosts: Sequence[str], task_vars: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each host, with the variables that its own task in the provision role will see."""
    hostvars = task_vars["hostvars"]
    of_play = _play_variables(task_vars, hostvars.raw_get(task_vars["inventory_hostname"]))
    for host in hosts:
        variables = {**ROLE_DEFAULTS, **hostvars.raw_get(host), **of_play}
        yield host, {**variables, "vars": variables}


def _play_variables(task_vars: Mapping[str, Any], inventory: Mapping[str, Any]) -> dict[str, Any]:
    """What the play adds to, or lays over, the inventory of the host that runs the task."""
    return {
        name: value
        for name, value in task_vars.items()
        if name not in inventory or (name.startswith(_OURS) and value != inventory[name])
        # The task's own connection is among them, and is no other host's.
        if not name.startswith("ansible_") or name.startswith(_OF_THE_RUN)
    }
