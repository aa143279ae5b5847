#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: snippet_info
short_description: List the snippet files on Proxmox VE storage
description:
  - Returns each snippet's size, mode and checksum, and the VMs that need it.
  - B(This module always uses SSH), because the API cannot read a snippet. It logs in to each node as O(ssh_user),
    through O(bastion) if that is set, and changes nothing there.
author:
  - The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
extends_documentation_fragment:
  - drawbridge.proxmox.options
  - drawbridge.proxmox.options.snippet_info
"""

EXAMPLES = r"""
- name: List the YAML snippets of every node
  drawbridge.proxmox.snippet_info:
    name: "*.yaml"
  register: found

- name: Show those that no VM needs
  ansible.builtin.debug:
    msg: "{{ found.snippets | rejectattr('used_by') | map(attribute='volid') | unique }}"
"""

RETURN = r"""
snippets:
  description: One entry for each file on each node, by node and then by name.
  returned: success
  type: list
  elements: dict
  contains:
    name: {description: The file name., type: str, returned: success}
    volid: {description: The volume id., type: str, returned: success, sample: "local:snippets/vendor.yaml"}
    node: {description: The node on which the file was read., type: str, returned: success}
    path: {description: The path on that node., type: str, returned: success}
    size: {description: The size in bytes., type: int, returned: success}
    mode: {description: The permissions in octal., type: str, returned: success, sample: "0600"}
    sha256: {description: The checksum of the content., type: str, returned: success}
    used_by:
      description: The ids of the VMs whose C(cicustom) or C(hookscript) names this file.
      type: list
      elements: int
      returned: success
    content: {description: The file's text., type: str, returned: when O(content) is true}
nodes:
  description: The nodes that were asked.
  returned: success
  type: list
  elements: str
"""

from ..module_utils._runner import run
from ..module_utils._snippet.info import SNIPPET_INFO


def main() -> None:
    run(SNIPPET_INFO)


if __name__ == "__main__":
    main()
