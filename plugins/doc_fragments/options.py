# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""Renders the option tables as documentation, so that each option is declared once."""

from __future__ import annotations

import json
from dataclasses import replace

from ..module_utils._access.options import OPTIONS as ACCESS_OPTIONS
from ..module_utils._core.options import Option, documented
from ..module_utils._core.settings import SETTINGS, environment_name, variable_name
from ..module_utils._fleet.options import OPTIONS as PREFLIGHT_OPTIONS
from ..module_utils._fleet.options import PLAN_OPTIONS, PROVISION_OPTIONS
from ..module_utils._image.options import OPTIONS as IMAGE_OPTIONS
from ..module_utils._roll.options import ROLL_OPTIONS
from ..module_utils._snapshot.options import INFO_OPTIONS as SNAPSHOT_INFO_OPTIONS
from ..module_utils._snapshot.options import OPTIONS as SNAPSHOT_OPTIONS
from ..module_utils._snippet.info_options import OPTIONS as SNIPPET_INFO_OPTIONS
from ..module_utils._snippet.options import OPTIONS as SNIPPET_OPTIONS
from ..module_utils._vm.host_options import HOST_OPTIONS
from ..module_utils._vm.options import OPTIONS as VM_OPTIONS
from ..module_utils._vm.options import TASK_OPTIONS
from ..module_utils._vm_info.options import OPTIONS as VM_INFO_OPTIONS
from ..plugin_utils._inventory.options import OPTIONS as INVENTORY_OPTIONS


def _with_sources(setting: Option, variable: str = "variable") -> Option:
    sources = f"the {variable} C({variable_name(setting.name)}), then E({environment_name(setting.name)})"
    return replace(setting, description=f"{setting.description}\nAlso read from {sources}.")


def _unchecked(option: Option) -> Option:
    """Ansible would check a type or a choice before the plugin has rendered the template that gives the value."""
    return option if option.options else replace(option, type="raw", elements=None, choices=())


_INVENTORY = (*INVENTORY_OPTIONS, *(_with_sources(setting, "extra variable") for setting in SETTINGS))
_SHARED = {
    "options": documented(map(_with_sources, SETTINGS)),
    "requirements": ["proxmoxer", "requests", "paramiko and PySocks, for SSH and bastions"],
    "attributes": {
        "check_mode": {"description": "Predicts the changes without making them.", "support": "full"},
        "diff_mode": {"description": "Shows what changes.", "support": "full"},
    },
    "notes": [
        "A failed task returns C(code), C(cause) and C(fix).",
        "On a local connection the module runs inside Ansible's worker, which is much faster. It gets a process "
        "of its own under C(async), C(become), C(environment), another interpreter, or C(proxmox_in_process=false).",
    ],
}


class ModuleDocFragment:
    # The annotations keep ansible-test's yamllint from reading these as literals.
    DOCUMENTATION: str = json.dumps(_SHARED)
    ACCESS: str = json.dumps({"options": documented(ACCESS_OPTIONS)})
    IMAGE: str = json.dumps({"options": documented(IMAGE_OPTIONS)})
    PLAN: str = json.dumps({"options": documented((*PREFLIGHT_OPTIONS, *PLAN_OPTIONS))})
    PROVISION: str = json.dumps({"options": documented((*VM_OPTIONS, *HOST_OPTIONS, *PROVISION_OPTIONS))})
    ROLL: str = json.dumps({"options": documented((*VM_OPTIONS, *HOST_OPTIONS, *ROLL_OPTIONS))})
    PREFLIGHT: str = json.dumps({"options": documented(PREFLIGHT_OPTIONS)})
    SNAPSHOT: str = json.dumps({"options": documented(SNAPSHOT_OPTIONS)})
    SNAPSHOT_INFO: str = json.dumps({"options": documented(SNAPSHOT_INFO_OPTIONS)})
    SNIPPET: str = json.dumps({"options": documented(SNIPPET_OPTIONS)})
    SNIPPET_INFO: str = json.dumps({"options": documented(SNIPPET_INFO_OPTIONS)})
    VM: str = json.dumps({"options": documented((*VM_OPTIONS, *TASK_OPTIONS))})
    VM_INFO: str = json.dumps({"options": documented(VM_INFO_OPTIONS)})
    VMS: str = json.dumps({"options": documented(map(_unchecked, _INVENTORY))})
