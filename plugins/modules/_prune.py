#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _prune
short_description: Private to the playbook prune
description:
  - B(Not part of the collection's interface.) Lists or removes the orphans of the fleet's plan.
author: The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
options:
  stage: {description: Before the plan or after it., type: str, choices: [check, remove], required: true}
"""

EXAMPLES = r"""
- name: Use the playbook instead
  ansible.builtin.import_playbook: drawbridge.proxmox.prune
"""
