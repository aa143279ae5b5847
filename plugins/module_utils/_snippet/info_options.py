"""The options of the snippet_info module."""

from __future__ import annotations

from .._core.options import Option

OPTIONS = (
    Option("name", "list", "File names, which may hold the wildcards C(*) and C(?). Without it, all.", elements="str"),
    Option("storage", "str", "The storage. Without it, V(local), or else the first that allows snippets."),
    Option("node", "str", "The node. Without it, every node that has the storage, or one node if it is shared."),
    Option("content", "bool", "Also return each file's text. Use C(no_log) if it may hold secrets.", default=False),
)
