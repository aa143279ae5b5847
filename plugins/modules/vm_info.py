#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: vm_info
short_description: List Proxmox VE VMs with their config and addresses
description:
  - Returns the VMs that pass every filter given. A filter that takes a list also takes one value, and an empty list
    matches nothing. Containers are left out.
  - Names and states come from the nodes, so a VM shows as soon as it exists.
  - An offline node is a warning. Its VMs have the status V(unknown), no config, and after five minutes no name.
  - It needs C(VM.Audit). Pools need C(Pool.Audit). The agents need C(VM.GuestAgent.Audit), and for host keys
    C(VM.GuestAgent.FileRead); on Proxmox VE 8 both need C(VM.Monitor).
author:
  - The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - drawbridge.proxmox.options
  - drawbridge.proxmox.options.vm_info
"""

EXAMPLES = r"""
- name: Find the running production web servers
  drawbridge.proxmox.vm_info:
    name: web*
    tags: [prod]
    status: running
  register: web

- name: Show those that wait for a restart
  ansible.builtin.debug:
    msg: "{{ web.vms | selectattr('pending') | map(attribute='name') }}"

- name: List the templates
  drawbridge.proxmox.vm_info:
    template: true

# ansible localhost -m drawbridge.proxmox.vm_info -a short=true
- name: List all VMs, one to a line
  drawbridge.proxmox.vm_info:
    short: true
"""

RETURN = r"""
vms:
  description: The VMs, by id.
  returned: unless O(short=true)
  type: list
  elements: dict
  contains:
    vmid: {description: The VM's id., type: int}
    name: {description: Its name. Null if it has none or none is known., type: str}
    node: {description: Its node., type: str}
    status:
      description: V(running), V(stopped), a state of QEMU such as V(paused), or V(unknown) on an offline node.
      type: str
    template: {description: Whether it is a template., type: bool}
    tags: {description: Its tags in lower case., type: list, elements: str}
    pool: {description: Its pool or null., type: str}
    lock: {description: "The lock on it, such as V(backup), or null.", type: str}
    uptime: {description: Seconds since it started., type: int}
    owner: {description: The owner in its ownership mark or null., type: str}
    description: {description: Its notes without the mark., type: str}
    os: {description: "V(linux), V(windows) or V(other).", type: str}
    ostype: {description: "Proxmox's OS type, such as V(l26).", type: str}
    cloud_init_user: {description: The account that Proxmox has cloud-init set up or null., type: str}
    addresses: {description: "The addresses on the VM's own NICs, IPv4 first.", type: list, elements: str}
    address_source:
      description: V(agent) if the guest reported them, V(config) if they are the static ones of cloud-init, or null.
      type: str
    host_keys: {description: An SSH host key with O(read_host_keys)., type: list, elements: str}
    pending: {description: The config keys whose change waits for a restart., type: list, elements: str}
    disks:
      description: The disks that hold data, each with C(slot), C(storage), C(volume) and C(size) in bytes.
      type: list
      elements: dict
    nics:
      description: The NICs, each with C(slot), C(model), C(mac), C(bridge) and C(vlan).
      type: list
      elements: dict
    config:
      description:
        - The config by Proxmox's keys, with pending changes as if applied and no defaults filled in.
        - Property strings are mappings, C(tags) and C(sshkeys) are lists, and whole numbers are integers.
        - C(cipassword) and C(args) are left out, because they hold or may hold passwords.
      type: dict
      sample: {cores: 2, memory: {current: 2048}, ipconfig0: {ip: dhcp}}
listing:
  description: A heading and a line for each VM, for people to read. A column that no VM has a value for is left out.
  returned: with O(short=true)
  type: list
  elements: str
  sample: ["VMID  NAME   NODE  STATUS   ADDRESS", "100   web01  pve1  running  192.0.2.21"]
offline_nodes:
  description: The nodes whose VMs could not be read. Unless it is empty, a VM that is not in RV(vms) may still exist.
  returned: success
  type: list
  elements: str
"""

from ..module_utils._runner import run
from ..module_utils._vm_info.module import VM_INFO


def main() -> None:
    run(VM_INFO)


if __name__ == "__main__":
    main()
