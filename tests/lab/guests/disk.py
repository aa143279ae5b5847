"""What a Linux guest remembers between boots, and how cloud-init changes it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import yaml

from ..keys import KeyPair, make_host_keys
from ..machine import Boot
from .addressing import Requests, read_requests
from .cloud_config import Seed

USER_DATA = "/var/lib/cloud/instance/user-data.txt"
RESULT = "/run/cloud-init/result.json"
STATUS = "/run/cloud-init/status.json"
# Written in place of the others when cloud-init finds no data source.
DISABLED = "/run/cloud-init/disabled"


@dataclass(frozen=True)
class Disk:
    host_keys: Mapping[str, KeyPair]
    host_name: str = "localhost"
    instance_id: str | None = None
    provisioned_at: float | None = None
    users: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    requests: Requests = field(default_factory=lambda: {0: ["dhcp"]})


def run_cloud_init(disk: Disk, seed: Seed, boot: Boot, now: float) -> Disk:
    """The host name follows the drive at every boot; keys, accounts and the network only for a new instance."""
    disk = replace(disk, host_name=seed.host_name or disk.host_name)
    if seed.instance_id == disk.instance_id:
        return disk
    users = dict(disk.users)
    for name, keys in seed.users.items():
        users[name] = tuple(dict.fromkeys(users.get(name, ()) + keys))
    return replace(
        disk,
        instance_id=seed.instance_id,
        provisioned_at=now,
        host_keys=make_host_keys(disk.host_name),
        users=users,
        requests=read_requests(boot.cloud_init, boot.macs),
    )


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
        **{f"/var/lib/cloud/instance/sem/{job}": f"512: {disk.provisioned_at}\n" for job in jobs},
        "/var/lib/cloud/instance/cloud-config.txt": f"#cloud-config\n{yaml.safe_dump(dict(seed.config))}",
        USER_DATA: boot.cloud_init["user-data"],
        "/var/lib/cloud/instance/vendor-data.txt": boot.cloud_init.get("vendor-data", ""),
        "/var/lib/cloud/data/instance-id": f"{seed.instance_id}\n",
    }
