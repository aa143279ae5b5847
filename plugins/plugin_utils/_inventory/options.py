"""The inventory plugin's own options."""

from __future__ import annotations

from ...module_utils._core.options import Option
from ...module_utils._vm_info.options import AGENT_OPTIONS, FILTERS

OPTIONS = (
    Option("filters", "dict", "Only the VMs that pass all of these. An empty list matches nothing.", options=FILTERS),
    *AGENT_OPTIONS,
    Option(
        "prefer_address",
        "str",
        "Which address becomes C(ansible_host), as V(ipv4), V(ipv6) or a subnet. A VM with no such address gets its "
        "first.",
        default="ipv4",
    ),
    Option("group_prefix", "str", "What the names of the plugin's own groups start with.", default="proxmox_"),
)
