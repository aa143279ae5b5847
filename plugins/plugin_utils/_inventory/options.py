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
    Option(
        "hostnames",
        "list",
        "Jinja2 expressions, of which the first that gives a value names the host. Without any, it has its VM's name.\n"
        "They see C(proxmox_cluster), C(proxmox_vm), and its keys by themselves, as in "
        "V(proxmox_cluster ~ '-' ~ name).",
        elements="str",
    ),
    Option(
        "cluster",
        "str",
        "The cluster's short name. Its hosts get it as C(proxmox_cluster), with the group C(proxmox_cluster_<name>).",
    ),
    Option("group_prefix", "str", "What the names of the plugin's own groups start with.", default="proxmox_"),
)
