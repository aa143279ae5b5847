#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: snippet
short_description: Manage snippet files on Proxmox VE storage
description:
  - Writes or removes cloud-init files and hook scripts in a storage's snippet directory.
  - B(This module always uses SSH), because the API cannot read or write a snippet. It asks the API for the
    directory and the node's address, then logs in to the node as O(ssh_user), through O(bastion) if that is set.
  - The account must be root or own the directory, unless O(ssh_sudo) is set.
  - A file is replaced atomically, and only when its content or mode differs. No Python runs on the node.
  - A diff says which files change, and shows their text only with O(diff_content).
author:
  - The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - drawbridge.proxmox.options
  - drawbridge.proxmox.options.snippet
"""

EXAMPLES = r"""
- name: Put vendor data on every node
  drawbridge.proxmox.snippet:
    name: vendor.yaml
    content: |
      #cloud-config
      packages: [qemu-guest-agent]
  register: vendor

- name: Put two hook scripts on shared storage
  drawbridge.proxmox.snippet:
    storage: cephfs
    mode: "0755"
    files:
      - {name: pin-cpus.sh, src: pin-cpus.sh}
      - {name: notify.sh, src: notify.sh}

- name: Remove a snippet from one node
  drawbridge.proxmox.snippet:
    name: old.yaml
    node: pve2
    state: absent
"""

RETURN = r"""
volid:
  description: The volume id of the snippet O(name), as C(cicustom) and C(hookscript) take it. Null with O(files).
  returned: success
  type: str
  sample: local:snippets/vendor.yaml
volids:
  description: The volume id of each snippet, by name.
  returned: success
  type: dict
nodes:
  description: The nodes on which the snippets were checked.
  returned: success
  type: list
  elements: str
steps:
  description: What was done, or in check mode would be done, in order.
  returned: always
  type: list
  elements: str
"""

from ..module_utils._runner import run
from ..module_utils._snippet.module import SNIPPET


def main() -> None:
    run(SNIPPET)


if __name__ == "__main__":
    main()
