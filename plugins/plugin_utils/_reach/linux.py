"""The way into a guest over SSH: its address, its user, and what vouches for its host key."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils._core.errors import Failure
from ...module_utils._pve.cluster import same_name
from ...module_utils._pve.guest.boot_record import STRANGER, boot_record
from ...module_utils._pve.guest.model import Vm
from ...module_utils._pve.guest.owners import known_owner
from ...module_utils._pve.guest.source import host_key_alias
from ...module_utils._ssh.broker.known_hosts import entries_for, parse_public_key
from ...module_utils._ssh.shared.hops import Resolver
from ...module_utils._ssh.shared.route import Endpoint, parse_route
from ...module_utils._vm.boot.guest import HOST_KEY_FILES
from ...module_utils._vm.boot.provisioning import STATUS_FILE
from .._controller import first_use
from .._controller.run import display
from .asking import Asking, Premature
from .host import GuestHost
from .memory import Answer
from .search import is_final, open_cluster, search


@dataclass(frozen=True)
class SshQuestion:
    host: GuestHost
    endpoint: Endpoint  # as the inventory has it
    has_address: bool
    patience: float

    def ask(self) -> Answer:
        """`options` are the connection's, and go under those that the inventory gives."""
        try:
            cluster = open_cluster(self.host.settings, self.host.name)
            asking = Asking(cluster.api, search(cluster, self.host.target, self.patience), self.patience)
        except Failure as failure:
            if not self.has_address or is_final(failure):
                raise
            return {"options": self._without_pin(self.endpoint, None, failure)}
        vm = asking.vm
        if not vm.has_agent:
            asking.require_running()
        address = None if self.has_address else asking.address(self.host)
        trust = self._trust(asking, replace(self.endpoint, host=address or self.endpoint.host))
        user = vm.config.get("ciuser", "").strip()
        return {"vmid": vm.vmid, "options": {"host": address, "remote_user": user or None, **trust}}

    def _trust(self, asking: Asking, endpoint: Endpoint) -> dict[str, Any]:
        # Windows keeps its keys elsewhere, and is left to known_hosts as after up.
        if endpoint.host_keys or asking.vm.windows:
            return {}
        if not asking.vm.has_agent:
            return self._without_agent(endpoint, asking.vm)
        try:
            return {"host_keys": [asking.until_answered(lambda: _host_key(asking))]}
        except Failure as failure:
            if is_final(failure):
                raise
            return self._without_pin(endpoint, asking.vm, failure)

    def _without_pin(self, endpoint: Endpoint, vm: Vm | None, failure: Failure) -> dict[str, Any]:
        """A key that could not be read is never trusted on sight, unless the inventory itself says so."""
        options = {} if endpoint.host_keys else self._as_before(endpoint, vm)
        if options is None:
            raise Failure(
                failure.code,
                f"The host key of {self.host.name} cannot be read, and known_hosts has none for it. {failure.cause}",
                fix=f"{failure.fix} Or pin the key in proxmox_host_keys.",
            )
        display.warning(f"{self.host.name} is reached as its inventory and known_hosts say. {failure.cause}")
        return options

    def _without_agent(self, endpoint: Endpoint, vm: Vm) -> dict[str, Any]:
        if (options := self._as_before(endpoint, vm)) is not None:
            return options
        if STRANGER in boot_record(vm):
            return {"host_key_checking": True}
        is_ours = vm.uuid and (self.host.is_declared or known_owner(vm))
        if not is_ours or first_use.is_forbidden(endpoint.host, self._variable):
            return {}
        display.warning(f"{vm} has no guest agent, so the first host key seen at {endpoint.host} is trusted.")
        return {"more_args": first_use.arguments(host_key_alias(vm), accepts=True)}

    def _as_before(self, endpoint: Endpoint, vm: Vm | None) -> dict[str, Any] | None:
        """By the inventory's own policy, or by a key that is known. AWX turns checking off for every job."""
        if self.host.has(*first_use.HOST_KEY_VARIABLES):
            return {}
        is_known = self._known_hosts(endpoint)
        if vm and vm.uuid and is_known(host_key_alias(vm)):
            return {"more_args": first_use.arguments(host_key_alias(vm), accepts=False), "host_key_checking": True}
        return {"host_key_checking": True} if is_known(None) else None

    def _known_hosts(self, endpoint: Endpoint) -> Callable[[str | None], bool]:
        """Whether they have a name, or else the one that the connection would look for."""
        hop = Resolver().chain(replace(parse_route(self.host.own_settings, None), target=endpoint))[-1]
        files = (*hop.trust.user_files, *hop.trust.system_files)
        own = hop.trust.alias or (hop.host if hop.port == 22 else f"[{hop.host}]:{hop.port}")
        return lambda name: any(entry.marker != "@revoked" for entry in entries_for(name or own, files))

    def _variable(self, name: str) -> Any:
        return self.host.variables[name] if self.host.has(name) else None


def _host_key(asking: Asking) -> str:
    for file in HOST_KEY_FILES:
        if key := parse_public_key(line := asking.read(file) or ""):
            _refuse_the_templates(asking, made_on=line.strip().rpartition("@")[2])
            return key.line
    raise Premature(
        "host_key_unknown", f"{asking.vm} has no host key in /etc/ssh.", fix="Install an SSH server in the guest."
    )


def _refuse_the_templates(asking: Asking, made_on: str) -> None:
    """cloud-init replaces the keys after it has set the host name, so one with that name needs no further request."""
    vm = asking.vm
    if not vm.has_cloud_init or same_name(made_on.partition(".")[0], vm.name.partition(".")[0]):
        return
    with suppress(KeyError, TypeError, ValueError):
        if not json.loads(asking.read(STATUS_FILE) or "")["v1"]["init"]["finished"]:
            raise Premature(
                "cloud_init_timeout",
                f"cloud-init has yet to give {vm} host keys of its own.",
                fix="Run cloud-init status --long in the guest. If it is only slow, raise proxmox_agent_timeout.",
            )
