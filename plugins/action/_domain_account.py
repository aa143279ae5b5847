# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any

from ansible.module_utils.common.validation import check_type_list

from ..module_utils._core.errors import Failure
from ..plugin_utils._controller.hand_over import cloud_init_of
from ..plugin_utils._play.merged import WindowsAction
from ..plugin_utils._windows.domain.actual import DomainState
from ..plugin_utils._windows.domain.directory import open_directory
from ..plugin_utils._windows.domain.host import question_for
from ..plugin_utils._windows.domain.machine import ManagedMachine
from ..plugin_utils._windows.domain.removal import own_account
from ..plugin_utils._windows.domain.wanted import Member, parse_member, passwords
from ..plugin_utils._windows.names import is_address


class ActionModule(WindowsAction):
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        task_vars = task_vars or {}
        result = {**super().run(tmp, task_vars), "changed": False}
        host, confirmed = task_vars["inventory_hostname"], self._task.args["confirmed"] is True
        secrets: list[str] = []
        try:
            wanted = parse_member(host, self.declared, os.environ)
            secrets, machine = passwords(wanted), ManagedMachine(self.declared, self.open_session)
            witness = machine.witness
            with open_directory(wanted, self._servers(wanted), machine.session.gateway) as directory:
                entry = own_account(wanted, witness, directory.find, lambda: _read_guest(wanted, machine))
                if entry and (self._task.check_mode or not confirmed):
                    name = wanted.name if wanted.name.lower() == entry.name.lower() else entry.name
                    self.tell(f"Would delete the computer account {name} in {wanted.domain}")
                elif entry:
                    directory.delete(entry, wanted.account.user)
        except Failure as unmasked:
            failure = unmasked.without(secrets)
            if failure.code != "domain_account_not_removed":
                fix = f"{failure.fix} To leave the computer account, add -e domain_join_remove_account=false."
                return Failure(failure.code, failure.cause, fix=fix).as_failed()
            # The controller may be gone already, and must not take the means to remove its members with it.
            self.invocation.warn(f"{host}: {failure}")
            return {**result, **failure.as_result(), "steps": []}
        return {**result, "changed": confirmed and bool(entry), "steps": [f"delete {entry.dn}"] if entry else []}

    def _servers(self, wanted: Member) -> list[str]:
        """A member's DNS servers are controllers as a rule, and so are the addresses of the domain's name."""
        usual = [*map(str, check_type_list(cloud_init_of(self.declared).get("dns_servers") or [])), wanted.domain]
        if wanted.server and is_address(wanted.server):
            return [wanted.server]
        # The bastion may not know a name from the domain's own DNS.
        return [*filter(None, [wanted.server]), *usual]


def _read_guest(wanted: Member, machine: ManagedMachine) -> DomainState | None:
    with suppress(Failure):
        if agent := machine.agent():
            return agent.read(question_for(wanted))
    return None
