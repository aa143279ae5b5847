#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _ssh_config
short_description: Private to the playbook ssh_config
description:
  - B(Not part of the collection's interface.) Writes an OpenSSH config for the guests.
author: The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
"""

EXAMPLES = r"""
- name: Use the playbook instead
  ansible.builtin.import_playbook: drawbridge.proxmox.ssh_config
"""
