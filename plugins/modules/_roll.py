#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _roll
short_description: Private to the playbooks up, restart, rebuild and patch
description:
  - B(Not part of the collection's interface.) One stage of a host's turn in a roll.
author: The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - drawbridge.proxmox.options
  - drawbridge.proxmox.options.roll
"""

EXAMPLES = r"""
- name: Use the playbook instead
  ansible.builtin.import_playbook: drawbridge.proxmox.restart
"""

from ..module_utils._roll.module import ROLL_MODULE
from ..module_utils._runner import run


def main() -> None:
    run(ROLL_MODULE)


if __name__ == "__main__":
    main()
