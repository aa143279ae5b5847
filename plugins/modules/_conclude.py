#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _conclude
short_description: Private to the playbooks plan and up
description:
  - B(Not part of the collection's interface.) Completes the plan with the steps inside Windows.
author: The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
options:
  stage: {type: str, required: true, choices: [report, verdict, digest], description: What to do with the plan.}
"""

EXAMPLES = r"""
- name: Use the playbook instead
  ansible.builtin.import_playbook: drawbridge.proxmox.up
"""
