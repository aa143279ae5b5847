# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: vms
short_description: The VMs of a Proxmox VE cluster, with their addresses and connections
version_added: 0.1.0
author: The drawbridge.proxmox maintainers (!UNKNOWN)
description:
  - Reads a YAML file, and makes a host of each VM. Templates and containers are left out, and so are the VMs of an
    offline node, with a warning.
  - The groups are C(proxmox_tag_<tag>), C(proxmox_pool_<pool>), C(proxmox_node_<node>), C(proxmox_status_<status>)
    and C(proxmox_os_<linux, windows or other>).
  - Each host gets C(ansible_host), and C(proxmox_vm) with what M(drawbridge.proxmox.vm_info) returns for it. Windows is
    reached with P(drawbridge.proxmox.winrm#connection), and all else with P(drawbridge.proxmox.ssh#connection).
  - Those connections find the user, and the host key or certificate, through the guest agent.
  - A bastion in the file is used for the API and passed on to the hosts. The API's credentials become no variables.
  - A host has its VM's name, or the one that O(hostnames) gives. VMs that share a name become C(<name>_<vmid>).
  - The connection settings, the filters and the plugin's other own options may be templates or vaulted.
requirements:
  - proxmoxer
  - requests
  - paramiko and PySocks, for bastions
extends_documentation_fragment:
  - ansible.builtin.constructed
  - ansible.builtin.inventory_cache
  - drawbridge.proxmox.options.vms
options:
  plugin:
    description: Marks the file as this plugin's.
    type: str
    required: true
    choices: [drawbridge.proxmox.vms]
"""

EXAMPLES = r"""
---
# Every VM, with the settings from PROXMOX_* in the environment
plugin: drawbridge.proxmox.vms

---
# The running production VMs behind a bastion
plugin: drawbridge.proxmox.vms
api_host: pve1.example.com
api_token_id: ansible@pve!inventory
api_token_secret: "{{ lookup('ansible.builtin.file', '~/.config/pve-token') }}"
bastion: ops@bastion.example.com
filters:
  tags: [prod]
  status: running
groups:
  needs_restart: proxmox_vm.pending | length > 0
---
# One of several clusters, whose VM web becomes the host fra-web
plugin: drawbridge.proxmox.vms
api_host: pve1.fra.example.com
cluster: fra
hostnames:
  - proxmox_cluster ~ '-' ~ name
"""

import os
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from ansible import constants
from ansible.errors import AnsibleParserError
from ansible.inventory.helpers import get_group_vars
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable

from ..module_utils._core.errors import Failure, invalid_option
from ..module_utils._core.options import secret_values
from ..module_utils._core.settings import SETTINGS
from ..module_utils._core.ssh_settings import secrets_in
from ..module_utils._pve.session import open_session
from ..module_utils._vm_info.model import some
from ..module_utils._vm_info.survey import survey
from ..plugin_utils._controller.clusters.roll_call import is_one_cluster
from ..plugin_utils._controller.listed import VM_VARIABLE, note_source, source_of
from ..plugin_utils._controller.run import invocation_of
from ..plugin_utils._inventory import hosts
from ..plugin_utils._inventory.completeness import note_offline_nodes
from ..plugin_utils._inventory.hostnames import first_name
from ..plugin_utils._inventory.source import Source, gather, parse_source, refuse_unknown_keys


class InventoryModule(BaseInventoryPlugin, Constructable, Cacheable):
    NAME = "drawbridge.proxmox.vms"

    inventory: Any

    def verify_file(self, path: str) -> bool:
        return path.endswith((".yml", ".yaml")) and bool(super().verify_file(path))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        written = self._read_config_data(path)
        self.templar.available_variables = self._vars or {}
        given: dict[str, Any] = {}
        try:
            refuse_unknown_keys(written, self.option_definitions)
            given = gather(written, self._vars or {}, os.environ, self.templar.template)
            source = parse_source(written, given)
            named = self._named(source, self._vms(source, path, may_reuse=cache))
        except Failure as failure:
            result = failure.without({*secret_values(SETTINGS, given), *secrets_in(given)}).as_failed()
        else:
            return self._populate(source, named)
        # Outside the handler, or Ansible would print the failure again with its secrets still in it.
        raise AnsibleParserError(f"{result['code']}: {result['msg']}")

    def _vms(self, source: Source, path: str, *, may_reuse: bool) -> list[dict[str, Any]]:
        key = f"{self.get_cache_key(path)}_{source.fingerprint}" if self.get_option("cache") else None
        if key and may_reuse and (cached := self.cache.get(key)) and cached["complete"]:
            return list(cached["vms"])
        # The broker is a process of its own, so Ansible's forks inherit no SSH connection from here.
        with closing(open_session(source.params, invocation_of())) as session:
            findings = survey(session.cluster, source.query, session.warn)
        note_offline_nodes(path, findings.offline_nodes)
        if key:
            self.cache[key] = {"vms": findings.vms, "complete": not findings.offline_nodes}
        return findings.vms

    def _named(self, source: Source, vms: list[dict[str, Any]]) -> dict[str, hosts.Facts]:
        wanted, verdicts = self._wanted_names(source, vms), dict[int, bool]()

        def is_taken(name: str, vm: hosts.Facts) -> bool:
            """A host of that name from another source is this VM, unless that source found it to be another."""
            if name in self.inventory.groups or name in constants.LOCALHOST:
                return True
            earlier = self.inventory.hosts[name].vars.get(VM_VARIABLE) if name in self.inventory.hosts else None
            if not isinstance(earlier, Mapping):
                return False
            if not hosts.is_same_vm(earlier, vm):
                return True
            if (other := source_of(name)) and id(other) not in verdicts:
                verdicts[id(other)] = is_one_cluster(other, source.params)
            return not verdicts.get(id(other), True)

        named = hosts.name_hosts(vms, wanted, is_taken)
        if renamed := [name for name, vm in named.items() if wanted[vm["vmid"]] not in (None, name)]:
            self.display.warning(
                f"Some VMs share their name with another VM, a group or localhost. Their hosts are {some(renamed)}. "
                "With the option hostnames, you choose the names, and the order of the sources has no say."
            )
        return named

    def _wanted_names(self, source: Source, vms: list[dict[str, Any]]) -> dict[int, str | None]:
        if not source.hostnames:
            return {vm["vmid"]: vm["name"] for vm in vms}
        shared = {**((self.get_option("use_extra_vars") and self._vars) or {}), **source.cluster_variable}
        names = {}
        for vm in vms:
            # As None, what a VM lacks would give names such as None-web.
            known = {key: value for key, value in vm.items() if value is not None}
            names[vm["vmid"]] = first_name(source.hostnames, self.templar, {**shared, **known, VM_VARIABLE: known})
        if nameless := [vm["name"] for vm in vms if vm["name"] and not names[vm["vmid"]]]:
            cause = f"No expression in hostnames gives a host name for {some(nameless)}."
            if self.get_option("strict"):
                raise invalid_option(cause, fix="Correct them, or end the list with name.")
            self.display.warning(f"{cause} Each has its VM's name.")
        return {vm["vmid"]: names[vm["vmid"]] or vm["name"] for vm in vms}

    def _populate(self, source: Source, named: Mapping[str, hosts.Facts]) -> None:
        strict = self.get_option("strict")
        # All variables come before any group: Ansible gives a host's variable to a group of the same name.
        for name, vm in named.items():
            self._add_host(source, name, vm)
            self._set_composite_vars(self.get_option("compose"), self.inventory.hosts[name].get_vars(), name, strict)
        for name, vm in named.items():
            self._add_to_groups(source, name, vm)
            self._add_host_to_composed_groups(self.get_option("groups"), {}, name, strict)
            self._add_host_to_keyed_groups(self.get_option("keyed_groups"), {}, name, strict)

    def _add_host(self, source: Source, name: str, vm: hosts.Facts) -> None:
        self.inventory.add_host(name)
        host = self.inventory.hosts[name]
        declared = {*host.vars, *get_group_vars({self.inventory.groups["all"], *host.get_groups()})}
        offered = {**hosts.connection_variables(vm, source.params["prefer_address"]), **source.route_variables}
        for variable, value in {**offered, **source.cluster_variable}.items():
            if variable not in declared:
                self.inventory.set_variable(name, variable, value)
        # The inventory's own method would copy each value to note which file it is from, which is slow.
        host.set_variable(VM_VARIABLE, vm)
        note_source(name, source.params)

    def _add_to_groups(self, source: Source, name: str, vm: hosts.Facts) -> None:
        prefix = source.params["group_prefix"]
        os_group = hosts.group_name(prefix, "os", vm["os"])
        for group in hosts.groups_of(vm, prefix, source.params["cluster"]):
            self.inventory.add_host(name, self.inventory.add_group(group))
        for variable, value in hosts.CONNECTIONS[vm["os"]].items():
            if variable not in self.inventory.groups[os_group].vars:
                self.inventory.set_variable(os_group, variable, value)
