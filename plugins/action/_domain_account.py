# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import os
from typing import Any

from ansible.utils.display import Display

from ..module_utils._errors import Failure
from ..module_utils._settings import resolve_settings, variable_name
from ..module_utils._ssh.gateway import Gateway
from ..module_utils._ssh.options import ROUTE_SETTINGS
from ..plugin_utils._domain.action import as_failed, rendered
from ..plugin_utils._domain.directory import delete_account
from ..plugin_utils._domain.wanted import Member, parse_member
from ..plugin_utils._own_action import OwnAction
from ..plugin_utils._route import broker_socket

display = Display()


class ActionModule(OwnAction):
    _supports_check_mode = True
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        task_vars = task_vars or {}
        result = {**super().run(tmp, task_vars), "changed": False}
        variables, host = rendered(self._templar, task_vars), task_vars["inventory_hostname"]
        confirmed = self._task.args["confirmed"] is True
        try:
            wanted = parse_member(host, variables, os.environ)
            if self._task.check_mode or not confirmed:
                display.display(f"[{host}] Would delete the computer account {wanted.name} in {wanted.domain}")
                return {**result, "changed": confirmed, "steps": []}
            name = delete_account(wanted, self._servers(wanted), self._gateway(task_vars))
        except Failure as failure:
            if failure.code != "domain_account_not_removed":
                fix = f"{failure.fix} To leave the computer account, add -e domain_join_remove_account=false."
                return {**result, **as_failed(Failure(failure.code, failure.cause, fix=fix), variables)}
            # The controller may be gone already, and must not take the means to remove its members with it.
            display.warning(f"{host}: {failure}")
            return {**result, **failure.as_result(), "steps": []}
        return {**result, "changed": bool(name), "steps": [f"delete {name}"] if name else []}

    def _servers(self, wanted: Member) -> list[str]:
        """A member's DNS servers are controllers as a rule, and so are the addresses of the domain's name."""
        return [wanted.server] if wanted.server else [*map(str, self._task.args["dns_servers"] or ()), wanted.domain]

    def _gateway(self, task_vars: dict[str, Any]) -> Gateway:
        names = (variable_name(setting.name) for setting in ROUTE_SETTINGS)
        variables = {name: self._templar.template(task_vars[name]) for name in names if name in task_vars}
        return Gateway(resolve_settings({}, variables, os.environ), broker_socket, display.v)
