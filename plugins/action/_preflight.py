# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any

from ..module_utils._core.settings import SETTINGS
from ..module_utils._fleet.findings import Findings
from ..plugin_utils._play.action import PreflightAction
from ..plugin_utils._play.hosts import SETTING_VARIABLES, Host, Site, read_hosts
from ..plugin_utils._play.windows import check_windows, in_a_domain


class ActionModule(PreflightAction):
    of_a_role = True
    _supports_async = False
    _site: Site

    def options(self) -> dict[str, Any]:
        hosts, args = self._site.hosts, self._task.args
        return {
            **{setting.name: args[setting.name] for setting in SETTINGS if setting.name in args},
            "vms": [host.vm for host in hosts],
            "templates": self._site.templates,
            "agent_commands": [host.label for host in hosts if host.uses_agent],
        }

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        task_vars = task_vars or {}
        findings = Findings()
        sites, others = read_hosts(self._task.args["hosts"], self._templar, task_vars, findings)
        windows = [host for host in others if in_a_domain(host)]
        common = {name: value for name, value in task_vars.items() if name not in SETTING_VARIABLES}
        for site in sites:
            self._site = site
            result = self.check(tmp, {**common, **site.variables})
            if "checks" not in result:
                return result
            windows += _take_in(result, site, findings)
        check_windows(windows, self._shared_loader_obj.action_loader.has_plugin, findings)
        return self.show({"changed": False, **findings.result(self._task.args.get("ignore") or ())})


def _take_in(result: dict[str, Any], site: Site, findings: Findings) -> list[Host]:
    """Returns the Windows hosts that are to run. The roles can rename a computer, so they judge their hosts' names."""
    names = set(result["windows"])
    windows = [host for host in site.hosts if host.label in names]
    named_by_role = {host.label for host in windows if host.bootstraps or in_a_domain(host)}
    kept = [each for each in result["problems"] if each["check"] != "windows" or each["vms"][0] not in named_by_role]
    findings.absorb({**result, "problems": kept})
    return [host for host in windows if (host.vm or {}).get("state") not in ("absent", "stopped", "template")]
