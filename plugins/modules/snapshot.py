#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: snapshot
short_description: Take, roll back to, remove and expire snapshots of a Proxmox VE VM
description:
  - Manages one snapshot of one VM through the API, and expires those that share a prefix.
    M(drawbridge.proxmox.snapshot_info) lists them.
  - An existing snapshot is never replaced. Only its description is updated. A task that keeps one, or rolls back to
    one, reports its age, as a warning if it is an hour old or more.
  - A rollback always reports a change, because Proxmox cannot tell whether a disk was written to. Its diff shows the
    config that comes back. Disks that were added since stay with the VM as unused disks.
  - It needs C(VM.Audit) and C(VM.Snapshot). For a rollback, C(VM.Snapshot.Rollback) will do in place of
    C(VM.Snapshot), and starting the VM again needs C(VM.PowerMgmt). So does a VM under HA, which
    is stopped through HA first.
author:
  - The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - drawbridge.proxmox.options
  - drawbridge.proxmox.options.snapshot
"""

EXAMPLES = r"""
# A snapshot that exists is kept, so each run takes one with a name of its own.
# For a whole fleet, and for a guest that stops answering, use the playbook drawbridge.proxmox.patch.
- name: Name this run's snapshot
  ansible.builtin.set_fact:
    way_back: "upgrade-{{ now(utc=true, fmt='%Y%m%d-%H%M%S') }}"

- name: Take it of the host's VM, and keep the last two
  drawbridge.proxmox.snapshot:
    snapshot: "{{ way_back }}"
    description: Before the monthly upgrade
    prefix: upgrade-
    keep: 2

- name: Upgrade with a way back
  block:
    - name: Upgrade
      ansible.builtin.apt:
        upgrade: dist
  rescue:
    - name: Go back, and wait for the guest
      drawbridge.proxmox.snapshot:
        snapshot: "{{ way_back }}"
        state: rolled_back
        wait: true

    - name: Still count the host as failed
      ansible.builtin.fail:
        msg: The upgrade was rolled back.

- name: Expire the nightly snapshots after two weeks, but never the last three
  drawbridge.proxmox.snapshot:
    name: db1
    state: absent
    prefix: nightly-
    older_than: 14d
    keep: 3

- name: Remove a snapshot
  drawbridge.proxmox.snapshot:
    vmid: 120
    snapshot: before-upgrade
    state: absent
"""

RETURN = r"""
vmid:
  description: The VM's id. Null, like RV(name) and RV(node), when O(state=absent) finds no such VM.
  returned: success
  type: int
name:
  description: The VM's name.
  returned: success
  type: str
node:
  description: The VM's node.
  returned: success
  type: str
status:
  description: V(running), V(stopped), V(absent), or the state in which QEMU has halted it, such as V(paused).
  returned: success
  type: str
snapshots:
  description: All the VM's snapshots after the task, as in RV(drawbridge.proxmox.snapshot_info#module:snapshots).
  returned: success
  type: list
  elements: dict
current:
  description: The snapshot that the VM's present state descends from, or null.
  returned: success
  type: str
age:
  description: How long ago the snapshot was taken, by the controller's clock, such as V(31 days).
  returned: when the snapshot existed, and is kept or rolled back to
  type: str
steps:
  description: What was done, or in check mode would be done, in order.
  returned: always
  type: list
  elements: str
"""

from ..module_utils._runner import run
from ..module_utils._snapshot.module import SNAPSHOT


def main() -> None:
    run(SNAPSHOT)


if __name__ == "__main__":
    main()
