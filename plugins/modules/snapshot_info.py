#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: snapshot_info
short_description: List the snapshots of a Proxmox VE VM, with their age
description:
  - Lists the snapshots of one VM through the API. It changes nothing, and needs C(VM.Audit).
author:
  - The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.2.0
extends_documentation_fragment:
  - drawbridge.proxmox.options
  - drawbridge.proxmox.options.snapshot_info
"""

EXAMPLES = r"""
- name: List the snapshots of the host's VM
  drawbridge.proxmox.snapshot_info:
  register: listed

- name: Fail if one has been forgotten for 30 days
  ansible.builtin.assert:
    that: listed.snapshots | selectattr('age_seconds', '>', 30 * 86400) | length == 0
"""

RETURN = r"""
vmid: {description: The VM's id., returned: success, type: int}
name: {description: The VM's name., returned: success, type: str}
node: {description: The VM's node., returned: success, type: str}
status:
  description: V(running), V(stopped), or the state in which QEMU has halted it, such as V(paused).
  returned: success
  type: str
snapshots:
  description: The snapshots, oldest first.
  returned: success
  type: list
  elements: dict
  contains:
    name: {description: The snapshot's name., type: str}
    description: {description: Its notes., type: str}
    age: {description: "How long ago it was taken, by the controller's clock, such as V(31 days).", type: str}
    age_seconds: {description: The same in seconds., type: int}
    time: {description: Unix time at which it was taken. Null if check mode only predicts it., type: int}
    ram: {description: Whether it holds the VM's memory., type: bool}
    parent: {description: The snapshot that it descends from., type: str}
    complete: {description: False if it is half taken or half removed., type: bool}
current:
  description: The snapshot that the VM's present state descends from, or null.
  returned: success
  type: str
"""

from ..module_utils._runner import run
from ..module_utils._snapshot.info import SNAPSHOT_INFO


def main() -> None:
    run(SNAPSHOT_INFO)


if __name__ == "__main__":
    main()
