"""What the cluster and the guest agent know of the way into a guest over SSH."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from .._core.errors import Failure
from .._pve.cluster import same_name
from .._pve.guest.boot_record import STRANGER, boot_record
from .._pve.guest.owners import known_owner
from .._pve.guest.source import host_key_alias
from .._ssh.broker.known_hosts import parse_public_key
from .._vm.boot.guest import HOST_KEY_FILES
from .._vm.boot.provisioning import STATUS_FILE
from .asking import Asking, Premature
from .target import AddressWish, is_final


def describe(asking: Asking, wish: AddressWish | None, *, needs_key: bool) -> dict[str, Any]:
    """Without a `wish`, no address is asked for. `no_key` is the failure that kept the host key from being read."""
    vm = asking.vm
    if not vm.has_agent:
        asking.require_running()
    found = {
        "vmid": vm.vmid,
        "label": str(vm),
        "address": wish and asking.address(wish),
        "user": vm.config.get("ciuser", "").strip(),
        "windows": vm.windows,
        "alias": host_key_alias(vm) if vm.uuid else None,
        "is_marked": known_owner(vm) is not None,
    }
    # Windows keeps its keys elsewhere.
    if not needs_key or vm.windows:
        return found
    if not vm.has_agent:
        return {**found, "has_a_stranger": STRANGER in boot_record(vm)}
    try:
        return {**found, "key": asking.until_answered(lambda: _host_key(asking))}
    except Failure as failure:
        if is_final(failure.code):
            raise
        return {**found, "no_key": failure.as_result()}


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
