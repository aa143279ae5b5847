"""Keeps a task's writes on the one VM that it planned for.

Every request names a VM by its id, and Proxmox gives a freed id to the next new VM. So each reading is compared with
the last, and each write either carries the digest of such a reading or comes straight after one.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from ..._core.errors import Failure
from ..._core.waiting import attempts
from ..api import Api
from ..cluster import Listed
from ..refusals import Refused
from ..tasks import await_running_tasks, write_and_wait
from .lookup import Lookup, vm_path
from .mark import owner_of, refuse_foreign
from .model import Vm

T = TypeVar("T")

# An answer that took longer describes the past. On a link where all are that slow, the last one has to do.
_PROMPT_SECONDS = 1
_LOOKS = 3


class Gone(Failure):
    """The VM is no longer there."""


class Tracker:
    def __init__(self, api: Api, lookup: Lookup, vm: Vm, timeout: float, owner: str | None = None) -> None:
        """With `owner`, a VM that has that owner's mark must keep it."""
        self.last = vm
        self._api = api
        self._lookup = lookup
        self._timeout = timeout
        self._owner = owner
        self._expected = vm
        self._stale = False

    def current(self) -> Vm:
        """The VM as it is after our last write."""
        return self.read() if self._stale else self.last

    def read(self, *, relist: bool = False) -> Vm:
        """Raises Gone. `relist` also learns the VM's pool."""
        last, vmid = self.last, int(self.last.vmid or 0)
        listed = Listed(vmid, last.node, last.name, None, pool=last.pool)
        now = self._lookup.by_id(vmid) if relist else self._lookup.read(listed)
        if now is None:
            raise vanished(str(last))
        if not (now.same_as(last) or now.same_as(self._expected)):
            raise replaced(str(last), now)
        if self._owner and owner_of(last) == self._owner:
            refuse_foreign(now, self._owner, removing=True)
        self.last, self._stale = now, False
        return now

    def confirmed(self) -> Vm:
        """The VM at this moment, for a write that takes no digest. Send that write next."""
        for _look in range(_LOOKS):
            vm = self.current()
            # A VM that is being destroyed looks whole until the end, and our write would queue behind that task.
            # So the config is read after that wait, and not beside it.
            await_running_tasks(self._api, self._timeout, vm.node, int(vm.vmid or 0), "qmdestroy")
            if (asked := self.unchanged_at()) is not None and time.monotonic() - asked < _PROMPT_SECONDS:
                return vm
            self._stale = True
        return self.read()

    def unchanged_at(self) -> float | None:
        """When Proxmox was asked, if the id still has the very config that was last read."""
        asked = time.monotonic()
        with suppress(Refused):
            if self._api.get(vm_path(self.last, "config"))["digest"] == self.last.config["digest"]:
                return asked
        return None

    def expect(self, vm: Vm) -> None:
        """Say what the next write makes of the VM, which may change the very things that identify it."""
        self._expected = vm

    def write(self, method: str, where: str, /, *, patience: float = 0, **params: Any) -> str | None:
        """Send it once, and wait `patience` seconds longer than usual for its task. Returns the task's id."""
        self._stale = True
        return write_and_wait(self._api, self._timeout + patience, method, where, **params)

    def when_free(self, attempt: Callable[[], T]) -> T:
        """Call `attempt` again while Proxmox answers that it is busy, which means that it has done nothing.

        `attempt` has to begin with `current` or `confirmed`, since anything may have happened in the pause.
        """
        tell = self._api.waiting_for(f"a lock on {self.last}")
        for _attempt in attempts(self._timeout, first_pause=0.5, longest_pause=5, tell=tell):
            try:
                return attempt()
            except Refused as refused:
                if not refused.busy:
                    raise
                busy = refused
        raise busy


def vanished(name: str) -> Gone:
    return Gone(
        "vm_vanished",
        f"{name} was removed while this task worked on it, or is hidden from this user.",
        fix="Check for another run that removes it, and for VM.Audit on it. Then run again.",
    )


def replaced(name: str, other: Vm) -> Gone:
    return Gone(
        "vm_replaced",
        f"{name} was removed while this task worked on it, and its id now belongs to another VM, "
        f"{other.name or 'which has no name'}. The task stopped there.",
        fix="See the cluster's task history for who removed it. Then run again.",
    )
