"""The ways in which a node goes away, now or at one of its requests."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from . import qemu
from .state import State

# route, silence: only the client's way to it is gone, with a reset or without a word. The others are what has stopped.
How = Literal["route", "silence", "pveproxy", "node", "pmxcfs", "quorum"]


@dataclass
class Trigger:
    """Lets `after` requests to a node pass, or that many writes. Strikes before the next is handled, or once it was."""

    node: str
    strike: Callable[[], None]
    after: int = 0
    acted: bool = False
    writes: bool = False
    late: float = 0  # or it is handled this many seconds after the strike, as when it had to wait for a worker


class Outages:
    def __init__(self, state: State) -> None:
        self._state = state
        self._triggers: list[Trigger] = []
        self._mended = threading.Condition()
        self.connections: Counter[str] = Counter()  # by node
        self.strikes = 0

    def add(self, trigger: Trigger) -> None:
        with self._state.locked():
            self._triggers.append(trigger)

    def arrive(self, node: str, method: str) -> Trigger | None:
        with self._state.locked():
            counting = [each for each in self._triggers if each.node == node and not (each.writes and method == "GET")]
            for trigger in counting:
                trigger.after -= 1
            due = next((each for each in counting if each.after == -1), None)
            self.strikes += due is not None
            return due

    def lose(self, node: str, how: How) -> None:
        state = self._state
        with state.locked():
            state.lost[node] = how
            if how == "quorum":
                state.offline = state.offline | {node}
            if how == "node":
                for vm in [vm for vm in state.vms.values() if vm.node == node]:
                    qemu.power_off(state, vm)
                noticing = threading.Timer(state.timing["corosync"], self._notice, [node])
                noticing.daemon = True
                noticing.start()

    def mend(self) -> None:
        with self._state.locked():
            self._state.offline = self._state.offline - self._state.lost.keys()
            self._state.lost.clear()
            self._triggers.clear()
            self._state.changed.notify_all()
        with self._mended:
            self._mended.notify_all()

    def swallows(self, node: str) -> bool:
        """Whether nothing comes back from the node. A silent one keeps the caller until it is mended."""
        lost = self._state.lost.get(node)
        with self._mended:
            self._mended.wait_for(lambda: self._state.lost.get(node) != "silence")
        return lost in ("route", "silence", "pveproxy", "node")

    def _notice(self, node: str) -> None:
        """Its VMs keep the names that pvestatd last sent, as they do for some minutes."""
        with self._state.locked():
            if self._state.lost.get(node) == "node":
                self._state.offline = self._state.offline | {node}
