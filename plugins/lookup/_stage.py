# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _stage
short_description: Private to the collection's playbooks
description:
  - B(Not part of the collection's interface.) Whether one of these stages is for the task's host.
author: The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
options:
  _terms: {type: list, elements: str, required: true, description: Stages.}
"""

EXAMPLES = r"""
when: lookup('drawbridge.proxmox._stage', 'member')
"""

RETURN = r"""
_raw:
  description: One boolean.
  type: list
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._controller.host_variables import HostVariables
from ..plugin_utils._controller.variables import own_templar
from ..plugin_utils._play.stages import takes_part


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: Any = None, **kwargs: Any) -> list[bool]:
        own = HostVariables(own_templar(self._templar, variables))
        return [any(takes_part(stage, own) for stage in terms)]
