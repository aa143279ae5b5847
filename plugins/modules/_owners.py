#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _owners
short_description: Private to the playbooks preflight, up and down
description:
  - B(Not part of the collection's interface.) Use the playbook C(drawbridge.proxmox.preflight).
  - Fails once if any host with C(provision_vm) has no C(provision_owner).
author:
  - The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
options:
  hosts: {type: list, elements: str, required: true, description: The inventory hosts to check.}
"""

EXAMPLES = r"""
- name: Use the playbook instead
  ansible.builtin.import_playbook: drawbridge.proxmox.preflight
"""
