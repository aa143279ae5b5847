"""The options of the module behind the role access, and with that the role's variables."""

from __future__ import annotations

from .._core.options import Option
from .._pve.privileges import USES

OPTIONS = (
    Option(
        "token_file",
        "path",
        "The file on the controller to which the token's id and secret are written, with mode 0600. Source it in "
        "your shell.",
        default="~/proxmox-token.env",
        no_log=False,
    ),
    Option(
        "user",
        "str",
        "The Proxmox VE user that the token belongs to. If it is created, it gets no password.",
        default="ansible@pve",
    ),
    Option("token", "str", "The name of the token.", default="fleet", no_log=False),
    Option(
        "replace_token",
        "bool",
        "Give the token a new secret. The old one stops working. Set it for one run.",
        default=False,
        no_log=False,
    ),
    Option(
        "role",
        "str",
        "The name of the Proxmox VE role. It gets exactly the privileges that you ask for, and loses any other. A "
        "role that other users have too is never changed.",
        default="Drawbridge",
    ),
    Option(
        "uses",
        "list",
        "What the token may do, as groups of the privileges in docs/reference/privileges.md. V(vms) is always "
        "included.\n"
        "V(windows) lets it run any command in any guest with an agent. V(windows_iso), for building a Windows "
        "template, opens the VMs' consoles. V(ha) grants C(Sys.Console) on C(/), which also opens the nodes' login "
        "consoles.\n"
        "V(all) includes every group. It also makes every storage for ISOs one of C(access_seed_storages), unless "
        "you set that.\n"
        "By default, a token gets V(vms), V(images) and V(snapshots), and one that has V(windows) keeps it.",
        elements="str",
        choices=(*USES, "all"),
    ),
    Option(
        "extra_privileges",
        "list",
        "Additional privileges for the role, such as V(Sys.Modify).",
        elements="str",
        default=[],
    ),
    Option(
        "paths",
        "list",
        "The permission paths on which the role is granted, such as V(/pool/web). The user and the token lose it on "
        "every other path.",
        elements="str",
        default=["/"],
    ),
    Option(
        "seed_storages",
        "list",
        "The storages for cloud-init ISOs (C(delivery=iso)) and for the answer files of Windows Setup. The token may "
        "delete B(any) volume on them.",
        elements="str",
        default=[],
    ),
    Option(
        "storage",
        "str",
        "The storage on which snippets and cloud images are enabled. Leave it empty to change no storage.",
        default="local",
    ),
    Option(
        "account_keys",
        "list",
        "The public keys of the SSH account for snippets. If there are none, the account is not made and no node is "
        "logged in to.",
        elements="str",
        default=[],
        no_log=False,
    ),
    Option("account", "str", "The name of that SSH account.", default="drawbridge"),
    Option(
        "account_uid",
        "int",
        "The user and group id of that account. With shared storage it is required, and must be free on every node.",
    ),
)
