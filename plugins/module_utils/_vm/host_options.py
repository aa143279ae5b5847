"""What an inventory's host adds to the options of the vm module. A task of that module has none of these keys."""

from __future__ import annotations

from typing import Any, TypedDict

from .._core.options import Option


class SpreadMember(TypedDict):
    """A host with a spread."""

    host: str
    group: str  # the same for the hosts of one spread, owner and cluster
    in_run: bool  # whether this run makes and moves its VM
    options: dict[str, Any]  # those that find and place its VM
    node: str | None  # that an earlier plan of this run has for it


HOST_OPTIONS = (
    Option("cluster", "str", "The name of the host's cluster, if the inventory has several."),
    Option("nodes", "list", "The host's C(provision_nodes).", elements="str"),
    Option("spread", "str", "The host's C(provision_spread)."),
    Option("spread_peers", "list", "The names of the other VMs that have this O(spread).", elements="str"),
    Option("spread_members", "list", "The hosts of O(spread_peers), each as a C(SpreadMember).", elements="dict"),
    Option("keep_ha_rules", "bool", "The host's C(provision_keep_ha_rules)."),
    Option("may_be_sliced", "bool", "Whether this may be a slice of an AWX job, which lacks the others' hosts."),
    Option("renamed_from", "str", "The host's C(provision_renamed_from)."),
    Option("windows_disks", "list", "The slots in the host's C(windows_bootstrap_disks).", elements="str"),
    Option("state_is_default", "bool", "Whether the host's declaration leaves O(state) out."),
)
