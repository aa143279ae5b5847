# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one task of the windows_bootstrap role."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from ansible.utils.display import Display

from ..module_utils._core.errors import Failure, invalid_option
from ..module_utils._core.settings import parse_login, variable_name
from ..module_utils._pve.api import Api
from ..module_utils._pve.cluster import Cluster
from ..module_utils._pve.guest.lookup import Lookup
from ..module_utils._ssh.gateway import Gateway
from ..plugin_utils._agent import windows
from ..plugin_utils._agent.channel import Channel, no_agent
from ..plugin_utils._agent.session import AgentSession
from ..plugin_utils._agent.settings import read_settings
from ..plugin_utils._controller.broker import broker_socket
from ..plugin_utils._controller.hand_over import bootstrapped_variables, declared_names
from ..plugin_utils._controller.locating import find_vm, parse_target
from ..plugin_utils._controller.own_action import OwnAction
from ..plugin_utils._windows.bootstrap.actual import SetupStep, WindowsState
from ..plugin_utils._windows.bootstrap.converge import Convergence
from ..plugin_utils._windows.bootstrap.guest import WindowsGuest
from ..plugin_utils._windows.bootstrap.listener import names_to_keep, served_certificate
from ..plugin_utils._windows.bootstrap.network import usable_addresses
from ..plugin_utils._windows.bootstrap.plan import VmDetails, diff, notices, plan, with_planned_cards
from ..plugin_utils._windows.bootstrap.runners import ScriptRunner, WinRmRunner
from ..plugin_utils._windows.bootstrap.wanted import VARIABLES, Wanted, parse_wanted, refuse_misspelt

display = Display()

_AGENT_PATIENCE = 15


