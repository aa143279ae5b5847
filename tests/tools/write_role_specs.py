"""Writes the `options` of each role's meta/argument_specs.yml from the role's rows. The rest of a file is kept."""

from pathlib import Path
from typing import Any

import yaml

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.options import documented
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._controller.host_variables import Role
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.roles import ACCESS, CLOUD_TEMPLATE, PROVISION
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.bootstrap.options import WINDOWS_BOOTSTRAP
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.domain.options import (
    DOMAIN_CONTROLLER,
    DOMAIN_JOIN,
)

ROLES = (ACCESS, CLOUD_TEMPLATE, DOMAIN_CONTROLLER, DOMAIN_JOIN, PROVISION, WINDOWS_BOOTSTRAP)
# Any other `main` has all rows, and any other entry point none.
SOME_ROWS = {
    ("provision", "main"): ("owner", "adopt", "renamed_from", "spread", "nodes", "wait"),
    ("provision", "remove"): ("owner", "renamed_from", "dry_run"),
}
HEADER = """\
---
# `make specs` writes the options from the role's rows in plugins/. Edit the rest here, then run it.
# provision_vm and cloud_templates have no rows: Ansible's check would print them, secrets and all.
"""


class Dumper(yaml.SafeDumper):
    """The layout that ansible-lint wants."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


def file_of(role: Role) -> Path:
    return Path(__file__).parents[2] / "roles" / role.name / "meta/argument_specs.yml"


def specs_of(role: Role) -> str:
    specs = yaml.safe_load(file_of(role).read_text())
    for name, entry_point in specs["argument_specs"].items():
        wanted = SOME_ROWS.get((role.name, name), [option.name for option in role.options] if name == "main" else ())
        entry_point["options"] = {
            role.variable(option.name): documented([option])[option.name] | ({"no_log": True} if option.no_log else {})
            for option in role.options
            if option.name in wanted
        }
    return HEADER + yaml.dump(specs, Dumper=Dumper, sort_keys=False, width=110)


if __name__ == "__main__":
    for each in ROLES:
        file_of(each).write_text(specs_of(each))
