# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: winrm
short_description: Run tasks on Windows over WinRM, through SSH bastions
version_added: 0.1.0
author: The drawbridge.proxmox maintainers (!UNKNOWN)
description:
  - Extends P(ansible.builtin.winrm#connection) and takes all its options, including the C(ansible_winrm_<argument>)
    variables that go straight to pywinrm.
  - Reaches the host through O(bastion), or else the jump host that the SSH configuration has for it.
  - Proxy environment variables are ignored.
  - Uses NTLM unless told otherwise. Over HTTP every message is encrypted, so Basic and C(AllowUnencrypted) can stay
    off.
  - A failure to connect has C(code), C(cause) and C(fix) in its result, as from M(drawbridge.proxmox.winrm_check).
  - A rejected password is sent at most twice in a run, counted across all hosts for a domain account.
  - For a host with C(provision_vm), or one from P(drawbridge.proxmox.vms#inventory), it looks up the address, the
    administrator and the certificate to trust, and logs in with C(windows_bootstrap_admin_password).
requirements:
  - pywinrm
  - PySocks, with a bastion
  - requests-credssp, for CredSSP
  - gssapi and krb5, for Kerberos
extends_documentation_fragment:
  - ansible.builtin.connection_pipelining
  - drawbridge.proxmox.guest
  - drawbridge.proxmox.route
  - drawbridge.proxmox.winrm
options:
  wait:
    description:
      - Seconds to wait for the listener before a task's first login. The polling sends no password.
      - It does not apply when a task reconnects, so reboots keep their own timeouts.
    type: int
    default: 0
    vars:
      - name: proxmox_winrm_wait
  certificate:
    description:
      - The listener's certificate, as PEM text or as its SHA-256 fingerprint.
      - Over HTTPS exactly this certificate is accepted, whatever its names, dates and issuer.
      - It overrides C(ansible_winrm_ca_trust_path) and C(ansible_winrm_server_cert_validation).
    type: str
    vars:
      - name: proxmox_winrm_certificate
  allow_unverified:
    description: Let V(credssp) and V(basic) send the password to a host whose certificate has not been verified.
    type: bool
    default: false
    vars:
      - name: ansible_winrm_allow_unverified
  retry_pause:
    description:
      - Seconds between the rejection of a password and its second and last try.
      - A domain controller that is starting rejects a good password, so this should be longer than its start takes.
    type: int
    default: 60
    vars:
      - name: proxmox_winrm_retry_pause
  domain_controller:
    description:
      - The name or address of a controller of the host's domain. It is reached on TCP port 389, through the bastion.
      - At the first contact with a host in a domain, and after a restart, no password is sent until that controller
        is ready for logons.
      - With Kerberos, it names the KDC instead. By default, the KDC is looked for among the host's DNS servers.
    type: str
    vars:
      - name: proxmox_winrm_domain_controller
"""

EXAMPLES = r"""
- name: Reach Windows behind a bastion
  hosts: app01
  gather_facts: false
  vars:
    proxmox_bastion: ops@bastion.example.com
    ansible_connection: drawbridge.proxmox.winrm
    ansible_port: 5985
    ansible_user: CORP\deploy
    ansible_password: "{{ vault_deploy_password }}"
  tasks:
    - name: Run a module
      ansible.windows.win_ping:
"""

import contextlib
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.connection import winrm as builtin
from ansible.utils.display import Display

from ..module_utils._core.errors import Failure
from ..plugin_utils._controller.broker import gateway_for
from ..plugin_utils._controller.failures import unreachable
from ..plugin_utils._reach.guided import Guided
from ..plugin_utils._reach.host import GuestHost
from ..plugin_utils._reach.realm import realm_hints
from ..plugin_utils._reach.winrm_options import WinRmGaps
from ..plugin_utils._windows.winrm.client import Patience, WinRmClient
from ..plugin_utils._windows.winrm.endpoint import WinRmEndpoint, WinRmLogin, parse_pin
from ..plugin_utils._windows.winrm.kerberos.login import KerberosWishes
from ..plugin_utils._windows.winrm.kerberos.naming import RealmHints
from ..plugin_utils._windows.winrm.requirements import check_endpoint, check_login, check_proxy, check_transports
from ..plugin_utils._windows.winrm.session import client_errors
from ..plugin_utils._windows.winrm.web import causes, innermost_reason

display = Display()

_SHELL_IS_GONE = 0x8033805B
_OTHER_CERTIFICATE = "winrm_certificate_changed"
# pywinrm's word for "look in the environment", and what YAML leaves of Python's None.
_UNSET = ("", "none", "legacy_requests")
# Kept by the worker, not the connection, because each item of a loop can get a new connection.
_CALLED: set[str] = set()


class Connection(Guided, builtin.Connection):
    """Leaves commands and file transfer to the builtin, whose shell handling differs between releases."""

    protocol: Any
    # A role whose work stays on the host clears this, and then gets in over NTLM where CredSSP would be refused.
    needs_delegation = True

    def client(self) -> WinRmClient:
        """The present options, checked, as what logs in with them."""
        check_transports(self.get_option("transport"))
        self.find_guest()
        client = self._client()
        if self._has_local_password_of_a_replica and (host := client.greet().identity) and host.dns_domain:
            # A further controller has no local accounts, so it would count against the domain's Administrator.
            self.set_option("remote_password", None)
            return self._client()
        return client

    @property
    def _has_local_password_of_a_replica(self) -> bool:
        return "remote_password" in self._replaced and self._host.variables.get("domain_controller_mode") == "replica"

    def _found(self, host: GuestHost) -> Mapping[str, Any]:
        has_port = bool(self._keywords.get("port") or self._direct.get("port"))
        gaps = WinRmGaps(host, self.get_option, has_port, self.get_option("remote_password"))
        return gaps.filled(self._recall, doubts_note=self._doubt == _OTHER_CERTIFICATE)

    def _client(self) -> WinRmClient:
        self._build_winrm_kwargs()
        arguments: dict[str, Any] = {**self._winrm_kwargs, "proxy": None}
        if seconds := self._winrm_connection_timeout:
            arguments.update(operation_timeout_sec=seconds, read_timeout_sec=seconds + 10)
        login = WinRmLogin(
            self._winrm_user or "",
            self._winrm_pass or "",
            tuple(self._winrm_transport),
            arguments.get("message_encryption", "auto"),
            boolean(arguments.get("send_cbt", True), strict=False),
            has_certificate=bool(arguments.get("cert_pem")),
            allow_unverified=self.get_option("allow_unverified"),
            needs_delegation=self.needs_delegation,
        )
        arguments["send_cbt"] = login.send_cbt
        gateway = gateway_for(self)
        endpoint = self._endpoint(float(arguments.get("read_timeout_sec", 30)))
        check_endpoint(endpoint)
        if endpoint.proxy is None and (broker := gateway.proxy_url(endpoint.host)):
            endpoint = replace(endpoint, proxy=broker, through_bastion=True)
        check_proxy(endpoint)
        return WinRmClient(endpoint, login, self._patience(endpoint), gateway, arguments, self._kerberos(), self._tell)

    def close(self) -> None:
        # A host that has restarted has no shell to close, which is not worth a try of the password.
        if self.protocol:
            self.protocol.transport.may_log_in_again = False
        with contextlib.suppress(Failure, *client_errors()):
            super().close()
        self.protocol = self.shell_id = None
        self._connected = False

    def _connect(self) -> Connection:
        if not self.protocol:
            self.protocol = self._winrm_connect()
            self._connected = True
        return self

    def _winrm_connect(self) -> Any:
        try:
            doubts = ("winrm_unreachable", "winrm_certificate_untrusted")
            return self._with_guest(self._log_in, *doubts, always=(_OTHER_CERTIFICATE,))
        except Failure as failure:
            raise unreachable(failure) from None

    def _log_in(self) -> Any:
        client = self.client()
        check_login(client.endpoint, client.login)
        _CALLED.add(client.endpoint.url)
        display.vvv(f"WINRM LOGIN as {client.login.user} at {client.endpoint.url}", host=self._winrm_host)
        protocol, self.shell_id = client.open_shell()
        return protocol

    def _winrm_run_command(self, *args: Any, **kwargs: Any) -> str:
        try:
            return super()._winrm_run_command(*args, **kwargs)
        except client_errors() as error:
            if getattr(error, "wsman_fault_code", None) != _SHELL_IS_GONE:
                raise
        self.reset()
        return super()._winrm_run_command(*args, **kwargs)

    def _winrm_exec(self, *args: Any, **kwargs: Any) -> tuple[int, bytes, bytes]:
        errors: tuple[type[Exception], ...] = (*client_errors(), AnsibleConnectionFailure)
        try:
            return super()._winrm_exec(*args, **kwargs)
        except Failure as failure:
            raise unreachable(failure) from None
        except errors as error:
            # The builtin turns a timeout into a failure of its own, which has no code.
            broke = any(isinstance(link, OSError) for link in causes(error)) and not hasattr(error, "failure")
            if not broke and getattr(error, "wsman_fault_code", None) != _SHELL_IS_GONE:
                raise
            lost = Failure(
                "winrm_connection_lost",
                f"The connection to {self._winrm_host} broke during a command: {innermost_reason(error)}.",
                fix="Check whether the host restarted or changed its address or firewall, then run again.",
            )
            raise unreachable(lost) from None

    def _endpoint(self, timeout: float) -> WinRmEndpoint:
        trusted = self._argument("ca_trust_path") or os.getenv("REQUESTS_CA_BUNDLE") or os.getenv("CURL_CA_BUNDLE")
        validates = self._winrm_kwargs.get("server_cert_validation", "validate") == "validate"
        return WinRmEndpoint(
            self._winrm_scheme,
            str(self._winrm_host),
            self._winrm_port,
            self._winrm_path,
            proxy=self._argument("proxy"),
            verify=validates and (trusted or True),
            pin=parse_pin(self.get_option("certificate")),
            timeout=timeout,
        )

    def _argument(self, name: str) -> str | None:
        text = str(self._winrm_kwargs.get(name) or "")
        return None if text.lower() in _UNSET else text

    def _patience(self, endpoint: WinRmEndpoint) -> Patience:
        reconnecting = endpoint.url in _CALLED
        wait = 0 if reconnecting else max(0, self.get_option("wait"))
        return Patience(wait, self.get_option("retry_pause"), self.get_option("domain_controller"), reconnecting)

    def _kerberos(self) -> KerberosWishes:
        if "kerberos" not in self._winrm_transport:
            return KerberosWishes()
        # winrm_check can be sent to another host than the task's.
        hints = realm_hints(self._host) if self._own_templar and "remote_addr" not in self._direct else RealmHints()
        runs_kinit = self._kerb_managed and bool(self.get_option("kinit_args"))
        return KerberosWishes(
            replace(hints, override=self._argument("kerberos_hostname_override")),
            self._argument("service") or "HTTP",
            delegates=boolean(self._winrm_kwargs.get("kerberos_delegation", False), strict=False),
            has_own_ticket=runs_kinit or not self._kerb_managed,
            kinit=partial(self._kerb_auth, self._winrm_user, self._winrm_pass) if runs_kinit else None,
        )

    def _tell(self, line: str) -> None:
        display.display(f"[{self._winrm_host}] {line}")
