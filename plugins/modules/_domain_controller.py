#!/usr/bin/python
# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _domain_controller
short_description: Private to the domain_controller role
version_added: 0.1.0
author: The drawbridge.proxmox maintainers (!UNKNOWN)
description:
  - Private. It may change in any release; use the role C(drawbridge.proxmox.domain_controller).
  - Has microsoft.ad promote a host, restarts it, and makes OUs.
options:
  stage:
    description: V(validate) contacts no host. V(survey) reads it, and V(apply) changes it.
    type: str
    choices: [validate, survey, apply]
    required: true
  survey: {description: "For V(apply), the result of V(survey).", type: dict}
"""

EXAMPLES = r"""
- name: Use the role instead
  ansible.builtin.include_role:
    name: drawbridge.proxmox.domain_controller
"""

RETURN = r"""
summary: {description: "The name, the domain and the steps.", type: dict, returned: from V(apply)}
planned:
  description: The steps, each with its kind, summary, changes and disruption.
  type: list
  elements: dict
  returned: from V(apply)
"""
