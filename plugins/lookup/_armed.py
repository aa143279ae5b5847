# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _armed
short_description: Private to the playbook down
description:
  - B(Not part of the collection's interface.) Whether the run may remove VMs and accounts. It may if
    C(confirm) is true as an extra variable, unless C(provision_dry_run) is.
author: The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
"""

EXAMPLES = r"""
armed: "{{ lookup('drawbridge.proxmox._armed') }}"
"""

RETURN = r"""
_raw:
  description: One boolean.
  type: list
  elements: bool
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._controller.confirmation import is_confirmed
from ..plugin_utils._controller.host_variables import HostVariables
from ..plugin_utils._controller.variables import own_templar


class LookupModule(LookupBase):
    # Or an attribute of an undefined variable fails before `default` sees it.
    accept_lazy_markers = True

    def run(self, terms: list[Any], variables: Any = None, **kwargs: Any) -> list[bool]:
        return [is_confirmed(HostVariables(own_templar(self._templar, variables)))]
