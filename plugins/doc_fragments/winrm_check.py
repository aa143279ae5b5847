# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options of winrm_check, which takes the API's settings only so that it can be in the action group."""

from __future__ import annotations

import json
from dataclasses import replace

from ..module_utils._core.options import Option, documented
from ..module_utils._core.settings import SETTINGS, environment_name, variable_name
from ..module_utils._core.ssh_settings import ROUTE_SETTINGS
from ..plugin_utils._windows.winrm.check import OPTIONS


def _described(setting: Option) -> Option:
    if setting not in ROUTE_SETTINGS:
        return replace(setting, description="Ignored. It is accepted for the sake of C(module_defaults).")
    sources = f"Also read from the variable C({variable_name(setting.name)}), then E({environment_name(setting.name)})."
    return replace(setting, description=f"{setting.description}\n{sources}")


class ModuleDocFragment:
    DOCUMENTATION: str = json.dumps({"options": documented((*OPTIONS, *map(_described, SETTINGS)))})
