"""What an inventory's host adds to the options of the vm module. A task of that module has none of these keys."""

from __future__ import annotations

from .._core.options import Option

HOST_OPTIONS = (
    Option("nodes", "list", "The host's C(provision_nodes).", elements="str"),
    Option("spread", "str", "The host's C(provision_spread)."),
    Option("spread_peers", "list", "The names of the other VMs that have this O(spread).", elements="str"),
    Option("renamed_from", "str", "The host's C(provision_renamed_from)."),
    Option("state_is_default", "bool", "Whether the host's declaration leaves O(state) out."),
)
