"""Runs the boothooks of user-data for real. What a script asks of cloud-init or of init is noted, for the guest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .cloud_config import load_mapping
from .disk import INSTANCE_ID, Disk
from .workspace import LinuxWorkspace

_ASKED = "/run/cloud-init/asked"
_CLOUD_INIT = "/run/bin/cloud-init"
_PROGRAMS = {
    _CLOUD_INIT: f"""#!/bin/sh
[ "$1 $2 $4 $5" = "single --name --frequency always" ] || exit 2
printf '%s\\0%s\\0' "$3" "$(cat "${{CLOUD_CFG:-/dev/null}}")" >>{_ASKED}
""",
    "/run/bin/reboot": f"#!/bin/sh\nprintf 'reboot\\0\\0' >>{_ASKED}\n",
}


@dataclass(frozen=True)
class Asked:
    modules: Sequence[tuple[str, Mapping[str, Any]]] = ()  # each with the config that outranks the guest's
    reboot: bool = False
    forgets_instance_id: bool = False


def run_boothooks(workspace: LinuxWorkspace, hooks: Sequence[str], disk: Disk, instance_id: str) -> Asked:
    """`disk` is as the last boot left it. As in cloud-init, a boothook that fails stops nothing."""
    semaphore = {"/var/lib/cloud/instance/sem/config_ssh": ""} if instance_id in disk.instances else {}
    scripts = {f"/var/lib/cloud/instance/boothooks/{number}": hook for number, hook in enumerate(hooks)}
    workspace.give({**_PROGRAMS, **scripts, **semaphore, INSTANCE_ID: f"{instance_id}\n", _ASKED: ""})
    for script in scripts:
        workspace.run(["sh", "-c", 'INSTANCE_ID=$1 timeout 10 "$0" || :', script, instance_id])
    return replace(take_asked(workspace), forgets_instance_id=not workspace.has(INSTANCE_ID))


def install_cloud_init(workspace: LinuxWorkspace) -> None:
    """For the agent's commands."""
    if not workspace.has(_ASKED):
        workspace.give({_CLOUD_INIT: _PROGRAMS[_CLOUD_INIT], _ASKED: ""})


def take_asked(workspace: LinuxWorkspace) -> Asked:
    words = workspace.take(_ASKED).split("\0")
    calls = [(name, load_mapping(text, name, [])) for name, text in zip(words[:-1:2], words[1::2], strict=True)]
    return Asked(
        modules=[call for call in calls if call[0] != "reboot"],
        reboot=any(name == "reboot" for name, _config in calls),
    )
