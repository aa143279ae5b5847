"""Flatcar guests: no cloud-init. Ignition makes the accounts at the first boot, and sshd's service the host keys."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..keys import make_host_keys
from .addressing import read_requests
from .cloud_config import load_mapping
from .disk import Disk
from .keyring import Keyring
from .linux import LinuxGuest

OS_RELEASE = 'NAME="Flatcar Container Linux by Kinvolk"\nID=flatcar\nID_LIKE=coreos\nVERSION_ID=4230.2.1\n'
# What Ignition was given, as it keeps it until the next boot.
IGNITION = "/run/ignition.json"
_CLOUD_CONFIG = "#cloud-config\n"


class FlatcarGuest(LinuxGuest):
    def files(self) -> Mapping[str, str]:
        files = {**super().files(), "/etc/os-release": OS_RELEASE}
        absent = ("/run/cloud-init/", *(() if self._ssh else ("/etc/ssh/",)))
        return {path: text for path, text in files.items() if not path.startswith(absent)}

    def _start_up(self) -> None:
        self._cloud_files = {}
        if self._disk.instance_id is None:
            config = _ignition(self._boot.cloud_init)
            self._cloud_files = {IGNITION: config} if config else {}
            self._disk = _first_boot(self._disk, json.loads(config or "{}"), self._boot.cloud_init, self._keyring)
        # Afterburn sets the network at every boot.
        self._disk = replace(self._disk, requests=read_requests(self._boot.cloud_init, self._boot.macs))
        self._come_up(None, is_first_boot=False)


def _ignition(drive: Mapping[str, str]) -> str | None:
    """The first of the two that is JSON."""
    for text in (drive.get("user-data", ""), drive.get("vendor-data", "")):
        try:
            json.loads(text)
        except ValueError:
            continue
        return text
    return None


def _first_boot(disk: Disk, config: Mapping[str, Any], drive: Mapping[str, str], keyring: Keyring) -> Disk:
    """Afterburn takes the host name, and keys for core, from user-data that is cloud-config."""
    user_data = drive.get("user-data", "")
    own = load_mapping(user_data, "user-data", []) if user_data.startswith(_CLOUD_CONFIG) else {}
    users = {
        each["name"]: tuple(each.get("sshAuthorizedKeys", ())) for each in config.get("passwd", {}).get("users", ())
    }
    users["core"] = (*users.get("core", ()), *own.get("ssh_authorized_keys", ()))
    for account, keys in users.items():
        keyring.add(account, keys)
    name = own.get("hostname", disk.host_name)
    return replace(disk, instance_id="ignited", host_name=name, host_keys=make_host_keys(name), accounts=tuple(users))
