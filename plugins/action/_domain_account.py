# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import os
from typing import Any

from ansible.module_utils.common.validation import check_type_list

from ..module_utils._core.errors import Failure
from ..plugin_utils._controller.hand_over import cloud_init_of
from ..plugin_utils._play.merged import WindowsAction
from ..plugin_utils._windows.domain.machine import ManagedMachine
from ..plugin_utils._windows.domain.removal import remove_account, with_a_way_out
from ..plugin_utils._windows.domain.wanted import parse_member


class ActionModule(WindowsAction):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        task_vars = task_vars or {}
        result = {**super().run(tmp, task_vars), "changed": False}
        host, confirmed = task_vars["inventory_hostname"], self._task.args["confirmed"] is True
        really = confirmed and not self._task.check_mode
        try:
            wanted = parse_member(host, self.declared, os.environ)
            servers = check_type_list(cloud_init_of(self.declared).get("dns_servers") or [])
            entry = remove_account(wanted, ManagedMachine(self.declared, self.open_session), servers, really=really)
        except Failure as failure:
            if failure.code != "domain_account_not_removed":
                return with_a_way_out(failure).as_failed()
            # The controller may be gone already, and must not take the means to remove its members with it.
            self.invocation.warn(f"{host}: {failure}")
            return {**result, **failure.as_result(), "steps": []}
        if entry and not really:
            name = wanted.name if wanted.name.lower() == entry.name.lower() else entry.name
            self.tell(f"Would delete the computer account {name} in {wanted.domain}")
        return {**result, "changed": confirmed and bool(entry), "steps": [f"delete {entry.dn}"] if entry else []}
