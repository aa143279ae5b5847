#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _cloud_templates
short_description: Private to the cloud_template role and the playbook up
description:
  - B(Not part of the collection's interface.) Use the role C(drawbridge.proxmox.cloud_template).
  - Builds entries of the variable C(cloud_templates), or waits for the run that does.
author:
  - The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
options:
  from_plan: {type: bool, description: Build the entries that the fleet's plan has left to build.}
"""

EXAMPLES = r"""
- name: Use the role instead
  ansible.builtin.include_role:
    name: drawbridge.proxmox.cloud_template
"""
