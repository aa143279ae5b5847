"""Guests for the agent connection: through ansible-playbook, or through its session without starting Ansible."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import parse_login, resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.api import Api
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.cluster import Cluster
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.guest.lookup import Lookup
from ansible_collections.drawbridge.proxmox.plugins.module_utils._scout.locating import find_vm
from ansible_collections.drawbridge.proxmox.plugins.module_utils._scout.target import Target
from ansible_collections.drawbridge.proxmox.plugins.module_utils._ssh.gateway import Gateway
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._agent import posix
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._agent.channel import Channel
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._agent.model import Dialect
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._agent.session import AgentSession
from lab import Lab
from support.ansible import Run, playbook

DEBIAN, WINDOWS = 9000, 9001


def clone(lab: Lab, vmid: int, name: str, *, template: int = DEBIAN, start: bool = True, **config: Any) -> None:
    """A VM with no NIC."""
    lab.cluster.call("POST", f"/nodes/pve1/qemu/{template}/clone", newid=vmid, name=name)
    lab.cluster.call("PUT", f"/nodes/pve1/qemu/{vmid}/config", delete="net0", **config)
    if start:
        lab.cluster.call("POST", f"/nodes/pve1/qemu/{vmid}/status/start")


@contextmanager
def session_to(lab: Lab, vmid: int, dialect: Dialect = posix, patience: float = 20) -> Iterator[AgentSession]:
    settings = resolve_settings({}, {}, lab.env)
    with closing(Gateway(settings)) as gateway:
        api = Api(parse_login(settings), gateway)
        yield AgentSession(
            Channel(api, lambda: find_vm(Lookup(Cluster(api), 5), Target(vmid, None)), patience), dialect
        )


def play(env: Mapping[str, str], hosts: Mapping[str, Any], tasks: Sequence[Mapping[str, Any]], *args: str) -> Run:
    shared = {"ansible_connection": "drawbridge.proxmox.agent", "ansible_python_interpreter": "/usr/bin/python3"}
    plays = [{"hosts": "all", "gather_facts": False, "tasks": tasks}]
    return playbook(env, plays, *args, inventory={"all": {"vars": shared, "hosts": hosts}})


def by_task(run: Run) -> dict[str, dict[str, Any]]:
    return {each.task: each.result for each in run.results}


def by_host(run: Run) -> dict[str, dict[str, Any]]:
    return {each.host: each.result for each in run.results}
