# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _hand_over
short_description: Private to the collection's playbooks
description:
  - B(Not part of the collection's interface.) Does for every host what the planning task, a worker of one, cannot.
    It works only in the condition of a C(meta) task.
author: The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
"""

EXAMPLES = r"""
when: lookup('drawbridge.proxmox._hand_over')
"""

RETURN = r"""
_raw:
  description: True.
  type: list
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._controller.inventory import add_in_main_process
from ..plugin_utils._controller.running_task import running_task
from ..plugin_utils._play import store


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: Any = None, **kwargs: Any) -> list[bool]:
        add_in_main_process(store.load(store.HAND_OVER) or {})
        # The recap, and AWX's hosts, would otherwise lack those that needed no task of their own.
        running = running_task()
        for host in set(store.load(store.HOSTS).get("all", ())) - {running.host.name}:
            running.strategy._tqm._stats.increment("ok", host)
        return [True]
