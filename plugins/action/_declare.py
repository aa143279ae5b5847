"""The first task of the playbook down: which hosts have a VM, and which a computer account."""

from __future__ import annotations

from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils._core.errors import Failure
from ..plugin_utils._controller.own_action import OwnAction
from ..plugin_utils._play import store
from ..plugin_utils._play.hosts import FleetHost, hosts_of_the_play, refuse_ownerless


class ActionModule(OwnAction):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        hosts = list(hosts_of_the_play(self, task_vars or {}))
        declared = [host for host in hosts if host.is_declared]
        try:
            refuse_ownerless(hosts)
            stages = {"all": hosts, "accounts": list(filter(_has_an_account, declared))}
        except Failure as failure:
            return failure.as_failed()
        store.save(store.HOSTS, {stage: [host.name for host in each] for stage, each in stages.items()})
        return {"changed": False}


def _has_an_account(host: FleetHost) -> bool:
    variables = host.variables
    is_member = "domain_join_domain" in variables and "domain_controller_domain" not in variables
    return is_member and boolean(variables.get("domain_join_remove_account", True), strict=False)
