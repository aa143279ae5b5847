"""What the hosts of a play declare, read from their variables in one worker."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ansible.template import Templar

from ...module_utils._core.errors import Failure
from ...module_utils._core.settings import SETTINGS, variable_name
from ...module_utils._fleet.findings import Findings
from ...module_utils._template.declaration import declared_source, entries_of
from .._controller.hand_over import BOOTSTRAP_ROLE, wants_bootstrap
from .._controller.listed import VM_VARIABLE, with_uuid
from .provisioning import vm_options, withholding_password
from .templates import value_of, variables_of

SETTING_VARIABLES = tuple(variable_name(setting.name) for setting in SETTINGS)
_OF_THE_VM = ("provision_vm", "provision_owner", "provision_wait", "windows_bootstrap_method")


@dataclass(frozen=True)
class Host:
    name: str
    templar: Templar
    vm: dict[str, Any] | None = field(default=None, repr=False)  # options of the vm module
    bootstraps: bool = False
    uses_agent: bool = False

    @property
    def label(self) -> str:
        return str(self.vm["name"]) if self.vm else self.name

    def values(self, names: Iterable[str]) -> dict[str, Any]:
        """Those of the variables that are set."""
        return {name: value_of(self.templar, name) for name in names if name in self.templar.available_variables}


@dataclass
class Site:
    """The VMs that share their connection settings."""

    variables: dict[str, Any] = field(repr=False)
    hosts: list[Host] = field(default_factory=list)
    templates: dict[str, Any] = field(default_factory=dict, repr=False)  # those that they clone, as the first declares


def read_hosts(
    names: Sequence[str], templar: Templar, task_vars: Mapping[str, Any], findings: Findings
) -> tuple[list[Site], list[Host]]:
    """The hosts with a VM, by site, and those without."""
    sites: dict[str, Site] = {}
    others = []
    for name, variables in variables_of(names, task_vars):
        host = Host(name, templar.copy_with_new_env(available_variables=variables))
        if "provision_vm" not in host.templar.available_variables:
            others.append(host)
            continue
        try:
            host, settings = _with_vm(host), host.values(SETTING_VARIABLES)
            declared = entries_of(host.values(["cloud_templates"]).get("cloud_templates"))
        except Failure as failure:
            findings.add("options", failure, name)
            findings.skipped.add("vms")
        else:
            site = sites.setdefault(json.dumps(settings, sort_keys=True), Site(settings))
            site.hosts.append(host)
            if source := declared_source(declared, (host.vm or {}).get("clone")):
                site.templates.setdefault(source, declared[source])
    return list(sites.values()), others


def _with_vm(host: Host) -> Host:
    given = host.values(_OF_THE_VM)
    bootstraps = wants_bootstrap({**host.templar.available_variables, **given})
    wait = str(given["provision_wait"]).lower() in ("true", "yes", "on", "1")
    vm = vm_options(given["provision_vm"], host.name, given.get("provision_owner"), wait=wait, bootstraps=bootstraps)
    vm = with_uuid(vm, host.templar.available_variables.get(VM_VARIABLE))
    vm = withholding_password(vm, lambda name: host.values([name]).get(name), lambda: [BOOTSTRAP_ROLE])
    return Host(
        host.name, host.templar, vm, bootstraps, bootstraps and given.get("windows_bootstrap_method") != "winrm"
    )
