"""The variables of the roles that work on the cluster. Those of the Windows roles are in their packages."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._access.options import OPTIONS as ACCESS_OPTIONS
from ...module_utils._core.options import Option
from ...module_utils._template.declaration import DEFAULT_OWNER
from .._controller.host_variables import Role

PROVISION = Role(
    "provision",
    (
        # Not `required`: Ansible's own refusal would not say which line to add.
        Option(
            "owner",
            "str",
            "B(Required.) Whose VMs these are. Give each inventory that shares a cluster its own.\n"
            "VMs that were made without one have the owner V(drawbridge).",
        ),
        Option("adopt", "bool", "Mark and manage a VM that exists without this owner's mark.", default=False),
        Option("renamed_from", "str", "The VM's former name. This owner's VM of that name is renamed in place."),
        Option("spread", "str", "A name. Hosts with the same one get different nodes, and never restart together."),
        Option("nodes", "list", "The nodes that the VM may be on. One that is elsewhere migrates.", elements="str"),
        Option(
            "keep_ha_rules",
            "bool",
            "Leave the VM in the HA rules that it is in, whatever its spread and nodes are.",
            default=False,
        ),
        Option("wait", "bool", "Wait for the guest's address and for cloud-init.", default=True),
        Option("dry_run", "bool", "Only say what would be removed.", default=False),
    ),
    others=("vm", "machine"),
)

CLOUD_TEMPLATE = Role(
    "cloud_template",
    (
        Option(
            "names",
            "list",
            "The entries of C(cloud_templates) to build. Without any, all of them.",
            elements="str",
            default=[],
        ),
        Option(
            "owner",
            "str",
            "Whose templates these are. Keep it apart from C(provision_owner), whose VMs C(down) removes.",
            default=DEFAULT_OWNER,
        ),
    ),
    others=("results",),
)

# To the module, ssh_user is a connection setting.
ACCESS_NAMES = {"account": "ssh_user", "account_keys": "ssh_keys", "account_uid": "ssh_uid"}
ACCESS = Role(
    "access",
    tuple(replace(option, name=ACCESS_NAMES.get(option.name, option.name)) for option in ACCESS_OPTIONS),
    others=("result",),
)
