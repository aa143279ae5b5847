"""A run in this process, whose tasks share what a real run's do, and a sweep that loses something at each request."""

import copy
import json
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import pytest

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.settings import resolve_settings
from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.binding import PROVISION
from ansible_collections.drawbridge.proxmox.plugins.module_utils._fleet.module import PLAN
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve import api
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.session import Invocation, open_session
from ansible_collections.drawbridge.proxmox.plugins.module_utils._pve.sharing import Sharing
from ansible_collections.drawbridge.proxmox.plugins.module_utils._runner import Module, execute
from ansible_collections.drawbridge.proxmox.plugins.module_utils._ssh.broker.server import Broker
from lab.network import in_background
from support.modules import config_of, guests, writes


def wait_for_late_writes(monkeypatch: pytest.MonkeyPatch, seconds: float) -> None:
    monkeypatch.setattr(api, "_LATE_WRITE_SECONDS", seconds)


class OneRun:
    """A direct way to the API needs only the directory of the broker's socket. A bastion needs `broker` to listen."""

    def __init__(self, site: Any, folder: Path, broker: str | None = None, **settings: Any) -> None:
        self.settings = resolve_settings({"bastion": "none", **settings}, {}, site.env)
        self.warnings: list[str] = []
        self._directory = Path(tempfile.mkdtemp(dir=folder))
        self._broker = broker or str(self._directory / "broker")

    def task(self, module: Module, /, **options: Any) -> dict[str, Any]:
        return json.loads(json.dumps(execute(module, {**options, **self.settings}, self.invocation())))

    def api(self) -> Any:
        """That of a new fork."""
        return open_session(self.settings, self.invocation()).cluster.api

    def plan(self, vms: list[dict[str, Any]]) -> list[dict[str, Any]]:
        result = self.task(PLAN, vms=vms, fingerprints=True)
        assert result.get("problems") == [], result
        return result["plan"]["vms"]

    def apply(self, vms: list[dict[str, Any]], entries: list[dict[str, Any]]) -> list[str]:
        """The message of each failure."""
        pairs = zip(vms, entries, strict=True)
        results = [self.task(PROVISION, **each, planned=entry, bound=True) for each, entry in pairs]
        return [f"{each['code']}: {each['msg']}" for each in results if each.get("failed")]

    def up(self, vms: list[dict[str, Any]]) -> list[str]:
        return self.apply(vms, self.plan(vms))

    def invocation(self) -> Invocation:
        sharing = Sharing(self._directory, "task")
        return Invocation(warn=self.warnings.append, broker_socket=lambda: self._broker, sharing=sharing)


@contextmanager
def listening_broker() -> Iterator[str]:
    """The socket of a broker in this process."""
    with closing(Broker()) as broker, socket.socket(socket.AF_UNIX) as listener, tempfile.TemporaryDirectory() as own:

        def accept() -> None:
            with suppress(OSError):
                while True:
                    in_background(broker.serve, listener.accept()[0])

        listener.bind(f"{own}/broker")
        listener.listen()
        accepting = in_background(accept)
        try:
            yield f"{own}/broker"
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            accepting.join()


def each_request(site: Any, step: int = 1) -> Iterator[int]:
    """Counts up, each time with the cluster as it is now, until the loss that the loop's body asks for stays away."""
    reset, outages = resetting(site), site.cluster.outages
    for number in count(step=step):
        strikes = outages.strikes
        yield number
        reset()
        if outages.strikes == strikes:
            return


def resetting(site: Any) -> Callable[[], None]:
    state = site.cluster.state
    saved = copy.deepcopy((state.vms, state.storages._volumes))

    def reset() -> None:
        site.cluster.mend()
        with state.locked():
            state.changed.wait_for(lambda: all(task.result for task in state.tasks.values()))
            state.vms, state.storages._volumes = copy.deepcopy(saved)
            state.tasks.clear()
            state.stats.clear()
            state.take_stats()

    return reset


def undisturbed(site: Any, run: Callable[[], list[str]]) -> dict[str, Any]:
    """The outcome when nothing is lost. The cluster is then as before."""
    reset, expected = resetting(site), outcome(site, run)
    reset()
    assert expected["writes"] and not expected["failures"], expected
    return expected


def outcome(site: Any, run: Callable[[], list[str]]) -> dict[str, Any]:
    """What failed, each write that Proxmox handled, and the VMs that there are then."""
    mark = len(site.requests())
    failures = run()
    site.cluster.mend()
    vms = [(each["name"], each["node"], each["status"], sorted(config_of(site, each))) for each in guests(site)]
    return {"failures": failures, "writes": [each.split("/content/")[0] for each in writes(site, mark)], "vms": vms}
