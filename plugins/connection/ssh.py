# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
name: ssh
short_description: Run tasks over SSH through bastions, with one login per hop
version_added: 0.1.0
description:
  - Runs commands and transfers files by SFTP or C(dd) on POSIX hosts, directly or through O(bastion).
  - All forks of a run share one login to each bastion and host, with each other and with this collection's modules.
  - Each hop is resolved with the OpenSSH client configuration, and its host key is checked. C(-v) prints the route.
  - For a host with C(provision_vm), or one from P(drawbridge.proxmox.vms#inventory), it looks up the address, the user
    and the host key.
author: The drawbridge.proxmox maintainers (!UNKNOWN)
requirements:
  - paramiko
extends_documentation_fragment:
  - drawbridge.proxmox.guest
  - drawbridge.proxmox.route
options:
  host:
    description: The address or name of the host. Behind bastions, the last one resolves the name.
    type: str
    default: inventory_hostname
    vars:
      - name: inventory_hostname
      - name: ansible_host
      - name: ansible_ssh_host
  port:
    description: The SSH port. The default is the C(Port) in your SSH configuration, or else 22.
    type: int
    ini:
      - {section: defaults, key: remote_port}
    env:
      - name: ANSIBLE_REMOTE_PORT
    vars:
      - name: ansible_port
      - name: ansible_ssh_port
    keyword:
      - name: port
  remote_user:
    description:
      - The account to log in to.
      - The default is the VM's cloud-init user, then the C(User) in your SSH configuration, then your own user name.
    type: str
    ini:
      - {section: defaults, key: remote_user}
    env:
      - name: ANSIBLE_REMOTE_USER
    vars:
      - name: ansible_user
      - name: ansible_ssh_user
    cli:
      - name: user
    keyword:
      - name: remote_user
  password:
    description: The account's password. Never sent to a bastion.
    type: str
    secret: true
    vars:
      - name: ansible_password
      - name: ansible_ssh_pass
      - name: ansible_ssh_password
  private_key_file:
    description: A private key for the host, offered before those of the SSH agent and the SSH configuration.
    type: path
    ini:
      - {section: defaults, key: private_key_file}
    env:
      - name: ANSIBLE_PRIVATE_KEY_FILE
    vars:
      - name: ansible_private_key_file
      - name: ansible_ssh_private_key_file
    cli:
      - name: private_key_file
        option: --private-key
  private_key:
    description: Like O(private_key_file), but the key's text.
    type: str
    secret: true
    env:
      - name: ANSIBLE_PRIVATE_KEY
    vars:
      - name: ansible_private_key
      - name: ansible_ssh_private_key
  private_key_passphrase:
    description: The passphrase of the private key for the host. The default is O(ssh_passphrase).
    type: str
    secret: true
    env:
      - name: ANSIBLE_PRIVATE_KEY_PASSPHRASE
    vars:
      - name: ansible_private_key_passphrase
      - name: ansible_ssh_private_key_passphrase
  host_keys:
    description:
      - The host's public keys or their SHA256 fingerprints, as a list.
      - If set, the host must show one of them, whatever known_hosts and the checking options say.
    type: raw
    vars:
      - name: proxmox_host_keys
  host_key_checking:
    description: V(false) turns off the check of the host's key. The bastions follow O(ssh_host_key_checking) alone.
    type: bool
    default: true
    ini:
      - {section: defaults, key: host_key_checking}
      - {section: ssh_connection, key: host_key_checking}
    env:
      - name: ANSIBLE_HOST_KEY_CHECKING
      - name: ANSIBLE_SSH_HOST_KEY_CHECKING
    vars:
      - name: ansible_host_key_checking
      - name: ansible_ssh_host_key_checking
  ssh_common_args:
    description:
      - Arguments of C(ssh), such as C(-o ProxyJump=bastion), which count like lines of the SSH configuration.
      - O(bastion) wins over a proxy that is named here.
    type: str
    default: ""
    ini:
      - {section: ssh_connection, key: ssh_common_args}
    env:
      - name: ANSIBLE_SSH_COMMON_ARGS
    vars:
      - name: ansible_ssh_common_args
    cli:
      - name: ssh_common_args
  ssh_extra_args:
    description: More arguments, like O(ssh_common_args).
    type: str
    default: ""
    ini:
      - {section: ssh_connection, key: ssh_extra_args}
    env:
      - name: ANSIBLE_SSH_EXTRA_ARGS
    vars:
      - name: ansible_ssh_extra_args
    cli:
      - name: ssh_extra_args
  ssh_args:
    description: More arguments, like O(ssh_common_args).
    type: str
    default: ""
    ini:
      - {section: ssh_connection, key: ssh_args}
    env:
      - name: ANSIBLE_SSH_ARGS
    vars:
      - name: ansible_ssh_args
  pipelining:
    description:
      - Send each module on standard input instead of copying it first.
      - Turn it off for hosts whose sudoers has C(requiretty).
    type: bool
    default: true
    ini:
      - {section: defaults, key: pipelining}
      - {section: connection, key: pipelining}
      - {section: ssh_connection, key: pipelining}
    env:
      - name: ANSIBLE_PIPELINING
      - name: ANSIBLE_SSH_PIPELINING
    vars:
      - name: ansible_pipelining
      - name: ansible_ssh_pipelining
"""

EXAMPLES = """
- name: Reach guests behind a bastion
  hosts: web
  vars:
    ansible_connection: drawbridge.proxmox.ssh
    ansible_user: ops
    proxmox_bastion: ops@bastion.example.com
  tasks:
    - name: Check that the host answers
      ansible.builtin.ping:
"""

import contextlib
import os
import secrets
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError, AnsibleFileNotFound
from ansible.plugins.connection import ConnectionBase
from ansible.utils.display import Display

from ..module_utils._core.errors import Failure, invalid_option
from ..module_utils._core.ssh_settings import ROUTE_SETTINGS
from ..module_utils._ssh.remote import Remote
from ..module_utils._ssh.shared.route import Endpoint, Route, endpoint, parse_credentials, parse_host_keys, parse_route
from ..plugin_utils._controller.become import escalate
from ..plugin_utils._controller.broker import gateway_for, settings_of
from ..plugin_utils._controller.failures import failed, unreachable
from ..plugin_utils._reach.guided import Guided
from ..plugin_utils._reach.host import GuestHost
from ..plugin_utils._reach.ssh_options import ssh_options

display = Display()

_HOST_WAS_REACHED = ("remote_file_", "become_")
_MAY_HAVE_CHANGED = ("ssh_unreachable", "host_key_unknown", "ssh_auth_failed")
_BECOME_SECONDS = 30


class Connection(Guided, ConnectionBase):
    transport = "drawbridge.proxmox.ssh"
    has_pipelining = True

    _current: Remote | None = None

    def _connect(self) -> Connection:
        with self._remote() as remote:
            remote.connect()
        self._connected = True
        return self

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        display.vvv(f"EXEC {cmd}", host=self.get_option("host"))
        become = (
            self.become if sudoable and self.become and self.become.success and self.become.success in cmd else None
        )
        # su and sudo's requiretty need a terminal, which would garble a module sent on standard input.
        terminal = become is not None and not in_data
        with self._remote() as remote, remote.start(cmd, terminal=terminal) as command:
            if become:
                escalate(command, become, max(self.get_option("ssh_timeout") or 0, _BECOME_SECONDS))
            return command.finish(in_data or b"")

    def put_file(self, in_path: str, out_path: str) -> None:
        display.vvv(f"PUT {in_path} TO {out_path}", host=self.get_option("host"))
        try:
            source = Path(os.fsdecode(in_path)).open("rb")  # noqa: SIM115  (only its own errors are caught)
        except OSError:
            raise AnsibleFileNotFound(f"file or module does not exist or cannot be read: {in_path}") from None
        with source, self._remote() as remote:
            remote.upload(source, os.fsdecode(out_path), os.fstat(source.fileno()).st_mode & 0o777 | 0o600)

    def fetch_file(self, in_path: str, out_path: str) -> None:
        display.vvv(f"FETCH {in_path} TO {out_path}", host=self.get_option("host"))
        target = Path(os.fsdecode(out_path)).resolve()
        partial = target.with_name(f".tmp-{secrets.token_hex(8)}")
        try:
            with partial.open("xb") as stream, self._remote() as remote:
                if target.exists():
                    partial.chmod(target.stat().st_mode & 0o777)
                remote.download(os.fsdecode(in_path), stream)
            partial.replace(target)
        except OSError as error:
            raise AnsibleError(f"Cannot write {target}: {error.strerror}.") from None
        finally:
            partial.unlink(missing_ok=True)

    def reset(self) -> None:
        # `meta: reset_connection` runs in the main process, where an error would end the play for every host.
        with contextlib.suppress(Failure):
            self._recall_guest()
            gateway_for(self).host(self._endpoint()).reset()
        self._current = None
        self._connected = False

    def close(self) -> None:
        """Leave the login with the broker, for the next task."""
        self._connected = False

    def set_options(self, *args: Any, **kwargs: Any) -> None:
        super().set_options(*args, **kwargs)
        self._current = None

    def route(self, agent_socket: str) -> Route:
        """The way that a task would take, with no login."""
        self.find_guest()
        return replace(parse_route(settings_of(self, ROUTE_SETTINGS), agent_socket), target=self._endpoint())

    def _found(self, host: GuestHost) -> Mapping[str, Any]:
        return ssh_options(host, self._endpoint(), self.get_option, self._recall)

    def _open(self) -> Remote:
        remote = gateway_for(self).host(self._endpoint())
        if self._may_find:
            # Only a failure to log in is safe to follow with another address or key.
            remote.connect()
        return remote

    @contextlib.contextmanager
    def _remote(self) -> Iterator[Remote]:
        try:
            # A guest that is starting may get its own keys between the question and the login.
            self._current = self._current or self._with_guest(
                self._open, *_MAY_HAVE_CHANGED, always=("host_key_changed",)
            )
            yield self._current
        except Failure as failure:
            self._current = None
            raise (failed if failure.code.startswith(_HOST_WAS_REACHED) else unreachable)(failure) from None

    def _endpoint(self) -> Endpoint:
        option = self.get_option
        credentials = {name: option(name) for name in ("private_key_file", "private_key", "password")}
        credentials["password"] = credentials["password"] or self._play_context.password
        try:
            words = shlex.split(
                " ".join(option(name) or "" for name in ("ssh_args", "ssh_common_args", "ssh_extra_args"))
            )
        except ValueError as error:
            raise invalid_option(
                f"The SSH arguments cannot be split: {error}.", fix="Check the quotes in ansible_ssh_common_args."
            ) from None
        return endpoint(
            option("host"),
            option("port"),
            option("remote_user"),
            credentials=parse_credentials({**credentials, "passphrase": option("private_key_passphrase")}),
            host_keys=parse_host_keys(option("host_keys")),
            host_key_checking=None if option("host_key_checking") else "off",
            ssh_args=tuple(words),
        )
