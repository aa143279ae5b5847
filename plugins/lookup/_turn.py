# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _turn
short_description: Private to the collection's playbooks
description:
  - B(Not part of the collection's interface.) Prepares a batch of a roll, so that a host which becomes unreachable
    is rescued like one that fails. With V(failed), it drops the handlers that the host has notified.
    It works only in the condition of a C(meta) task.
author: The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
"""

EXAMPLES = r"""
when: lookup('drawbridge.proxmox._turn')
"""

RETURN = r"""
_raw:
  description: True.
  type: list
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._controller.rescuing import forget_handlers, rescue_the_unreachable
from ..plugin_utils._controller.running_task import running_task


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: Any = None, **kwargs: Any) -> list[bool]:
        (forget_handlers if terms == ["failed"] else rescue_the_unreachable)(running_task())
        return [True]