class ActionModule(OwnAction):
    _supports_check_mode = True
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self._variables = task_vars or {}
        self._steps: list[SetupStep] = []
        self._secrets: list[str | None] = []
        try:
            result = {} if self._variable("windows_bootstrap_method") == "none" else self._bootstrap(self._wanted())
        except Failure as failure:
            cause = failure.cause
            for secret in filter(None, self._secrets):
                cause = cause.replace(secret, "********")
            clean = Failure(failure.code, cause, fix=failure.fix)
            result = {"failed": True, "msg": str(clean), **clean.as_result()}
        if self._steps and self._task.diff:
            result["diff"] = diff(self._steps)
        return {**result, "changed": bool(self._steps), "steps": [step.summary for step in self._steps]}

    def _wanted(self) -> Wanted:
        """From the variables, not from the task's arguments, which callbacks may print."""
        refuse_misspelt(list(self._variables))
        given = {name: self._variable(name) for name in VARIABLES if name in self._variables}
        wanted = parse_wanted(json.loads(json.dumps(given, default=str)))
        self._secrets = [wanted.password, wanted.initial_password]
        return replace(wanted, rename=not self._task.args.get("keep_name"))

    def _bootstrap(self, wanted: Wanted) -> dict[str, Any]:
        noted = self._variable("provision_machine") or {}
        if self._task.check_mode and noted and not noted.get("reachable"):
            # Of a VM that exists and is off, nothing can be said.
            if any(step.startswith(("clone ", "create ")) for step in noted["steps"]):
                self._steps = plan(wanted, *with_planned_cards(wanted, WindowsState(), VmDetails("", {})))
            return {}
        environment: dict[str, Any] = {}
        self._compute_environment_string(environment)
        settings = read_settings(lambda name: self._variable(variable_name(name)), {**os.environ, **environment})
        with closing(Gateway(settings, broker_socket, display.v)) as gateway:
            lookup = Lookup(Cluster(api := Api(parse_login(settings), gateway)), wanted.timeout)
            records = [noted, self._variable("proxmox_vm")]
            target = parse_target(self._variable("proxmox_vmid"), records, self._variables["inventory_hostname"])
            channel = Channel(api, lambda: find_vm(lookup, target), min(wanted.timeout, _AGENT_PATIENCE))
            return self._set_up(wanted, channel)

    def _set_up(self, wanted: Wanted, channel: Channel) -> dict[str, Any]:
        vm, runner = channel.vm.as_running(), self._runner(wanted, channel)
        if isinstance(runner, WinRmRunner) and wanted.loses_local_login and runner.in_a_domain():
            # On a further controller, the local password would count against the domain's Administrator.
            offered = self._handover(wanted, {"addresses": [], "user": "Administrator", "certificate": None})
            password = {name: value for name, value in offered.items() if name == "ansible_password"}
            return {"msg": "The host is in a domain, and is left alone.", "connection": password}
        macs = {slot: nic.get("macaddr", "").upper() for slot, nic in vm.nics.items()}
        machine = VmDetails(vm.uuid or str(vm.vmid), macs, over_winrm=isinstance(runner, WinRmRunner))
        guest = WindowsGuest(runner, str(vm), wanted.timeout, self._progress)

        def taken(step: SetupStep) -> None:
            if step.action == "password" and isinstance(runner, WinRmRunner):
                runner.password_set(step.arguments["user"], step.arguments["password"])

        if self._task.check_mode:
            actual = guest.read()
            self._steps = plan(wanted, *with_planned_cards(wanted, actual, machine))
        else:
            actual = Convergence(wanted, machine, guest, self._log, taken, self._steps).run()
        for notice in notices(wanted, actual):
            display.warning(notice)
        trusted = not isinstance(runner, WinRmRunner) or runner.shows_who_answers()
        return self._report(wanted, actual, usable_addresses(wanted, actual, macs), trusted=trusted)

    def _runner(self, wanted: Wanted, channel: Channel) -> ScriptRunner:
        vm = channel.vm.as_running()
        if not vm.windows:
            raise invalid_option(
                f"The ostype of {vm} is {vm.config.get('ostype', 'other')}, which is not Windows.",
                fix="Set ostype, such as win11, in its template or in provision_vm.",
            )
        if not vm.running:
            raise Failure("vm_not_running", f"{vm} is not running.", fix="Start it, then run again.")
        if wanted.method == "winrm" or (wanted.method == "auto" and not vm.has_agent):
            return WinRmRunner(self._connection, wanted, channel.confirm)
        if not vm.has_agent:
            raise no_agent(vm)
        return AgentSession(channel, windows)

    def _report(self, wanted: Wanted, actual: WindowsState, addresses: list[str], *, trusted: bool) -> dict[str, Any]:
        certificate = served_certificate(actual)
        guest = {
            "name": actual.name,
            "addresses": addresses,
            "user": actual.administrator,
            "certificate": certificate and certificate.fingerprint,
        }
        # Until its steps are taken, later plays would meet a guest that is not ready for them.
        reachable = not (self._task.check_mode and self._steps)
        return {"guest": guest, "connection": self._handover(wanted, guest, trusted=trusted), "reachable": reachable}

    def _handover(self, wanted: Wanted, guest: Mapping[str, Any], *, trusted: bool = False) -> dict[str, Any]:
        inventory: Mapping[str, Any] = self._variables["hostvars"].raw_get(self._variables["inventory_hostname"])
        declared = names_to_keep(declared_names(inventory), wanted, trusted=trusted)
        user = next((self._variable(name) for name in ("ansible_winrm_user", "ansible_user") if name in declared), None)
        return bootstrapped_variables(
            guest, declared, declared_user=user, has_password=wanted.password is not None, changed=bool(self._steps)
        )

    def _variable(self, name: str) -> Any:
        return self._templar.template(self._variables[name]) if name in self._variables else None

    def _log(self, step: SetupStep) -> None:
        display.v(step.summary, host=self._variables["inventory_hostname"])

    def _progress(self, line: str) -> None:
        display.display(f"[{self._variables['inventory_hostname']}] {line}")
