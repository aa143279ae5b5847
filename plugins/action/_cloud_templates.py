"""Builds templates: those that the role cloud_template names, or those that the fleet's plan has left to build."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..module_utils._core.errors import Failure, invalid_option, of_cluster
from ..module_utils._template.build import build_copies
from ..module_utils._template.declaration import entries_of, parse_template
from ..plugin_utils._controller.own_action import OwnAction
from ..plugin_utils._controller.run import invocation_of
from ..plugin_utils._play import store
from ..plugin_utils._play.report import placed
from ..plugin_utils._play.roles import CLOUD_TEMPLATE

_FAILURE = ("code", "cause", "fix", "docs")


class ActionModule(OwnAction):
    _requires_connection = False
    _supports_check_mode = True

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            return self._from_plan() if self._task.args.get("from_plan") else self._by_name()
        except Failure as failure:
            return failure.as_failed()

    def _by_name(self) -> dict[str, Any]:
        role, declared = CLOUD_TEMPLATE.read(self.variables), entries_of(self.variables.get("cloud_templates"))
        names = role["names"] or list(declared)
        if not names or set(names) - set(declared):
            raise invalid_option(
                f"cloud_templates does not declare {', '.join(sorted(set(names) - set(declared))) or 'any template'}.",
                fix="Declare it, as in cloud_templates: {debian-13: {url: ...}}.",
            )
        built = [each for name in names for each in self._build(name, declared[name], role["owner"], self.settings())]
        first = next((each for each in built if each.get("failed")), None)
        return {**_summed_up(built), **({key: first[key] for key in ("failed", "msg", *_FAILURE)} if first else {})}

    def _from_plan(self) -> dict[str, Any]:
        """A template that fails does not fail this task, which would stop every host of the play."""
        built = []
        held: dict[str, Any] = {}
        for build in store.require(store.TEMPLATES):
            cluster = build["cluster"]
            for result in self._build(build["name"], build["entry"], build["owner"], build["settings"], cluster):
                built.append(result)
                if result.get("failed"):
                    self.invocation.warn(of_cluster(cluster, f"The template {build['name']} failed: {result['msg']}"))
                if not result["ready"]:
                    reason = {key: result[key] for key in ("name", *_FAILURE) if key in result}
                    held |= dict.fromkeys(build["hosts"], reason)
        store.save(store.HELD, held)
        return _summed_up(built) if built else {"skipped": True, "changed": False}

    def _build(
        self, name: str, entry: object, owner: str, settings: Mapping[str, Any], cluster: str | None = None
    ) -> list[dict[str, Any]]:
        """A result for each copy."""
        tell = invocation_of(self._task, f"template {placed(name, cluster)}").progress
        invocation = replace(
            self.invocation,
            warn=lambda text: self.invocation.warn(of_cluster(cluster, text)),
            progress=lambda line: tell(line.removeprefix(f"{name}: ")),
        )
        try:
            results = build_copies(parse_template(name, entry, owner), settings, invocation)
        except Failure as failure:
            results = [{"name": name, **failure.as_failed(), "ready": False, "steps": [], "diff": []}]
        return [{**each, "cluster": cluster} if cluster else each for each in results]


def _summed_up(built: list[dict[str, Any]]) -> dict[str, Any]:
    steps = [of_cluster(each.get("cluster"), step) for each in built for step in each["steps"]]
    shown = ("name", "cluster", "vmid", "node", "steps", "outdated", *_FAILURE)
    return {
        "changed": bool(steps),
        "steps": steps,
        "diff": [diff for each in built for diff in each["diff"]],
        "templates": [{key: each[key] for key in shown if key in each} for each in built],
    }
