"""The options of the module behind the role access, which documents them as its variables."""

from __future__ import annotations

from .._core.options import Option
from .._pve.privileges import USES

OPTIONS = (
    Option("user", "str", "The user to make.", required=True),
    Option("token", "str", "Name of its token.", required=True, no_log=False),
    Option("token_file", "path", "Where the token's secret goes.", required=True, no_log=False),
    Option("replace_token", "bool", "Whether a token that exists is replaced.", default=False, no_log=False),
    Option("role", "str", "Name of the role.", required=True),
    Option("uses", "list", "What the role is for.", elements="str", choices=USES),
    Option("extra_privileges", "list", "Further privileges of the role.", elements="str", default=[]),
    Option("paths", "list", "Where the role applies.", required=True, elements="str"),
    Option("seed_storages", "list", "Storages on which volumes may be deleted.", elements="str", default=[]),
    Option("storage", "str", "The storage that is to allow snippets and cloud images."),
    Option("account", "str", "Name of the Linux account on the nodes.", required=True),
    Option("account_keys", "list", "Its public keys. Without any, none is made.", elements="str", no_log=False),
    Option("account_uid", "int", "Its user and group id."),
)
