"""The variables of the roles domain_join and domain_controller."""

from __future__ import annotations

from ....module_utils._core.options import Option
from ..._controller.host_variables import Role

_DOMAIN = Option("domain", "str", "The DNS name of the domain, such as V(corp.example.com).", required=True)
_DEFAULT_NAME = "The default is C(windows_bootstrap_name), or the inventory name up to its first dot."
_DEFAULT_WAIT = "The default is 30, or 1800 if another job or run may still be building a domain controller."

DOMAIN_JOIN = Role(
    "domain_join",
    (
        _DOMAIN,
        Option(
            "user",
            "str",
            "An account that may add computers to the domain, as V(DOMAIN\\\\user), V(user@domain) or only V(user).\n"
            "The default is the environment variable E(PROXMOX_DOMAIN_USER).",
        ),
        Option(
            "password",
            "str",
            "The password of C(domain_join_user). The default is the environment variable E(PROXMOX_DOMAIN_PASSWORD).",
            no_log=True,
        ),
        Option(
            "state",
            "str",
            "With V(absent) the host leaves the domain, and Windows disables its computer account.",
            default="present",
            choices=("present", "absent"),
        ),
        Option(
            "name",
            "str",
            "The computer name, of at most 15 letters, digits and hyphens.\n"
            f"{_DEFAULT_NAME}\n"
            "A host that is a member already is renamed only if this or C(windows_bootstrap_name) is set.",
        ),
        Option(
            "ou",
            "str",
            "The distinguished name of the OU for the computer account. When the host joins, its account is created "
            "there, or moved there if it exists. The default is the domain's own.",
        ),
        Option(
            "move",
            "bool",
            "Move the account of a host that has already joined to C(domain_join_ou). Otherwise the role and the "
            "plan only report that it is in another OU.",
            default=False,
        ),
        Option(
            "server",
            "str",
            "The only domain controller to use, by DNS name or IP address. By default, any that DNS lists is used.",
        ),
        Option(
            "local_groups",
            "dict",
            "Domain groups and users to add to local groups. It maps a local group's name or SID to a list of them, "
            "each as V(DOMAIN\\\\name). No member is removed.",
        ),
        Option(
            "login_user",
            "str",
            "A domain account that later tasks connect as. It must be an administrator of the host.\n"
            "The role uses it too if the host no longer accepts the local account.",
        ),
        Option("login_password", "str", "The password of C(domain_join_login_user).", no_log=True),
        Option(
            "local_user",
            "str",
            "If C(ansible_user) is a domain account, the local administrator to use before the join, for a repair "
            "and to leave the domain.\n"
            "The default is the built-in administrator as C(windows_bootstrap) found it, or else V(Administrator).",
        ),
        Option(
            "local_password",
            "str",
            "The password of C(domain_join_local_user). The default is C(windows_bootstrap_admin_password).",
            no_log=True,
        ),
        Option("workgroup", "str", "The workgroup that a host joins when it leaves the domain.", default="WORKGROUP"),
        Option(
            "repair",
            "bool",
            "Repair a broken trust relationship with the domain, by resetting the computer account's password.\n"
            "If the account is missing or disabled, the host leaves and joins again, with two restarts.",
            default=True,
        ),
        Option(
            "check_sid",
            "bool",
            "Refuse to join a host that has the same machine SID as another host in the run, as clones made without "
            "sysprep do.",
            default=True,
        ),
        Option("wait", "int", f"Seconds to wait for DNS, a controller and the OU.\n{_DEFAULT_WAIT}"),
        Option("reboot_timeout", "int", "Seconds to wait for the host to come back from its restart.", default=600),
        Option(
            "trust_timeout",
            "int",
            "Seconds after a boot to wait for a domain controller to accept the computer.",
            default=120,
        ),
        Option(
            "remove_account",
            "bool",
            "Whether C(down) and C(prune) delete the computer account with the VM. They do so only if the account is "
            "proven to be that VM's.",
            default=True,
        ),
    ),
    others=("result",),
    empty_is_unset=True,
)

DOMAIN_CONTROLLER = Role(
    "domain_controller",
    (
        _DOMAIN,
        Option(
            "safe_mode_password",
            "str",
            "The password for Directory Services Restore Mode. It is set only at the promotion.",
            required=True,
            no_log=True,
        ),
        Option(
            "mode",
            "str",
            "V(forest) creates a new forest with this domain. V(replica) adds a controller to a domain that exists "
            "or is being built.",
            default="forest",
            choices=("forest", "replica"),
        ),
        Option(
            "name",
            "str",
            f"The computer name. It is set before the promotion, and only on a host in a workgroup.\n{_DEFAULT_NAME}",
        ),
        Option(
            "ous",
            "list",
            "The distinguished names of OUs to create. Missing parents are created too, and no OU is removed.",
            elements="str",
        ),
        Option(
            "netbios_name",
            "str",
            "The NetBIOS name of a new forest's domain. By default, Windows derives it from the first label of the "
            "DNS name.",
        ),
        Option("site", "str", "The Active Directory site of a replica. By default, Windows chooses it by subnet."),
        Option(
            "user",
            "str",
            "For a replica, a member of Domain Admins. Later tasks connect as this account.\n"
            "The default is C(domain_join_user), then E(PROXMOX_DOMAIN_USER).",
        ),
        Option(
            "password",
            "str",
            "The password of C(domain_controller_user). The default is C(domain_join_password), then "
            "E(PROXMOX_DOMAIN_PASSWORD).",
            no_log=True,
        ),
        Option(
            "check_sid",
            "bool",
            "Refuse to promote a host that has the same machine SID as another controller in the run.",
            default=True,
        ),
        Option("wait", "int", f"Seconds that a replica waits for the domain.\n{_DEFAULT_WAIT}"),
        Option(
            "reboot_timeout",
            "int",
            "Seconds to wait for the host to come back from a restart, and again for it to serve the domain.",
            default=1800,
        ),
    ),
    others=("result",),
    empty_is_unset=True,
)
