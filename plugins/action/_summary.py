"""The last task of the playbooks that change machines: the table of the machines."""

from __future__ import annotations

from typing import Any

from ..module_utils._core.errors import Failure
from ..module_utils._core.validation import plain
from ..plugin_utils._controller.confirmation import how_to_confirm
from ..plugin_utils._controller.layers import layer_names
from ..plugin_utils._controller.own_action import OwnAction
from ..plugin_utils._controller.run import display
from ..plugin_utils._play import store
from ..plugin_utils._play.machines import summed_up, table
from ..plugin_utils._play.turns import Job, refuse_cut_short


class ActionModule(OwnAction):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        task_vars = task_vars or {}
        super().run(tmp, task_vars)
        rolled = (store.load(store.HOSTS) or {}).get("rolled", ())
        try:
            refuse_cut_short(rolled)
        except Failure as failure:
            return failure.as_failed()
        alive = set(task_vars["ansible_play_hosts"])
        hosts = ((host, self.variables_of(host)) for host in task_vars["ansible_play_hosts_all"])
        clusters, declared = store.clusters(), ((host, each) for host, each in hosts if layer_names(each))
        machines = {host: summed_up(each, clusters.get(host), failed=host not in alive) for host, each in declared}
        lines = table(plain(machines), {host: Job.load(host).kind for host in rolled})
        if not self._task.args.get("armed", True):
            how = how_to_confirm([self.variables])
            lines.append(f"Nothing was removed. To remove these VMs and their disks, run again {how}.")
        display.display("\n".join(lines))
        return {"changed": False, "msg": lines}
