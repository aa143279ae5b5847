"""The options of the snippet module."""

from __future__ import annotations

from .._core.options import Option

_NAME = "File name, of letters, digits and V(_.-), with no directory."
_CONTENT = "The file's text, written as it is."
_SRC = "A file on the controller to take the content from. Looked up as M(ansible.builtin.copy) does."

OPTIONS = (
    Option("name", "str", f"{_NAME} Give either this or O(files)."),
    Option("content", "str", _CONTENT),
    Option("src", "path", _SRC),
    Option(
        "files",
        "list",
        "Several snippets, which are read and written together.",
        elements="dict",
        options=(
            Option("name", "str", _NAME, required=True),
            Option("content", "str", _CONTENT),
            Option("src", "path", _SRC),
        ),
    ),
    Option("storage", "str", "The storage. Without it, V(local), or else the first that allows snippets."),
    Option("node", "str", "The node. Without it, every node that has the storage, or one node if it is shared."),
    Option("mode", "raw", "Permissions in octal, such as V(0755) for a hook script.", default="0600"),
    Option("state", "str", "Whether the snippets should exist.", default="present", choices=("present", "absent")),
    Option("force", "bool", "Remove a snippet although a VM needs it to start.", default=False),
    Option(
        "diff_content",
        "bool",
        "Show the old and the new text in a diff, with any secret that either holds. Without it, a diff has only sizes "
        "and modes.",
        default=False,
    ),
)
