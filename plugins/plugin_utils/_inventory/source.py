"""An inventory file, checked and completed from the extra variables and the environment."""

from __future__ import annotations

import hashlib
import ipaddress
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils._core.errors import invalid_option
from ...module_utils._core.options import Option, Params, refuse_unknown
from ...module_utils._core.settings import SETTINGS, parse_login, resolve_settings, variable_name
from ...module_utils._core.ssh_settings import ROUTE_SETTINGS
from ...module_utils._core.validation import plain, validated
from ...module_utils._ssh.shared.route import parse_bastions
from ...module_utils._vm_info.options import AGENT_OPTIONS, FILTERS
from .._controller.clusters.ways import NAME_VARIABLE, cluster_name
from .options import OPTIONS

# Raise it when the cached facts change their shape.
_CACHE_FORMAT = 1


@dataclass(frozen=True)
class Source:
    params: Params = field(repr=False)
    route_variables: Params = field(repr=False)  # what the hosts need to take the file's way through the bastions
    hostnames: Sequence[str] = ()  # as written, since only the file's own text may be evaluated

    @property
    def cluster_variable(self) -> dict[str, str]:
        return {NAME_VARIABLE: self.params["cluster"]} if self.params["cluster"] else {}

    @property
    def query(self) -> dict[str, Any]:
        """The options of vm_info that find this source's VMs."""
        filters = {option.name: (self.params["filters"] or {}).get(option.name) for option in FILTERS}
        return {**filters, "template": False, **{option.name: self.params[option.name] for option in AGENT_OPTIONS}}

    @property
    def fingerprint(self) -> str:
        """One file can stand for several clusters or users, depending on the environment. It holds no secret."""
        login = parse_login(self.params)
        hops = [(hop.host, hop.port) for hop in parse_bastions(self.params["bastion"])]
        asked = json.dumps([_CACHE_FORMAT, login.address, login.identity, hops, self.query], sort_keys=True)
        return hashlib.sha256(asked.encode()).hexdigest()[:16]


def refuse_unknown_keys(written: Params, known: Iterable[str]) -> None:
    """Ansible ignores them, and a misspelt filter would put every VM in the inventory."""
    refuse_unknown([Option(name, "raw", "") for name in known], written)


def gather(
    written: Params, extra_variables: Params, environment: Mapping[str, str], render: Callable[[Any], Any]
) -> dict[str, Any]:
    """The options and settings as plain data, with templates rendered and vaulted values decrypted."""
    own = _rendered(written, (option.name for option in OPTIONS if option.name != "hostnames"), render)
    settings = _rendered(written, (setting.name for setting in SETTINGS), render)
    variables = _rendered(extra_variables, (variable_name(setting.name) for setting in SETTINGS), render)
    return {**own, **resolve_settings(settings, variables, environment)}


def parse_source(written: Params, given: Params) -> Source:
    params = validated(OPTIONS + SETTINGS, given, see="ansible-doc -t inventory drawbridge.proxmox.vms")
    if params["prefer_address"] not in ("ipv4", "ipv6"):
        try:
            ipaddress.ip_network(params["prefer_address"], strict=False)
        except ValueError as error:
            raise invalid_option(f"prefer_address: {error}.", fix="Use ipv4, ipv6 or a subnet.") from None
    params["cluster"] = cluster_name(params["cluster"], "cluster") or None
    return Source(params, _route_variables(written, params), _hostnames(written.get("hostnames")))


def _hostnames(written: Any) -> list[str]:
    expressions = [] if written is None else written if isinstance(written, list) else [written]
    if not all(isinstance(each, str) and each.strip() for each in expressions):
        fix = "Put each in quotes, as in hostnames: [\"'fra-' ~ name\"]."
        raise invalid_option("hostnames is not a list of expressions.", fix=fix)
    return expressions


def _route_variables(written: Params, params: Params) -> dict[str, Any]:
    """What may be secret goes on as written, so that ansible-inventory shows the vault or the template."""
    return {
        variable_name(option.name): params[option.name] if isinstance(value, str) and not option.no_log else value
        for option in ROUTE_SETTINGS
        if (value := written.get(option.name)) is not None and params[option.name] is not None
    }


def _rendered(values: Params, names: Iterable[str], render: Callable[[Any], Any]) -> dict[str, Any]:
    rendered = {}
    for name in (name for name in names if values.get(name) is not None):
        try:
            rendered[name] = plain(render(values[name]))
        except AnsibleError as error:
            raise invalid_option(
                f"The value of {name} cannot be worked out: {str(error).rstrip('.')}.",
                fix="Give the vault's password, or correct the template. Only lookups and extra variables work here.",
            ) from None
    if rendered.get("ssh_host_key_checking") is False:
        rendered["ssh_host_key_checking"] = "off"  # YAML reads a bare off as false
    return rendered
