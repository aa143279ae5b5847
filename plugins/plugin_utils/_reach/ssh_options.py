"""Which options of the ssh connection are open, and what fills them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ...module_utils._core.errors import Failure
from ...module_utils._scout.target import is_final
from ...module_utils._ssh.shared.config import Config, read_config
from ...module_utils._ssh.shared.route import Credentials, Endpoint, parse_route
from .._controller.first_use import HOST_KEY_VARIABLES
from .host import GuestHost
from .memory import Answer, Recall
from .scout import ask_scout

if TYPE_CHECKING:
    from .host_keys import Unpinned

_ANY_HOST = "any-host.invalid"
_OF_THE_WAY = ("hostname", "port", "proxyjump", "proxycommand", "identityfile", "hostkeyalias")


def ssh_options(host: GuestHost, given: Endpoint, option: Callable[[str], Any], recall: Recall) -> Mapping[str, Any]:
    """`given` is the endpoint as the inventory has it."""
    has_address = host.has("ansible_host", "ansible_ssh_host")
    if (has_address and host.is_handed_over) or not host.is_a_guest(has_address=has_address):
        return {}
    found = {"remote_user": host.listed.get("cloud_init_user")}
    if host.has_api and not (has_address and given.host_keys and (given.user or host.listed)):
        way = [host.own_settings, replace(given, user=None, credentials=Credentials()), host.has(*HOST_KEY_VARIABLES)]
        ask = partial(_ask, host, given, option("agent_timeout"), has_address=has_address)
        found |= _given(recall([host.name, host.settings, host.target, way], ask).get("options", {}))
    if given.user:
        del found["remote_user"]
    if more := found.pop("more_args", None):
        found["ssh_extra_args"] = f"{option('ssh_extra_args') or ''} {more}"
    return _given(found)


def _ask(host: GuestHost, given: Endpoint, patience: float, *, has_address: bool) -> Answer:
    by_name = {} if has_address else _configured_for_its_name(host, given)
    has_address = has_address or "hostname" in by_name
    try:
        guest = ask_scout(host, patience, needs_address=not has_address, needs_key=not given.host_keys)
    except Failure as failure:
        if not has_address or is_final(failure.code):
            raise
        return {"options": _unpinned(host, given, {}).after(failure)}
    options = {"host": guest["address"], "remote_user": guest["user"]}
    if "key" in guest:
        options["host_keys"] = [guest["key"]]
    elif "no_key" in guest:
        options |= _unpinned(host, given, guest).after(Failure.from_result(guest["no_key"]))
    elif not given.host_keys and not guest["windows"]:
        options |= _unpinned(host, given, guest).without_agent()
    if by_name and (address := options.pop("host")):
        options["more_args"] = f"-o HostName={address} {options.get('more_args', '')}"
    return {"vmid": guest["vmid"], "options": options, "is_pinned": "key" in guest}


def _configured_for_its_name(host: GuestHost, given: Endpoint) -> Config:
    """What the SSH config says of this host and not of any. It would no longer match an address."""
    path = parse_route(host.own_settings, None).ssh_config
    named, other = (read_config(replace(given, host=name), path) for name in (given.host, _ANY_HOST))
    other["hostname"] = [given.host.lower()]
    return {key: named[key] for key in _OF_THE_WAY if key in named and named[key] != other.get(key)}


def _unpinned(host: GuestHost, given: Endpoint, guest: Mapping[str, Any]) -> Unpinned:
    # Ansible compiles a collection's code anew in every fork, and few need this.
    from .host_keys import Unpinned

    return Unpinned(host, replace(given, host=guest.get("address") or given.host), guest)


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value}
