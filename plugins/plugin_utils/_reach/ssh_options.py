"""Which options of the ssh connection are open, and what fills them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ...module_utils._ssh.shared.route import Credentials, Endpoint
from .._controller.first_use import HOST_KEY_VARIABLES
from .host import GuestHost
from .memory import Answer, Recall


def ssh_options(host: GuestHost, given: Endpoint, option: Callable[[str], Any], recall: Recall) -> Mapping[str, Any]:
    has_address = host.has("ansible_host", "ansible_ssh_host")
    if not host.is_a_guest(has_address=has_address) or (has_address and host.is_handed_over):
        return {}
    found = {"remote_user": host.listed.get("cloud_init_user")}
    if host.has_api and not (has_address and given.host_keys and (given.user or host.listed)):

        def ask() -> Answer:
            # Most tasks have the answer already, and the API's libraries take longer to load than they do to run.
            from .linux import SshQuestion

            return SshQuestion(host, given, has_address, option("agent_timeout")).ask()

        way = [host.own_settings, replace(given, user=None, credentials=Credentials()), host.has(*HOST_KEY_VARIABLES)]
        found |= _given(recall([host.name, host.settings, host.target, way], ask).get("options", {}))
    if given.user:
        del found["remote_user"]
    if more := found.pop("more_args", None):
        found["ssh_extra_args"] = f"{option('ssh_extra_args') or ''} {more}"
    return _given(found)


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value}
