# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _own
short_description: Private to the collection's playbooks and roles
description:
  - B(Not part of the collection's interface.) Works out an expression without the facts that a guest could have
    planted among the variables.
author: The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
options:
  _terms: {type: list, elements: str, required: true, description: Expressions.}
"""

EXAMPLES = r"""
declared: "{{ lookup('drawbridge.proxmox._own', 'provision_vm is defined') }}"
"""

RETURN = r"""
_raw:
  description: The value of each expression.
  type: list
"""

from typing import Any

from ansible.plugins.lookup import LookupBase
from ansible.template import trust_as_template

from ..plugin_utils._controller.variables import own_templar


class LookupModule(LookupBase):
    # Or an attribute of an undefined variable fails before `default` sees it.
    accept_lazy_markers = True

    def run(self, terms: list[Any], variables: Any = None, **kwargs: Any) -> list[Any]:
        templar = own_templar(self._templar, variables)
        # Ansible does not pass a condition's trust on to the text in it.
        return [templar.evaluate_expression(trust_as_template(term)) for term in terms]
