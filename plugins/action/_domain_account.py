# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any

from ansible.utils.display import Display

from ..module_utils._core.errors import Failure
from ..plugin_utils._controller.own_action import OwnAction
from ..plugin_utils._windows.domain.action import as_failed, machine_of, rendered
from ..plugin_utils._windows.domain.actual import DomainState
from ..plugin_utils._windows.domain.directory import open_directory
from ..plugin_utils._windows.domain.host import question_for
from ..plugin_utils._windows.domain.machine import ManagedMachine
from ..plugin_utils._windows.domain.removal import own_account
from ..plugin_utils._windows.domain.wanted import Member, parse_member
from ..plugin_utils._windows.names import is_address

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
            wanted, machine = parse_member(host, variables, os.environ), machine_of(self, task_vars)
            witness = machine.witness
            with open_directory(wanted, self._servers(wanted), machine.gateway) as directory:
                entry = own_account(wanted, witness, directory.find, lambda: _read_guest(wanted, machine))
                if entry and (self._task.check_mode or not confirmed):
                    name = wanted.name if wanted.name.lower() == entry.name.lower() else entry.name
                    display.display(f"[{host}] Would delete the computer account {name} in {wanted.domain}")
                elif entry:
                    directory.delete(entry, wanted.account.user)
        except Failure as failure:
            if failure.code != "domain_account_not_removed":
                fix = f"{failure.fix} To leave the computer account, add -e domain_join_remove_account=false."
                return {**result, **as_failed(Failure(failure.code, failure.cause, fix=fix), variables)}
            # The controller may be gone already, and must not take the means to remove its members with it.
            display.warning(f"{host}: {failure}")
            return {**result, **failure.as_result(), "steps": []}
        return {**result, "changed": confirmed and bool(entry), "steps": [f"delete {entry.dn}"] if entry else []}

    def _servers(self, wanted: Member) -> list[str]:
        """A member's DNS servers are controllers as a rule, and so are the addresses of the domain's name."""
        usual = [*map(str, self._task.args["dns_servers"] or ()), wanted.domain]
        if wanted.server and is_address(wanted.server):
            return [wanted.server]
        # The bastion may not know a name from the domain's own DNS.
        return [*filter(None, [wanted.server]), *usual]


def _read_guest(wanted: Member, machine: ManagedMachine) -> DomainState | None:
    with suppress(Failure):
        if agent := machine.agent():
            return agent.read(question_for(wanted))
    return None
