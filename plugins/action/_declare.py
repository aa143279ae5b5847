"""The first task of the playbook down: which hosts have a VM, and which a computer account."""

from __future__ import annotations

from typing import Any

from ..module_utils._core.errors import Failure
from ..plugin_utils._controller.own_action import OwnAction
from ..plugin_utils._play import store
from ..plugin_utils._play.artifacts.attendance import note_attendance
from ..plugin_utils._play.hosts import hosts_of_the_play, refuse_ownerless, tell_clusters_apart
from ..plugin_utils._play.stages import takes_part


class ActionModule(OwnAction):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            hosts = hosts_of_the_play(self, task_vars or {})
            note_attendance(self, hosts, "drawbridge_removed")
            for failure in tell_clusters_apart(self, hosts).problems:
                raise failure
            refuse_ownerless(hosts)
            stages = {"all": hosts, "accounts": [host for host in hosts if takes_part("has_account", host.variables)]}
        except Failure as failure:
            return failure.as_failed()
        store.save(store.HOSTS, {stage: [host.name for host in each] for stage, each in stages.items()})
        return {"changed": False}
