# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _hand_over
short_description: Private to the collection's playbooks
description:
  - B(Not part of the collection's interface.) Sets the variables of many hosts, which would take a fork for each.
    It works only in the condition of a C(meta) task.
author: The drawbridge.proxmox maintainers (!UNKNOWN)
version_added: 0.1.0
options:
  _terms: {type: list, elements: str, required: true, description: V(planned) or V(provisioned) hosts.}
"""

EXAMPLES = r"""
when: lookup('drawbridge.proxmox._hand_over', 'planned')
"""

RETURN = r"""
_raw:
  description: True.
  type: list
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._controller.inventory import add_in_main_process
from ..plugin_utils._controller.run import display
from ..plugin_utils._controller.running_task import running_task
from ..plugin_utils._play import store
from ..plugin_utils._play.report import roll_report
from ..plugin_utils._play.turns import line_up_deferred


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: Any = None, **kwargs: Any) -> list[bool]:
        running, hosts = running_task(), store.require(store.HOSTS)
        if terms == ["planned"]:
            left = store.load(store.HAND_OVER) or {}
            # The recap, and AWX's hosts, would otherwise lack those that need no task of their own.
            for host in set(hosts.get("all", ())) - {running.host.name}:
                running.strategy._tqm._stats.increment("ok", host)
        else:
            left = {host: store.load(store.job_of(host)) for host in hosts["working"]}
            if any(each.get("deferred") for each in left.values()):
                batches = line_up_deferred(left, checking=variables["ansible_check_mode"])
                display.display(roll_report("restart", batches, {}, clusters=store.clusters()))
        for host, each in left.items():
            if "add_host" in each:
                add_in_main_process(each["add_host"])
            if "machine" in each:
                running.manager.set_nonpersistent_facts(host, {"provision_machine": each["machine"]})
        return [True]
