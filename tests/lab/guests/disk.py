"""What a Linux guest remembers between boots, and how cloud-init changes it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

from ..keys import KeyPair, make_host_keys
from ..machine import Boot
from .addressing import Requests, read_requests
from .cloud_config import Seed
from .keyring import Keyring

USER_DATA = "/var/lib/cloud/instance/user-data.txt"
INSTANCE_ID = "/var/lib/cloud/data/instance-id"
RESULT = "/run/cloud-init/result.json"
STATUS = "/run/cloud-init/status.json"
# Written in place of the others when cloud-init finds no data source.
DISABLED = "/run/cloud-init/disabled"


@dataclass(frozen=True)
class Disk:
    host_keys: Mapping[str, KeyPair]
    host_name: str = "localhost"
    instance_id: str | None = None  # that of the last boot
    instances: Mapping[str, float] = field(default_factory=dict)  # when it provisioned itself under each id
    accounts: tuple[str, ...] = ()
    config: Mapping[str, Any] = field(default_factory=dict)  # the cloud-config of the last boot
    requests: Requests = field(default_factory=lambda: {0: ["dhcp"]})


def run_local_stage(disk: Disk, seed: Seed, boot: Boot) -> Disk:
    """The host name follows the drive at every boot, and the network only if the last had another instance id."""
    requests = disk.requests if seed.instance_id == disk.instance_id else read_requests(boot.cloud_init, boot.macs)
    return replace(disk, host_name=seed.host_name or disk.host_name, instance_id=seed.instance_id, requests=requests)


def run_modules(disk: Disk, seed: Seed, keyring: Keyring, now: float) -> Disk:
    """Once for each instance id."""
    disk = replace(disk, config=seed.config)
    if seed.instance_id in disk.instances:
        return disk
    for module in ("users_groups", "ssh"):
        disk = run_module(disk, module, seed.config, seed.users, keyring)
    return replace(disk, instances={**disk.instances, seed.instance_id: now})


def run_module(
    disk: Disk, name: str, config: Mapping[str, Any], users: Mapping[str, tuple[str, ...]], keyring: Keyring
) -> Disk:
    if name == "users_groups":
        return replace(disk, accounts=tuple(dict.fromkeys((*disk.accounts, *users))))
    if name != "ssh":
        return disk
    for account in users.keys() & disk.accounts:
        keyring.add(account, users[account])
    return replace(disk, host_keys=make_host_keys(disk.host_name)) if config.get("ssh_deletekeys", True) else disk


def cloud_init_files(seed: Seed, boot: Boot, disk: Disk, *, is_first_boot: bool) -> dict[str, str]:
    """Return the files that cloud-init leaves behind when it has finished. A later boot forgets the first's errors."""
    source, errors = "DataSourceNoCloud [seed=/dev/sr0]", seed.errors if is_first_boot else ()
    levels = {"WARNING": seed.warnings, "DEPRECATED": seed.deprecations}
    stage = {"errors": (), "recoverable_errors": {}, "start": 0.1, "finished": 0.5}
    init = stage | {"errors": errors, "recoverable_errors": {level: each for level, each in levels.items() if each}}
    stages = {"init-local": stage, "init": init, "modules-config": stage, "modules-final": stage}
    jobs = ["consume_data", *(["config_power_state_change"] if "power_state" in seed.config else [])]
    return {
        RESULT: json.dumps({"v1": {"datasource": source, "errors": errors}}, indent=1) + "\n",
        STATUS: json.dumps({"v1": {"datasource": source, **stages, "stage": None}}, indent=1) + "\n",
        **{f"/var/lib/cloud/instance/sem/{job}": f"512: {disk.instances[seed.instance_id]}\n" for job in jobs},
        "/var/lib/cloud/instance/cloud-config.txt": f"#cloud-config\n{yaml.safe_dump(dict(seed.config))}",
        USER_DATA: boot.cloud_init["user-data"],
        "/var/lib/cloud/instance/vendor-data.txt": boot.cloud_init.get("vendor-data", ""),
        INSTANCE_ID: f"{seed.instance_id}\n",
    }
