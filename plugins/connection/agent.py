# Copyright: the drawbridge.proxmox maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = """
name: agent
short_description: Run tasks through the QEMU guest agent, with no network to the guest
version_added: 0.1.0
description:
  - Runs commands and transfers files in Linux and Windows VMs through the Proxmox VE API, and so through O(bastion).
  - Everything runs as the agent's account, C(root) or C(SYSTEM), whatever C(ansible_user) says.
  - The VM is the one in O(vmid), or else the one that the C(provision) role or the C(vms) inventory found, or else the
    one that C(provision_vm) declares, or else the one with the host's inventory name.
  - A command whose answer is lost is not sent again. The host is then unreachable, with the code
    C(guest_command_lost).
author: The drawbridge.proxmox maintainers (!UNKNOWN)
requirements:
  - proxmoxer
  - requests
  - paramiko and PySocks, for bastions
notes:
  - The API user needs C(VM.Audit) on the VM, and C(VM.GuestAgent.Unrestricted) on Proxmox VE 9 or C(VM.Monitor) on 8.
  - A setting without a variable comes from C(PROXMOX_*), then from C(PROXMOX_VE_*), as in the modules.
extends_documentation_fragment:
  - drawbridge.proxmox.route
options:
  api_host:
    description: Name, address or URL of any node of the cluster, or a list of several. Also read from E(PROXMOX_HOST).
    type: raw
    vars:
      - name: proxmox_api_host
  api_port:
    description: Port of the API. Also read from E(PROXMOX_PORT).
    type: raw
    vars:
      - name: proxmox_api_port
  api_user:
    description: User with realm. Also read from E(PROXMOX_USER).
    type: raw
    vars:
      - name: proxmox_api_user
  api_password:
    description: Password of O(api_user). A token wins over a password. Also read from E(PROXMOX_PASSWORD).
    type: raw
    vars:
      - name: proxmox_api_password
  api_otp:
    description: One-time code that is sent with O(api_password). Also read from E(PROXMOX_API_OTP).
    type: raw
    vars:
      - name: proxmox_api_otp
  api_token_id:
    description: Name of the API token, bare or as V(user@realm!name). Also read from E(PROXMOX_TOKEN_ID).
    type: raw
    vars:
      - name: proxmox_api_token_id
  api_token_secret:
    description: Secret of the API token. Also read from E(PROXMOX_TOKEN_SECRET).
    type: raw
    vars:
      - name: proxmox_api_token_secret
  ca_path:
    description: File with the CA that signed the API's certificate. Also read from E(PROXMOX_CA_PATH).
    type: raw
    vars:
      - name: proxmox_ca_path
  api_fingerprint:
    description: SHA-256 fingerprint of the API's certificate, to trust it and no other. Or a list of several.
    type: raw
    vars:
      - name: proxmox_api_fingerprint
  validate_certs:
    description: Whether to verify the API's certificate. Also read from E(PROXMOX_VALIDATE_CERTS).
    type: raw
    vars:
      - name: proxmox_validate_certs
  api_min_tls:
    description: V(1.3) refuses TLS 1.2. Also read from E(PROXMOX_API_MIN_TLS).
    type: raw
    vars:
      - name: proxmox_api_min_tls
  api_timeout:
    description: Seconds to wait for one answer of the API. Also read from E(PROXMOX_API_TIMEOUT).
    type: raw
    vars:
      - name: proxmox_api_timeout
  vmid:
    description: The id of the VM, if it cannot be found by the host's name or declaration.
    type: raw
    vars:
      - name: proxmox_vmid
  owner:
    description: The VM's owner. If it is set, another owner's VM with the host's name is never used.
    type: raw
    vars:
      - name: provision_owner
  agent_timeout:
    description: Seconds that the agent may be silent, as during a boot. It does not limit how long a command runs.
    type: int
    default: 60
    env:
      - name: PROXMOX_AGENT_TIMEOUT
    vars:
      - name: proxmox_agent_timeout
  pipelining:
    description: Send each module on standard input instead of copying it first. Windows modules always go that way.
    type: bool
    default: true
    ini:
      - {section: defaults, key: pipelining}
      - {section: connection, key: pipelining}
    env:
      - name: ANSIBLE_PIPELINING
    vars:
      - name: ansible_pipelining
"""

EXAMPLES = """
- name: Repair a guest that has lost its network
  hosts: web01
  vars:
    ansible_connection: drawbridge.proxmox.agent
  tasks:
    - name: Restart the network
      ansible.builtin.systemd_service:
        name: systemd-networkd
        state: restarted
