#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _provision
short_description: Private to the provision role
description:
  - B(Not part of the collection's interface.) Use the role C(drawbridge.proxmox.provision).
  - Runs M(drawbridge.proxmox.vm) with options from one mapping, and works out how later plays reach the guest.
author:
  - The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
options:
  vm: {type: dict, description: Options of M(drawbridge.proxmox.vm).}
  host: {type: str, required: true, description: Name of the VM unless O(vm) has one.}
  owner: {type: str, required: true, description: The owner that the VM is marked for.}
  adopt: {type: bool, description: Whether to mark a VM that exists.}
  wait: {type: bool, description: Whether to wait for the guest.}
  state: {type: str, description: Overrides the state in O(vm).}
  dry_run: {type: bool, description: Whether to only plan.}
  armed: {type: bool, description: Whether the run was confirmed. If it is false the task only plans.}
"""

EXAMPLES = r"""
- name: Use the role instead
  ansible.builtin.include_role:
    name: drawbridge.proxmox.provision
"""
