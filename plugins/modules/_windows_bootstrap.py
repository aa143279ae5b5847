#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _windows_bootstrap
short_description: Private to the windows_bootstrap role
description:
  - B(Not part of the collection's interface.) Use the role C(drawbridge.proxmox.windows_bootstrap).
  - Sets a Windows guest up as the role's variables say, and works out how later plays reach it.
author:
  - The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
"""

EXAMPLES = r"""
- name: Use the role instead
  ansible.builtin.include_role:
    name: drawbridge.proxmox.windows_bootstrap
"""
