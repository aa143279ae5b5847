"""The stages of one host's turn in a roll. playbooks/plays/roll.yml puts the user's tasks between them."""

from __future__ import annotations

from itertools import takewhile
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._core.errors import Failure
from ..module_utils._runner import Module
from ..plugin_utils._controller.failures import failure_in
from ..plugin_utils._controller.inventory import hand_over
from ..plugin_utils._controller.module_action import ModuleAction
from ..plugin_utils._play import store
from ..plugin_utils._play.declaration import Declaration
from ..plugin_utils._play.machines import leading_to, machine_of
from ..plugin_utils._play.patching import Patching
from ..plugin_utils._play.taking import Taking
from ..plugin_utils._play.turns import Job, refuse_cut_short, stopped_at

# A rebuilt guest may lack what vouched for the old one.
_OF_ONE_GUEST = {"proxmox_host_keys": [], "ansible_ssh_extra_args": ""}


class ActionModule(ModuleAction):
    of_a_role = True
    _supports_async = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        ActionBase.run(self, tmp, task_vars)
        self._job = job = Job.load(self._running.host.name)
        self._turn = turn = (Patching if job.kind == "patch" else Taking)(job, self._run)
        done = len(job.steps)
        try:
            result = self._take(self._task.args["stage"], task_vars or {})
        except Failure as failure:
            job.failure = job.failure if job.failed_in else failure.as_result()
            result = failure.as_failed()
        job.save()
        # Where handing over makes Ansible call the task changed, changed_when goes by made_changes.
        changes = {"changed": turn.changed, "made_changes": turn.changed, "steps": job.steps[done:]}
        return {**result, **changes, **({"diff": turn.diffs} if turn.diffs else {})}

    def _take(self, stage: str, task_vars: dict[str, Any]) -> dict[str, Any]:
        match stage:
            case "preview":
                self._job.steps, self._turn.changed = self._job.forecast, store.require(store.HOSTS)["armed"]
                return {}
            case "begin":
                return self._begin()
            case "act" | "undo":
                if stage == "undo" and (failure := failure_in(task_vars.get("ansible_failed_result", {}))):
                    self._job.failure = self._job.failure or failure.as_result()
                started = self._turn.act() if stage == "act" else self._turn.undo()
                result = self._hand_over(started, task_vars) if started else {"guest": None}
                if stage == "act" and self._job.patch:
                    self._job.phase = "its first login"
                return result
            case "snapshot" if isinstance(self._turn, Patching):
                self._turn.snapshot()
                return {}
            case "patched" if isinstance(self._turn, Patching):
                return self._hand_over(self._turn.patched(), task_vars)
            case "finish":
                lost, machine = self._turn.finish(), self.variables.get("provision_machine") or {}
                lost = [*machine.get("destroyed_volumes", ()), *lost]
                return {"machine": {**machine, "steps": self._job.steps, "destroyed_volumes": lost}}
        raise stopped_at(self._job)

    def _begin(self) -> dict[str, Any]:
        job, stages = self._job, store.require(store.HOSTS)
        if job.kind == "rebuild" and "code" in (held := store.load(store.HELD).get(job.host, {})):
            job.refusal = held
        try:
            refuse_cut_short(takewhile(lambda host: host not in self.variables["ansible_play_batch"], stages["rolled"]))
        except Failure as failure:
            job.refusal = failure.as_result()
        if job.refusal:
            raise Failure.from_result(job.refusal)
        before = job.options["before"] if self._turn.begin() else None
        return {"before": before, "patch_tasks": job.patch.get("tasks")}

    def _hand_over(self, result: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        """`guest` says what is left to do inside it."""
        job, declaration = self._job, Declaration(**self._job.declaration)
        machine, runs = machine_of(result, declaration, only_planned=False), result["status"] == "running"
        sets_up = (self._turn.is_restored or job.state["is_new"]) and runs and machine["os"] == "windows"
        checks = "its checks" if job.patch else "roll_after"
        job.phase = f"its set-up or {checks}" if sets_up else checks
        inventory = task_vars["hostvars"].raw_get(job.host)
        ours = inventory.get("__provision_handed_over", ())
        connection = {name: blank for name, blank in _OF_ONE_GUEST.items() if name in ours}
        connection |= leading_to(result, declaration, self.variables, inventory)
        guest: dict[str, Any] = {"machine": machine, "sets_up": sets_up, "restored": self._turn.is_restored}
        guest |= {"after": job.options["after"] if runs else None, "logs_in": runs and job.patch.get("logs_in", False)}
        return {"guest": guest, **hand_over(self, job.host, connection, inventory)}

    def _run(self, module: Module, options: dict[str, Any]) -> dict[str, Any]:
        self.module = module
        return self.run_module(options, self._job.declaration["settings"])
