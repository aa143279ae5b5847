# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import os
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.template import Templar

from ..module_utils._core.errors import Failure, invalid_option
from ..module_utils._core.settings import SETTINGS, resolve_settings, variable_name
from ..module_utils._template.build import Build
from ..module_utils._template.declaration import DEFAULT_OWNER, entries_of, parse_template
from ..module_utils._vm.module import VM
from ..plugin_utils._controller.module_action import ModuleAction
from ..plugin_utils._play.templates import needs_of, value_of

_FAILURE = ("code", "cause", "fix", "docs")


class ActionModule(ModuleAction):
    module = VM
    of_a_role = True

    _supports_async = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        task_vars = task_vars or {}
        ActionBase.run(self, tmp, task_vars)
        try:
            return self._for_hosts(task_vars) if "hosts" in self._task.args else self._by_name(task_vars)
        except Failure as failure:
            return {"failed": True, "changed": False, "msg": str(failure), **failure.as_result()}

    def _by_name(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        declared = entries_of(value_of(self._templar, "cloud_templates"))
        names = [str(name) for name in self._task.args.get("names") or declared]
        if not names or set(names) - set(declared):
            raise invalid_option(
                f"cloud_templates does not declare {', '.join(sorted(set(names) - set(declared))) or 'any template'}.",
                fix="Declare it, as in cloud_templates: {debian-13: {url: ...}}.",
            )
        built = [self._build(name, self._templar, task_vars) for name in names]
        first = next((each for each in built if each.get("failed")), None)
        return {**_summed_up(built), **({key: first[key] for key in ("failed", "msg", *_FAILURE)} if first else {})}

    def _for_hosts(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        """A template that fails does not fail this task, which would stop every host of the play."""
        built = []
        held: dict[str, Any] = {}
        for need in needs_of(self._task.args["hosts"], self._templar, task_vars):
            result = self._build(need.name, need.templar, task_vars)
            built.append(result)
            if result.get("failed"):
                self.invocation.warn(f"The template {need.name} failed: {result['msg']}")
            if not result["ready"]:
                reason = {key: result[key] for key in ("name", *_FAILURE) if key in result}
                held |= dict.fromkeys(need.hosts, reason)
        return {**_summed_up(built), "held": held}

    def _build(self, name: str, templar: Templar, task_vars: dict[str, Any]) -> dict[str, Any]:
        try:
            owner = value_of(templar, "cloud_template_owner")
            entry = entries_of(value_of(templar, "cloud_templates"))[name]
            template = parse_template(name, entry, DEFAULT_OWNER if owner is None else str(owner))
            variables = {each: value_of(templar, each) for each in (variable_name(row.name) for row in SETTINGS)}
        except Failure as failure:
            failed = {"failed": True, "msg": str(failure), **failure.as_result()}
            return {"name": name, **failed, "ready": False, "steps": [], "diff": []}
        settings = resolve_settings(self._task.args, variables, {**os.environ, **self._environment})
        return Build(template, settings, self.invocation).run()


def _summed_up(built: list[dict[str, Any]]) -> dict[str, Any]:
    steps = [step for each in built for step in each["steps"]]
    shown = ("name", "vmid", "node", "steps", "outdated", *_FAILURE)
    return {
        "changed": bool(steps),
        "steps": steps,
        "diff": [diff for each in built for diff in each["diff"]],
        "templates": [{key: each[key] for key in shown if key in each} for each in built],
    }
