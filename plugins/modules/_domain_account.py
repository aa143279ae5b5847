#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _domain_account
short_description: Private to the playbook down
version_added: 0.1.0
author: The drawbridge.proxmox maintainers (!UNKNOWN)
description:
  - Private. It may change in any release.
  - Deletes a member's computer account over LDAP, through the bastion. It reads the variables of the domain_join role.
requirements: [sansldap, pyspnego]
options:
  confirmed: {description: Whether to delete it or only to say so., type: bool, required: true}
"""

EXAMPLES = r"""
- name: Use the playbook instead
  ansible.builtin.import_playbook: drawbridge.proxmox.down
"""

RETURN = r"""
steps: {description: The deletion that was made or would be., type: list, elements: str, returned: success}
"""
