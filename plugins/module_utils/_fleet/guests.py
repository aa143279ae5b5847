"""One look at a guest, without waiting. One that is not ready is left to its host's own task."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from .._core.errors import Failure
from .._pve.guest import agent
from .._pve.guest.model import Vm
from .._pve.guest.watch import BOOT_SECONDS
from .._pve.session import Session
from .._vm.boot.guest import HOST_KEY_FILES
from .._vm.boot.provisioning import STATUS_FILE
from .._vm.boot.readiness import Readiness
from .._vm.managed import ManagedVm
from .._vm.plan import VmPlan
from .._vm.seed.model import asks_for_seed

# No wait would mend these.
BROKEN = ("cloud_init_failed", "cloud_init_skipped", "address_in_use")


def look_at_guest(session: Session, vm: ManagedVm, plan: VmPlan) -> dict[str, Any] | None:
    """What leads to the guest, or None if a task would have to wait for it. Raises if the guest is broken."""
    after = plan.vm
    if after is None:
        return {}
    try:
        if not plan.steps and _is_starting(session, vm, after):
            return None
        readiness = Readiness(session, vm.params, vm.before, after, plan.steps)
        return readiness.reach(after, plan.outlook, None)
    except Failure as failure:
        if failure.code in BROKEN:
            raise
        return None


@contextmanager
def reading_ahead(session: Session, vm: ManagedVm) -> Iterator[None]:
    """While a plan waits for its node's SSH, fetch what the look will ask for. The session remembers the answers."""
    before = vm.before
    with ThreadPoolExecutor(1) as thread:
        if before and before.interfaces and before.has_cloud_init and not before.windows and asks_for_seed(vm.params):
            files = (STATUS_FILE, HOST_KEY_FILES[0]) if vm.params["wait_for_cloud_init"] else ()
            thread.submit(lambda: [agent.file_content(session.cluster.api, before, file) for file in files])
        yield


def _is_starting(session: Session, vm: ManagedVm, after: Vm) -> bool:
    if after.status != "running" or after.windows or not vm.params["wait_for_cloud_init"]:
        return False
    if not after.as_running().has_agent:
        return after.uptime < BOOT_SECONDS
    # The answer is remembered, so a silent agent holds a worker only once.
    return after.interfaces is None and agent.interfaces(session.cluster.api, after) is None
