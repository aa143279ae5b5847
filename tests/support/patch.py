"""A patch in this process, as the playbook's tasks take it, over guests whose disks hold a list of words."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.module_utils._roll.patch.marks import new_name
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.patching import Patching
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._play.turns import Job
from lab.pve import standalone
from support.fleet import planned
from support.modules import call, vm
from support.rebuilt import template
from support.roll import AgentsOnly

DB = {"name": "db", "owner": "lab", "state": "started", "clone": "old", "timeout": 2}
PATH = "/nodes/pve1/qemu/100"


class Writing(AgentsOnly):
    def __init__(self) -> None:
        self.words: dict[tuple[str, str | None], list[str]] = defaultdict(list)

    def save(self, disk_id: str, snapshot: str) -> None:
        self.words[disk_id, snapshot] = [*self.words[disk_id, None]]

    def restore(self, disk_id: str, snapshot: str) -> None:
        self.words[disk_id, None] = [*self.words[disk_id, snapshot]]

    def forget(self, disk_id: str, snapshot: str) -> None:
        self.words.pop((disk_id, snapshot), None)


@contextmanager
def with_a_vm(folder, version=9):
    with standalone(folder, version, Writing()) as site:
        site.cluster.set_timing(task=0, fork=0, agent_ping=0, shutdown=0, ha=0)
        template(site, "old", 9100)
        vm(site, **DB, node="pve1", vmid=100)
        yield site


def stored(site: Any) -> Any:
    return site.cluster.state.vms[100]


def disk(site: Any) -> list[str]:
    state = site.cluster.state
    return state.hypervisor.words[state.storages.find("pve1", stored(site).drives()["scsi0"].file).disk_id, None]


def forecast(site: Any, options: Mapping[str, Any] | None = None, job: str | None = "patch") -> dict[str, Any]:
    """The VM's entry in the plan, with the plan's findings."""
    result = planned(site, [options or DB], job=job, patch=["db"])
    return {**result["plan"]["vms"][0], "problems": result["problems"], "notices": result["notices"]}


def patch(
    site: Any,
    tasks: Callable[[], object] = lambda: None,
    *,
    before: Callable[[], object] = lambda: None,
    after: Callable[[], object] = lambda: None,
    warnings: list[str] | None = None,
) -> Job:
    """The hooks fail by raising a Failure."""
    options = {"after": None, "spare_vmid": None}
    job = Job("db", "patch", {"vmid": 100}, {"options": DB, "origins": {}}, options, False)
    job.patch = {"snapshot": new_name()}

    def run(module: Any, given: dict[str, Any]) -> dict[str, Any]:
        result = call(module, site.env, **given)
        (warnings if warnings is not None else []).extend(result["warnings"])
        return result

    turn = Patching(job, run)
    try:
        if turn.begin():
            before()
        turn.act()
        turn.snapshot()
        tasks()
        turn.patched()
        after()
        turn.finish()
    except Failure as failure:
        job.failure = failure.as_result()
        with suppress(Failure):
            if turn.undo():
                turn.finish()
    return job
