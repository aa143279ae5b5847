# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: proxy
short_description: Give other modules the URL of a proxy through the bastions
version_added: 0.1.0
author: The drawbridge.proxmox maintainers (!UNKNOWN)
description:
  - Logs in to the bastions over SSH, unless this run already has, and returns the URL of a proxy that leads through
    them. Put it in C(https_proxy) for M(ansible.builtin.uri) or the modules of community.proxmox.
  - The proxy listens on the controller's loopback address, so the task must run there. It ends with the run.
  - Returns an empty string, which means no proxy, if the way is direct.
notes:
  - The URL holds a password, with which anyone on the controller can reach whatever the bastions can, until the run
    ends. Ansible puts a task's C(environment) on a command line, so B(other local users can read it) with C(ps) while
    the task runs. C(-vvv) prints it, and so does any task that shows or stores the URL.
extends_documentation_fragment:
  - drawbridge.proxmox.route
options:
  _terms:
    description:
      - Hosts, for a URL each. Without O(bastion), the SSH configuration of the host decides the way.
      - If there is none, the API's host from C(proxmox_api_host) or the environment. Of several, the first whose
        jump host answers.
    type: list
    elements: str
  scheme:
    description: The proxy protocol. M(ansible.builtin.uri) speaks only V(http), which also carries HTTPS.
    type: str
    choices: [http, socks5h]
    default: http
"""

EXAMPLES = r"""
- name: Ask an internal service, through the bastion
  ansible.builtin.uri:
    url: https://netbox.internal.example.com/api/status/
  environment:
    https_proxy: "{{ lookup('drawbridge.proxmox.proxy') }}"
    no_proxy: ""
  delegate_to: localhost
"""

RETURN = r"""
_raw:
  description: The proxy's URL, or an empty string.
  type: list
  elements: str
"""

import os
from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase
from ansible.utils.display import Display

from ..module_utils._core.api_hosts import ApiHost, parse_api_hosts
from ..module_utils._core.errors import Failure
from ..module_utils._core.settings import resolve_settings, variable_name
from ..module_utils._core.ssh_settings import ROUTE_SETTINGS
from ..module_utils._ssh.gateway import Gateway
from ..plugin_utils._controller.broker import broker_socket
from ..plugin_utils._controller.host_variables import HostVariables
from ..plugin_utils._controller.variables import own_templar


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: Any = None, **kwargs: Any) -> list[str]:
        self.set_options(direct=kwargs)
        names = map(variable_name, ("api_host", *(option.name for option in ROUTE_SETTINGS)))
        own = HostVariables(own_templar(self._templar, variables))
        try:
            # Only the route's: another setting may be locked in a vault, or be made with this lookup.
            settings = resolve_settings(kwargs, {name: own.get(name) for name in names}, os.environ)
            gateway = Gateway(settings, broker_socket, Display().v, Display().warning)
            scheme = self.get_option("scheme")
            if terms:
                return [gateway.proxy_url(host, scheme) or "" for host in terms]
            return [_to_the_api(gateway, parse_api_hosts(settings), scheme) or ""]
        except Failure as failure:
            raise AnsibleLookupError(f"{failure} ({failure.code})") from None


def _to_the_api(gateway: Gateway, hosts: tuple[ApiHost, ...], scheme: str) -> str | None:
    """The SSH config may give each host a jump host of its own."""
    for each in hosts[:-1]:
        try:
            return gateway.proxy_url(each.host, scheme)
        except Failure as failure:
            if failure.code != "bastion_unreachable":
                raise
    return gateway.proxy_url(hosts[-1].host if hosts else None, scheme)
