#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: preflight
short_description: Find what would stop a fleet of Proxmox VE VMs, before any change
description:
  - Plans each VM as M(drawbridge.proxmox.vm) would, and checks what the steps need. It prints a report,
    and fails if there is a problem.
  - It writes nothing through the API.
  - B(It uses SSH) to the nodes of VMs whose cloud-init data are snippets, where it creates and removes an empty file.
author:
  - The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - drawbridge.proxmox.options
  - drawbridge.proxmox.options.preflight
"""

EXAMPLES = r"""
- name: Check two VMs before either is made
  drawbridge.proxmox.preflight:
    vms:
      - {name: web01, clone: debian-13, state: started, cloud_init: {user_data: {packages: [nginx]}}}
      - {name: db01, clone: debian-13, node: pve2, disks: [{slot: scsi1, size: 200G, storage: local-lvm}]}

- name: Collect the problems without failing
  drawbridge.proxmox.preflight:
    vms: "{{ fleet }}"
  register: checked
  failed_when: false
"""

RETURN = r"""
problems:
  description: Everything that would stop the run. A problem that many VMs share is listed once.
  returned: always
  type: list
  elements: dict
  contains:
    code: {description: The stable code., type: str, returned: always, sample: bridge_not_found}
    cause: {description: What is wrong., type: str, returned: always}
    fix: {description: What to do about it., type: str, returned: always}
    docs: {description: The code's entry in the documentation., type: str, returned: always}
    check: {description: The check that found it., type: str, returned: always, sample: bridges}
    vms: {description: The names of the VMs that it affects., type: list, elements: str, returned: always}
notices:
  description: The warnings, and the problems that O(ignore) lists, in the same form as RV(problems).
  returned: always
  type: list
  elements: dict
checks:
  description: For each check, V(ok), V(failed), V(not needed), or V(not run) or V(partly run) because another failed.
  returned: always
  type: dict
  sample: {token: failed, privileges: not run}
windows:
  description: The names of the VMs that run Windows.
  returned: always
  type: list
  elements: str
"""

from ..module_utils._fleet.module import PREFLIGHT
from ..module_utils._runner import run


def main() -> None:
    run(PREFLIGHT)


if __name__ == "__main__":
    main()