"""

import contextlib
import os
import secrets
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError, AnsibleFileNotFound
from ansible.plugins.connection import ConnectionBase
from ansible.plugins.loader import get_shell_plugin
from ansible.utils.display import Display

from ..module_utils._core.errors import Failure
from ..module_utils._pve.cluster import Cluster
from ..module_utils._pve.guest.model import Vm
from ..module_utils._scout.search import search
from ..module_utils._scout.target import Target
from ..plugin_utils._agent import posix, windows
from ..plugin_utils._agent.channel import Channel, no_agent
from ..plugin_utils._agent.session import AgentSession
from ..plugin_utils._controller.clusters.ways import look_apart
from ..plugin_utils._controller.failures import failed, unreachable
from ..plugin_utils._controller.listed import all_sources
from ..plugin_utils._reach.cluster import open_cluster
from ..plugin_utils._reach.guided import Guided
from ..plugin_utils._reach.host import GuestHost
from ..plugin_utils._reach.memory import Answer

display = Display()

_HOST_WAS_REACHED = ("remote_file_", "guest_output_")


class Connection(Guided, ConnectionBase):
    transport = "drawbridge.proxmox.agent"
    has_pipelining = True
    has_tty = False

    _current: AgentSession | None = None
    _vm: Target | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._given_shell = self._shell
        self._speak(is_windows=False)

    def set_options(self, *args: Any, **kwargs: Any) -> None:
        self._current = self._vm = None
        vars(self).pop("_cluster", None)
        self._speak(is_windows=False)
        super().set_options(*args, **kwargs)

    def is_pipelining_enabled(self, wrap_async: bool = False) -> bool:
        return self._is_windows or super().is_pipelining_enabled(wrap_async)

    def _connect(self) -> Connection:
        with self._session():
            return self

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        with self._session() as session:
            display.vvv(f"EXEC {cmd}", host=str(self._vm))
            outcome = session.run(cmd, in_data or b"")
        return outcome.status, outcome.stdout, outcome.stderr

    def put_file(self, in_path: str, out_path: str) -> None:
        try:
            source = Path(os.fsdecode(in_path)).open("rb")  # noqa: SIM115  (only its own errors are caught)
        except OSError:
            raise AnsibleFileNotFound(f"file or module does not exist or cannot be read: {in_path}") from None
        with source, self._session() as session:
            display.vvv(f"PUT {in_path} TO {out_path}", host=str(self._vm))
            session.put(source, os.fstat(source.fileno()).st_size, os.fsdecode(out_path))

    def fetch_file(self, in_path: str, out_path: str) -> None:
        target = Path(os.fsdecode(out_path)).resolve()
        partial = target.with_name(f".tmp-{secrets.token_hex(8)}")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("xb") as stream, self._session() as session:
                display.vvv(f"FETCH {in_path} TO {out_path}", host=str(self._vm))
                if target.exists():
                    partial.chmod(target.stat().st_mode & 0o777)
                session.fetch(os.fsdecode(in_path), stream)
            partial.replace(target)
        except OSError as error:
            raise AnsibleError(f"Cannot write {target}: {error.strerror}.") from None
        finally:
            partial.unlink(missing_ok=True)

    def reset(self) -> None:
        self.close()

    def close(self) -> None:
        self._current = None
        self._connected = False

    def _speak(self, *, is_windows: bool) -> None:
        """Tell Ansible what to build its commands and choose its modules for."""
        self._is_windows = is_windows = is_windows or getattr(self._given_shell, "_IS_WINDOWS", False)
        self._shell = get_shell_plugin(shell_type="powershell") if is_windows else self._given_shell
        self.module_implementation_preferences = (".ps1", ".exe", "") if is_windows else ("",)
        self.always_pipeline_modules = self.has_native_async = is_windows
        self.allow_executable = not is_windows
        # With this, `become: true` needs no sudo in the guest.
        self.default_user = "SYSTEM" if is_windows else "root"

    @property
    def _may_find(self) -> bool:
        return self._own_templar is not None

    def _found(self, host: GuestHost) -> Mapping[str, Any]:
        def ask() -> Answer:
            vm = self._search(host.target)
            name = vm.name if host.target.name else None
            return {"vmid": vm.vmid, "name": name, "windows": vm.windows, "uuid": vm.uuid, "node": vm.node}

        self._speak(is_windows=host.target.windows)
        self._vm = Target(**self._recall([self._settings, host.target], ask))
        self._speak(is_windows=self._vm.windows)
        return {}

    @property
    def _settings(self) -> dict[str, Any]:
        """The token that listed a host need not be one that may run commands. But the environment has one cluster's."""
        own = self._host.own_settings
        return own if "api_host" in own and not look_apart(all_sources()) else self._host.settings

    def _search(self, target: Target) -> Vm:
        return search(self._cluster, target, self.get_option("agent_timeout"))

    @cached_property
    def _cluster(self) -> Cluster:
        return open_cluster(self._host, self._settings)

    @contextlib.contextmanager
    def _session(self) -> Iterator[AgentSession]:
        try:
            self._current = self._current or self._with_guest(self._open)
            self._connected = True
            yield self._current
        except Failure as failure:
            raise (failed if failure.code.startswith(_HOST_WAS_REACHED) else unreachable)(failure) from None

    def _open(self) -> AgentSession:
        target = self._vm or self._host.target
        channel = Channel(self._cluster.api, lambda: self._search(target), self.get_option("agent_timeout"))
        if not channel.vm.has_agent and "agent" not in channel.vm.pending:
            raise no_agent(channel.vm)
        return AgentSession(channel, windows if self._is_windows else posix)
