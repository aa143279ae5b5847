"""The options of the module behind the role access, and with that the role's variables."""

from __future__ import annotations

from .._core.options import Option
from .._pve.privileges import USES

OPTIONS = (
    Option(
        "token_file",
        "path",
        "The file on the controller that gets the token's id and secret, with mode 0600, for a shell to source.",
        default="~/proxmox-token.env",
        no_log=False,
    ),
    Option("user", "str", "The user. A new one has no password.", default="ansible@pve"),
    Option("token", "str", "Name of the token.", default="fleet", no_log=False),
    Option(
        "replace_token",
        "bool",
        "Replace the token, which ends its old secret. Set it for one run.",
        default=False,
        no_log=False,
    ),
    Option("role", "str", "Name of the role, whose privileges are set to exactly those wanted.", default="Drawbridge"),
    Option(
        "uses",
        "list",
        "What the token is for. V(vms) is always included. V(windows) lets it run any command in any guest with an "
        "agent. V(windows_iso), for building a Windows template, opens the VMs' consoles. "
        "V(ha) is Sys.Console on /, which also opens the nodes' login consoles.\n"
        "V(all) is every use. Unless C(access_seed_storages) is set, that is then every storage for ISOs.\n"
        "Without it, a token gets V(vms), V(images) and V(snapshots), and one that has V(windows) keeps that.",
        elements="str",
        choices=(*USES, "all"),
    ),
    Option("extra_privileges", "list", "Further privileges for the role.", elements="str", default=[]),
    Option(
        "paths",
        "list",
        "Where the role applies. It is taken from the user and the token on every other path.",
        elements="str",
        default=["/"],
    ),
    Option(
        "seed_storages",
        "list",
        "The storages of seed ISOs, and of the answers for Windows Setup. The token may delete any volume on them.",
        elements="str",
        default=[],
    ),
    Option(
        "storage", "str", "The storage that is to allow snippets and cloud images. Empty for none.", default="local"
    ),
    Option(
        "account_keys",
        "list",
        "The public keys of the SSH account. Without any, no node is logged in to.",
        elements="str",
        default=[],
        no_log=False,
    ),
    Option("account", "str", "Name of the SSH account.", default="drawbridge"),
    Option("account_uid", "int", "Its user and group id. A shared storage needs it."),
)
