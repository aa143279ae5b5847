#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _provision
short_description: Private to the role provision and the playbook up
description:
  - B(Not part of the collection's interface.) Runs M(drawbridge.proxmox.vm) for a host, within the fleet's plan.
author: The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - drawbridge.proxmox.options
  - drawbridge.proxmox.options.provision
"""

EXAMPLES = r"""
- name: Use the playbook instead
  ansible.builtin.import_playbook: drawbridge.proxmox.up
"""

from ..module_utils._fleet.binding import PROVISION
from ..module_utils._runner import run


def main() -> None:
    run(PROVISION)


if __name__ == "__main__":
    main()
