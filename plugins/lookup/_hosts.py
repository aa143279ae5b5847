# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _hosts
short_description: Private to the collection's playbooks
description:
  - B(Not part of the collection's interface.) The hosts that a stage has work for, so that the others cost nothing.
author: The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
options:
  _terms:
    type: list
    elements: str
    required: true
    description: One stage. V(start) begins a playbook, and V(localhost) one that is not about the fleet.
  pattern: {type: str, description: 'The hosts of V(start), unless they are V(all).'}
  survivor:
    type: bool
    description: Add a host without work. Ansible ends the run when all hosts of a play fail.
"""

EXAMPLES = r"""
hosts: "{{ query('drawbridge.proxmox._hosts', 'windows') }}"
"""

RETURN = r"""
_raw:
  description: Host patterns. For V(batches), the size of each batch of the roll.
  type: list
"""

import re
from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._play import store
from ..plugin_utils._play.artifacts.publisher import begin_playbook
from ..plugin_utils._play.opening import announce


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: Any = None, **kwargs: Any) -> list[Any]:
        if terms == ["localhost"]:
            announce(variables, needs_hosts=False)
            return terms
        if terms == ["start"]:
            announce(variables, needs_hosts="pattern" not in kwargs)
            begin_playbook()
            store.forget()
            return [kwargs.get("pattern", "all")]
        stages = store.load(store.HOSTS)
        if terms == ["batches"]:
            return list((stages or {}).get("batches") or [1])
        if stages is None:
            return ["all"]
        hosts = dict.fromkeys(stages.get(terms[0], ()))
        idle = [host for host in stages.get("all", ()) if host not in hosts] if hosts and kwargs.get("survivor") else []
        return [*map(_pattern, [*hosts, *idle[:1]])] or ["!all"]


def _pattern(host: str) -> str:
    """Ansible splits a pattern at commas, colons and spaces."""
    if re.fullmatch(r"[\w.-]+", host):
        return host
    return "~" + "".join(f"\\U{ord(character):08x}" for character in host) + "$"
