# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The route options of the connection plugins, with their variables and environment."""

from __future__ import annotations

import json
from typing import Any

from ..module_utils._core.options import documented
from ..module_utils._core.ssh_settings import ROUTE_SETTINGS


def _with_sources(name: str, row: dict[str, Any]) -> dict[str, Any]:
    # Ansible would check the choices before YAML's reading of a bare off as false can be undone.
    shape = {**row, "type": "raw", "choices": None} if "choices" in row else row
    sources = {"vars": [{"name": f"proxmox_{name}"}], "env": [{"name": f"PROXMOX_{name.upper()}"}]}
    return {key: value for key, value in (shape | sources).items() if value is not None}


class ModuleDocFragment:
    DOCUMENTATION: str = json.dumps(
        {"options": {name: _with_sources(name, row) for name, row in documented(ROUTE_SETTINGS).items()}}
    )
