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
            "B(Required.) A name for this inventory, such as V(prod). It is written into each VM's notes as an "
            "ownership mark, and only VMs with that mark are changed or removed. Give each inventory that shares a "
            "cluster its own.\n"
            "VMs that were made without one have the owner V(drawbridge).",
        ),
        Option(
            "adopt",
            "bool",
            "Take over an existing VM of the host's name that has no ownership mark, or another owner's. Set it for "
            "one run.",
            default=False,
        ),
        Option(
            "renamed_from",
            "str",
            "The VM's former name. This owner's VM of that name is renamed, instead of a new VM being created.",
        ),
        Option(
            "spread",
            "str",
            "Any name, such as V(db). Hosts with the same one are placed on different nodes, and never restart "
            "together.",
        ),
        Option(
            "nodes",
            "list",
            "The nodes that the VM may run on. A VM on any other node is migrated. By default, all nodes are allowed.",
            elements="str",
        ),
        Option(
            "keep_ha_rules",
            "bool",
            "Neither add the VM to HA rules nor take it out of them, whatever C(provision_spread) and "
            "C(provision_nodes) say. The playbook C(import) sets it for rules that those two cannot express.",
            default=False,
        ),
        Option(
            "wait",
            "bool",
            "Wait for the guest's IP address and for cloud-init to finish, for up to the C(timeout) in "
            "C(provision_vm).",
            default=True,
        ),
        Option("dry_run", "bool", "Only list what would be removed, even with C(-e confirm=true).", default=False),
    ),
    others=("vm", "machine"),
)

CLOUD_TEMPLATE = Role(
    "cloud_template",
    (
        Option(
            "names",
            "list",
            "The entries of C(cloud_templates) that the role builds. An empty list means all of them.",
            elements="str",
            default=[],
        ),
        Option(
            "owner",
            "str",
            "The owner that is written into the templates' notes. Keep it different from C(provision_owner), whose "
            "VMs C(down) removes.",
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
