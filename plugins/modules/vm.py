#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: vm
short_description: Bring a Proxmox VE virtual machine to a declared state
description:
  - Finds a VM by name or id, clones or creates it if needed, and sets its hardware, cloud-init and power state.
  - Without O(name) and O(vmid), it works on the VM of the task's inventory host, and never creates one.
  - A setting that you leave out stays as it is. To remove a setting, list it in O(unset).
  - The whole plan is made and checked before the first write. Check mode and the diff show that same plan.
  - B(SSH is used only for) your own cloud-init data, such as O(cloud_init.user_data), and to move or remove the
    snippets that hold it. With O(cloud_init.delivery=iso), and for everything else, the API is enough.
    O(check_address) and O(wait_for_cloud_init) read a guest's host key, and never log in.
author:
  - The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - drawbridge.proxmox.options
  - drawbridge.proxmox.options.vm
"""

EXAMPLES = r"""
- name: Clone a template, size it, start it and wait for its address
  drawbridge.proxmox.vm:
    name: web01
    clone: debian-13
    state: started
    cpu: {cores: 2}
    memory: 4G
    disks: [{slot: scsi0, size: 40G}]
    nics: [{slot: net0, bridge: vmbr0, vlan: 20, ip: 192.0.2.21/24, gateway: 192.0.2.1}]
    cloud_init:
      user: ops
      ssh_keys: ["{{ lookup('ansible.builtin.file', '~/.ssh/id_ed25519.pub') }}"]
      user_data: {packages: [nginx]}
    wait_for_address: auto
  register: web01

- name: Make a VM from nothing, with an installer in its CD drive
  drawbridge.proxmox.vm:
    name: build01
    node: pve1
    storage: local-lvm
    disks:
      - {slot: scsi0, size: 32G, discard: true}
      - {slot: ide2, iso: "local:iso/debian-13.iso"}
    nics: [{slot: net0, bridge: vmbr0}]

- name: Set a key and a field that have no option of their own, and remove two settings
  drawbridge.proxmox.vm:
    name: web01
    config: {cpulimit: 1.5, agent.fstrim_cloned_disks: true}
    unset: [startup, net0.mtu]

- name: Move the disk to shared storage, and have the cluster restart the VM elsewhere if its node fails
  drawbridge.proxmox.vm:
    name: web01
    disks: [{slot: scsi0, storage: ceph}]
    ha: true

- name: Tag the VM of each host in the play, and grow its first disk
  drawbridge.proxmox.vm:
    tags: [+migrated]
    grow: ["scsi0:60G"]

- name: Remove the VM with its disks
  drawbridge.proxmox.vm:
    name: web01
    state: absent
"""

RETURN = r"""
vmid:
  description: Id of the VM. Null if there is none, as in check mode for a new VM without O(vmid).
  returned: success
  type: int
  sample: 101
name:
  description: Name of the VM.
  returned: success
  type: str
node:
  description: The node that has the VM.
  returned: success
  type: str
status:
  description:
    - V(running), V(stopped) or V(absent).
    - For a VM that is powered on but halted, QEMU's state, such as V(paused), V(suspended) or V(io-error).
  returned: success
  type: str
addresses:
  description:
    - The IP addresses of a running guest, IPv4 first, without link-local ones.
    - They come from the guest agent, or else from the static cloud-init settings.
  returned: success
  type: list
  elements: str
  sample: [192.0.2.21]
pending:
  description: The config keys and cloud-init edits that take effect only when Proxmox next starts the VM.
  returned: success
  type: list
  elements: str
  sample: [memory]
host_keys:
  description: The guest's strongest SSH host key, read through the agent for O(wait_for_cloud_init).
  returned: when the VM exists
  type: list
  elements: str
host_key_trust:
  description:
    - Which SSH host key can be trusted for the guest. With V(agent), it is the one in RV(host_keys).
    - With V(first_use), it is the first key seen, because the guest agent is missing, was not asked, or may not be.
    - With V(none), it is only a key that you have pinned or already know.
  returned: when the VM exists
  type: str
ostype:
  description: The guest system as Proxmox names it.
  returned: when the VM exists
  type: str
uuid:
  description: The VM's SMBIOS UUID.
  returned: when the VM exists
  type: str
host_key_alias:
  description: The name under which the role C(provision) records the host key of a guest without an agent.
  returned: when the VM exists
  type: str
uptime:
  description: Seconds since Proxmox started the VM. With O(wait_for_address), it may be two minutes old.
  returned: when the VM exists
  type: int
cloud_init_user:
  description: The account that cloud-init is told to create, whether by this task or by the template.
  returned: when the VM exists
  type: str
cloud_init:
  description: How the guest gets its cloud-init data, and which changes it has not received yet.
  returned: when the VM exists
  type: dict
  contains:
    delivery:
      description: V(snippet), V(iso), V(proxmox) for Proxmox's own data, or V(none).
      type: str
    reprovisions:
      description: Whether cloud-init runs again from the beginning at the VM's next start.
      type: bool
    at_next_start:
      description: The changes that the guest applies at its next start.
      type: list
      elements: str
    after_reprovision:
      description: The data that the guest applies only after you change O(cloud_init.reprovision).
      type: list
      elements: str
    waiting:
      description: The changes that a restart will not apply. A warning says how to apply them.
      type: list
      elements: str
destroyed_volumes:
  description: The volumes whose data the task deletes, or in check mode would. Detached disks and saved memory count.
  returned: success
  type: list
  elements: str
grown_disks:
  description: The new size of each disk that the task grows, by slot.
  returned: when a disk grows
  type: dict
  sample: {scsi0: 40G}
steps:
  description: What was done, or in check mode would be done, in order. After a failure, what was done before it.
  returned: always
  type: list
  elements: str
  sample: [set memory, start]
"""

from ..module_utils._runner import run
from ..module_utils._vm.module import VM


def main() -> None:
    run(VM)


if __name__ == "__main__":
    main()
