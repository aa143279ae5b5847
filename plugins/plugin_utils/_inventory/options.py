"""The inventory plugin's own options."""

from __future__ import annotations

from ...module_utils._core.options import Option
from ...module_utils._vm_info.options import AGENT_OPTIONS, FILTERS

OPTIONS = (
    Option(
        "filters",
        "dict",
        "List only the VMs that match all of these filters. An empty list matches nothing.",
        options=FILTERS,
    ),
    *AGENT_OPTIONS,
    Option(
        "prefer_address",
        "str",
        "Which of a VM's addresses becomes C(ansible_host). Give V(ipv4), V(ipv6) or a subnet. A VM with no such "
        "address gets its first one.",
        default="ipv4",
    ),
    Option(
        "hostnames",
        "list",
        "Jinja2 expressions for the host's name, such as V(proxmox_cluster ~ '-' ~ name). The first that gives a "
        "value is used. The default is the VM's name.\n"
        "They can use C(proxmox_cluster), C(proxmox_vm), and the keys of C(proxmox_vm) by themselves.",
        elements="str",
    ),
    Option(
        "cluster",
        "str",
        "A short name for the cluster. Its hosts get it as the variable C(proxmox_cluster), and join the group "
        "C(proxmox_cluster_<name>).",
    ),
    Option("group_prefix", "str", "The prefix of the groups that the plugin creates.", default="proxmox_"),
)
